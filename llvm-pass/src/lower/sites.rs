//! Records places in the user's source as [`bsan_abi::Site`]s.

use hashbrown::HashMap;

use super::Lowering;
use crate::ir::{Location, Module, Value};
use crate::markers::VARIABLE_NOTE;
use crate::names;

/// The directory, the file, the name, the line and the column.
type Key = (&'static [u8], &'static [u8], &'static [u8], u32, u32);

#[derive(Default)]
pub struct Sites {
    by_key: HashMap<Key, Value>,
    strings: HashMap<&'static [u8], Value>,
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
        // The name is of no use if the variable is the library's.
        let name = if Some(at) == location { name } else { &[] };
        self.intern(module, (at.file().0, at.file().1, name, at.line(), at.column()))
    }

    pub fn of_global(&mut self, module: Module, variable: Value) -> Value {
        match variable.declaration() {
            Some((directory, file, name, line)) => {
                // `thread_local!` gives every variable the same name.
                let name = if name.starts_with(b"__RUST_STD_INTERNAL") { &[] } else { name };
                self.intern(module, (directory, file, name, line, 0))
            }
            None => module.pointer().zero(),
        }
    }

    fn intern(&mut self, module: Module, key: Key) -> Value {
        let (directory, file, name, line, column) = key;
        *self.by_key.entry(key).or_insert_with(|| {
            let number = |number: u32| module.int(32).constant(number.into());
            let site = module.add_private("bsan.site", module.record(&[number(0); 6]));
            let mut text = |text: &'static [u8]| {
                let make = || {
                    module
                        .add_private("bsan.text", module.string(text))
                        .read_only()
                        .anonymous()
                        .aligned(1)
                };
                module.distance(site, *self.strings.entry(text).or_insert_with(make))
            };
            let (file, directory) = (text(file), text(directory));
            let name = if name.is_empty() { number(0) } else { text(name) };
            site.set_initializer(module.record(&[
                file,
                directory,
                name,
                number(line),
                number(column),
                number(0),
            ]));
            site.read_only().aligned(align_of::<bsan_abi::Site>() as u64)
        })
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

    /// The site of an argument's retag names the function.
    pub fn argument_site(&mut self, at: Value) -> Value {
        let location = at.location_or_function();
        let name = location.map_or(&[][..], |location| location.function_name(self.module));
        self.site_of(location, name)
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
