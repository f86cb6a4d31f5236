//! Records places in the user's source as [`bsan_abi::Site`]s.

use hashbrown::HashMap;

use super::Lowering;
use crate::ir::{Location, Module, Scope, Value};
use crate::markers::VARIABLE_NOTE;
use crate::names;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Key {
    directory: &'static [u8],
    file: &'static [u8],
    name: &'static [u8],
    line: u32,
    column: u32,
    /// The text of its path.
    function: Option<Value>,
}

#[derive(Default)]
pub struct Sites {
    by_key: HashMap<Key, Value>,
    strings: HashMap<Vec<u8>, Value>,
    functions: HashMap<Scope, Value>,
    is_library: HashMap<(*const u8, *const u8), bool>,
}

impl Sites {
    fn is_users(&mut self, location: Location) -> bool {
        let (directory, file) = location.file();
        let is_library = self.is_library.entry((directory.as_ptr(), file.as_ptr()));
        location.line() != 0 && !*is_library.or_insert_with(|| names::is_in_library(location))
    }

    fn get(&mut self, module: Module, location: Option<Location>, name: &'static [u8]) -> Value {
        let found = location.and_then(|inner| inner.inlining().find(|&at| self.is_users(at)));
        let Some(at) = found else { return module.pointer().zero() };
        // The name is of no use if the variable is the library's. A capture is the user's anywhere.
        let is_capture = name.first() == Some(&(bsan_abi::Site::CAPTURE as u8));
        let name = if Some(at) == location || is_capture { name } else { &[] };
        let ((directory, file), line, column) = (at.file(), at.line(), at.column());
        let function = Some(self.function(module, at.scope(module)));
        self.intern(module, Key { directory, file, name, line, column, function })
    }

    fn function(&mut self, module: Module, scope: Scope) -> Value {
        if let Some(&known) = self.functions.get(&scope) {
            return known;
        }
        let names::Paths { declared, of_type } = names::Paths::of(scope);
        let text = self.text(module, of_type.unwrap_or(declared).join("::").as_bytes());
        self.functions.insert(scope, text);
        text
    }

    fn text(&mut self, module: Module, text: &[u8]) -> Value {
        *self.strings.entry_ref(text).or_insert_with(|| {
            module.add_private("bsan.text", module.string(text)).read_only().anonymous().aligned(1)
        })
    }

    pub fn of_global(&mut self, module: Module, variable: Value) -> Value {
        match variable.declaration() {
            Some((directory, file, name, line)) => {
                // `thread_local!` gives every variable the same name.
                let name = if name.starts_with(bsan_abi::rustc::THREAD_LOCAL.as_bytes()) {
                    &[]
                } else {
                    name
                };
                self.intern(module, Key { directory, file, name, line, column: 0, function: None })
            }
            None => module.pointer().zero(),
        }
    }

    fn intern(&mut self, module: Module, key: Key) -> Value {
        if let Some(&known) = self.by_key.get(&key) {
            return known;
        }
        let number = |number: u32| module.int(32).constant(number.into());
        let site = module.add_private("bsan.site", module.record(&[number(0); 6]));
        let (file, directory) = (self.text(module, key.file), self.text(module, key.directory));
        let name = (!key.name.is_empty()).then(|| self.text(module, key.name));
        let [file, directory, name, function] = [Some(file), Some(directory), name, key.function]
            .map(|text| text.map_or(number(0), |text| module.distance(site, text)));
        let fields = [file, directory, name, number(key.line), number(key.column), function];
        site.set_initializer(module.record(&fields));
        self.by_key.insert(key, site);
        site.read_only().aligned(align_of::<bsan_abi::Site>() as u64)
    }
}

impl Lowering<'_> {
    fn site_of(&mut self, location: Option<Location>, name: &'static [u8]) -> Value {
        let site = self.shared.sites.get(self.module, location, name);
        self.call_site.is_read |= site.is_zero();
        site
    }

    pub fn site(&mut self, at: Value) -> Value {
        self.site_of(at.location_or_function(), &[])
    }

    /// The site of an argument's retag names the function, unless it has a capture to name.
    pub fn argument_site(&mut self, at: Value) -> Value {
        let location = at.location_or_function();
        let name = location.map_or(&[][..], |location| location.function_name(self.module));
        self.site_of(location, at.note(VARIABLE_NOTE).unwrap_or(name))
    }

    /// The site of any other retag names the variable that holds the reference.
    pub fn reference_site(&mut self, at: Value) -> Value {
        let name = at.note(VARIABLE_NOTE).unwrap_or_default();
        self.site_of(at.location_or_function(), name)
    }

    /// A temporary is placed where its life begins.
    pub fn slot_site(&mut self, slot: Value) -> Value {
        if !slot.is_instruction() {
            return self.site_of(self.function.first_line(), &[]);
        }
        let name = slot.note(VARIABLE_NOTE);
        let start = slot.users().find(|user| user.calls_intrinsic("lifetime.start"));
        let declared = [name.map(|_| slot), start, Some(slot)].into_iter().flatten();
        let sites = declared.map(|at| {
            self.shared.sites.get(
                self.module,
                at.location_or_function(),
                name.filter(|_| at == slot).unwrap_or_default(),
            )
        });
        let found = sites.into_iter().find(|site| !site.is_zero());
        found.unwrap_or_else(|| self.site_of(None, &[]))
    }
}
