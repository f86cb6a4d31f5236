//! Makes the module's [`bsan_abi::CellLayout`]s: from rustc's ranges for a sized pointee, and from
//! debug information for a slice or a trait object, of which rustc says nothing.

use std::ops::Range;

use hashbrown::HashMap;

use crate::ir::{Builder, DebugType, Module, Opcode, Value};

/// A vtable that knows its layout has this word and the layout's address before it, and that starts
/// an aligned block. So looking for them before any other vtable stays in its page.
const VTABLE_MAGIC: u64 = u64::from_le_bytes(*b"bsan.dyn");
const VTABLE_PREFIX: u64 = 16;
const VTABLE_BLOCK: u64 = 32;
/// In a type with more runs of plain bytes than this, the later ones count as cells.
const MAX_PLAIN_RUNS: usize = 32;

pub struct Layouts {
    module: Module,
    /// By rustc's ranges, and whether no tail follows them.
    given: HashMap<(Value, bool), Value>,
    /// By type, and whether it is a slice's element.
    described: HashMap<(DebugType, bool), Value>,
    has_cells: HashMap<DebugType, bool>,
}

impl Layouts {
    pub fn new(module: Module) -> Self {
        Self { module, given: HashMap::new(), described: HashMap::new(), has_cells: HashMap::new() }
    }

    pub fn of_ranges(&mut self, ranges: Value, is_sized: bool) -> Value {
        if ranges.is_zero() {
            return ranges;
        }
        *self.given.entry((ranges, is_sized)).or_insert_with(|| {
            let bytes = ranges.initializer().and_then(Value::constant_bytes).unwrap_or_default();
            let mut numbers: Vec<u64> =
                bytes.as_chunks().0.iter().map(|&number| u64::from_le_bytes(number)).collect();
            // An unsized tail is missing from the ranges, and may start within the static size.
            if let [.., offset, length] = &mut numbers[..]
                && !is_sized
            {
                *length = u64::MAX - *offset;
            }
            if matches!(numbers[..], [] | [0, u64::MAX]) {
                return self.module.pointer().zero();
            }
            define(self.module, numbers, 0)
        })
    }

    /// For a slice that is not `Freeze`.
    pub fn of_slice(&mut self, element: DebugType) -> Value {
        match self.has_cells(element) {
            true => self.of_type(element, true),
            false => self.module.pointer().zero(),
        }
    }

    /// Finds the layout that [`Self::extend_vtables`] put before a vtable, or else null.
    pub fn of_object(&self, builder: &Builder, vtable: Value) -> Value {
        let (module, word) = (self.module, self.module.int(64));
        let mask = module.word(VTABLE_BLOCK.wrapping_neg());
        let block = builder.intrinsic("llvm.ptrmask.p0.i64", module.pointer(), &[vtable, mask]);
        let is_known = builder.equal(builder.load(word, block), module.word(VTABLE_MAGIC));
        let layout =
            builder.select(is_known, builder.load(word, builder.offset(block, 8)), word.zero());
        builder.cast(Opcode::LLVMIntToPtr, layout, module.pointer())
    }

    pub fn extend_vtables(&mut self) {
        let module = self.module;
        for vtable in module.globals().into_iter().filter(|it| it.is_local() && it.is_read_only()) {
            let holder = vtable.global_debug_type().and_then(DebugType::vtable_holder);
            let Some((ty, entries)) = holder.zip(vtable.initializer()) else { continue };
            let layout = self.of_type(ty, false);
            if !layout.is_zero() {
                let extended = module.record(&[module.word(VTABLE_MAGIC), layout, entries]);
                let extended = module.add_private("vtable", extended).read_only();
                vtable.replace_with(extended.aligned(VTABLE_BLOCK).plus(VTABLE_PREFIX));
                vtable.erase_global();
            }
        }
    }

    /// Padding beside a cell counts as part of it, so that most types with cells need no layout.
    fn of_type(&mut self, ty: DebugType, is_element: bool) -> Value {
        if let Some(&known) = self.described.get(&(ty, is_element)) {
            return known;
        }
        let mut plain = Vec::new();
        self.find_plain(ty, 0, &mut plain);
        plain.sort_unstable_by_key(|run| run.start);
        let (mut numbers, mut start) = (Vec::new(), 0);
        for run in plain.iter().chain([&(ty.size()..ty.size())]) {
            if start < run.start {
                numbers.extend([start, run.start - start]);
            }
            start = run.end;
        }
        let layout = match plain.is_empty() {
            true => self.module.pointer().zero(),
            false => define(self.module, numbers, if is_element { ty.size() } else { 0 }),
        };
        self.described.insert((ty, is_element), layout);
        layout
    }

    /// An enum or a union with a cell in it is all cell, as in rustc's own ranges.
    fn find_plain(&mut self, ty: DebugType, offset: u64, plain: &mut Vec<Range<u64>>) {
        if ty.size() == 0 || plain.len() >= MAX_PLAIN_RUNS || is_cell(ty) {
            return;
        }
        if !self.has_cells(ty) {
            return plain.push(offset..offset + ty.size());
        }
        for member in ty.members() {
            if let Some(field) = member.base() {
                self.find_plain(field, offset + member.offset(), plain);
            }
        }
        if let Some(element) = ty.base().filter(|element| ty.is_array() && element.size() != 0) {
            for index in (0..ty.size() / element.size()).take(MAX_PLAIN_RUNS) {
                self.find_plain(element, offset + index * element.size(), plain);
            }
        }
    }

    pub fn has_cells(&mut self, ty: DebugType) -> bool {
        if let Some(&known) = self.has_cells.get(&ty) {
            return known;
        }
        let has_cells = if ty.is_array() {
            ty.base().is_none_or(|element| self.has_cells(element))
        } else if ty.is_composite() {
            let (members, alternatives) = (ty.members(), ty.alternatives());
            // rustc describes a type that would expand for ever by its size alone.
            let is_opaque = ty.size() != 0 && members.is_empty() && alternatives.is_empty();
            let variants =
                alternatives.iter().filter_map(|it| it.base()).filter(|it| !is_unit(*it));
            is_cell(ty)
                || is_opaque
                || members
                    .iter()
                    .filter_map(|it| it.base())
                    .chain(variants)
                    .any(|it| self.has_cells(it))
        } else {
            false
        };
        self.has_cells.insert(ty, has_cells);
        has_cells
    }
}

/// A coroutine may hold a unique reference to any of its own bytes.
fn is_cell(ty: DebugType) -> bool {
    ["UnsafeCell<", "UnsafePinned<", "{async_", "{coroutine_", "{gen_"]
        .iter()
        .any(|name| ty.name().starts_with(name))
}

/// A variant with no fields has the size of its whole enum.
fn is_unit(variant: DebugType) -> bool {
    variant.is_composite() && variant.members().is_empty() && variant.alternatives().is_empty()
}

fn define(module: Module, numbers: Vec<u64>, period: u64) -> Value {
    let words = [0, numbers.len() as u64 / 2, period].into_iter().chain(numbers);
    let words: Vec<_> = words.map(|number| module.word(number)).collect();
    module.add_private("bsan.cells", module.array(module.int(64), &words)).aligned(8)
}
