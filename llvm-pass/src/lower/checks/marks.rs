//! Marks of unwritten bytes. Whatever clears or copies shadow does the same for them, in whole words. This
//! is for stores of less than that, and for bytes that pass through registers.

use bsan_abi::checks::unwritten::TAG;

use super::super::Lowering;
use super::check;
use crate::claims::{Source, sources};
use crate::ir::{Builder, Module, Opcode, Position, Value};

/// The loads whose marks a store may have to carry. An aligned word takes them along as its provenance.
pub fn carried(module: Module, store: Value) -> Vec<Source> {
    let value = store.operand(0);
    let is_narrow = match value.ty().is_sized().then(|| module.stored_size(value.ty())) {
        Some(..8) => true,
        Some(8) => store.alignment() < 8 || !value.ty().is_word() || value.is(Opcode::LLVMOr),
        _ => false,
    };
    if !is_narrow || store.is_atomic() || store.is_volatile() {
        return Vec::new();
    }
    untyped(sources(module, value))
}

/// A typed load has a check of its own.
pub(super) fn untyped(mut sources: Vec<Source>) -> Vec<Source> {
    sources.retain(|&Source { load, .. }| {
        let address = load.operand(0);
        !(load.has_metadata("noundef") || load.is_atomic() || is_constant(address))
            && address.ty().is_pointer()
    });
    sources
}

fn is_constant(address: Value) -> bool {
    address.base().is_global_variable() && address.base().is_read_only()
}

/// Calls a function of the runtime that reads or writes the program's memory.
pub(super) fn call_on_memory(builder: &Builder, name: &str, arguments: &[Value]) {
    builder.call_named(name, builder.module.void(), arguments, |function| {
        crate::entries::verify(function);
        function.add(Position::Function, "nounwind");
        function.add(Position::Function, "nonlazybind");
    });
}

impl Lowering<'_> {
    pub fn mark_unwritten(&mut self, builder: &Builder, address: Value, size: Value) {
        if !self.slots.is_plain(address) {
            call_on_memory(builder, "__bsan_unwritten", &[builder.to_word(address), size]);
        }
    }

    /// A bit for each byte of a value that was unwritten when it was loaded. None if none can be.
    pub(super) fn marks_of(&mut self, builder: &Builder, sources: &[Source]) -> Option<Value> {
        let (module, mut all) = (self.module, None);
        for &Source { load, shift, bytes } in sources {
            if self.slots.is_plain(load.operand(0)) {
                continue;
            }
            let marks = *self.checks.marks.entry(load).or_insert_with(|| {
                let builder = &Builder::after(load);
                let value = builder.freeze(builder.bits_as_word(load));
                let size = module.word(module.stored_size(load.ty()));
                check(
                    builder,
                    "marks",
                    module.int(64),
                    &[builder.to_word(load.operand(0)), value, size],
                )
            });
            let mut part = marks;
            if shift != 0 || bytes.count_ones() as u64 != module.stored_size(load.ty()) {
                let way = if shift < 0 { Opcode::LLVMLShr } else { Opcode::LLVMShl };
                let moved = builder.binary(way, marks, module.word(shift.unsigned_abs().into()));
                part = builder.binary(Opcode::LLVMAnd, moved, module.word(bytes));
            }
            all = Some(all.map_or(part, |all| builder.binary(Opcode::LLVMOr, all, part)));
        }
        all
    }

    /// Follows the lowering of an ordinary store.
    pub fn mend_marks(&mut self, store: Value, was_inline: bool) {
        let (module, address) = (self.module, store.operand(1));
        let size = module.stored_size(store.operand(0).ty());
        let builder = &Builder::after(store);
        if was_inline {
            self.mend_overhang(builder, address, size, store.alignment());
        }
        if let Some(marks) = self.marks_of(builder, &carried(module, store)) {
            check(builder, "carry", module.void(), &[builder.to_word(address), marks]);
        }
    }

    /// A copy of less than a word only clears shadow, which `builder` follows. Its marks are read
    /// first, since the two ranges may overlap.
    pub fn carry_short_copy(&mut self, builder: &Builder, copy: Value, size: u64) {
        let (module, to, from) = (self.module, copy.operand(0), copy.operand(1));
        let is_volatile = !copy.operand(3).is_zero();
        if is_volatile || is_constant(from) || self.slots.is_plain(from) {
            return;
        }
        let load = Builder::before(copy).load(module.int(size as u32 * 8), from).aligned(1);
        if let Some(marks) = self.marks_of(builder, &sources(module, load)) {
            check(builder, "carry", module.void(), &[builder.to_word(to), marks]);
        }
    }

    /// Inline code has seen only to the words in which a store or its pointers start.
    pub fn mend_overhang(&self, builder: &Builder, address: Value, size: u64, alignment: u64) {
        if alignment < size.min(8) {
            let arguments = [builder.to_word(address), self.module.word(size)];
            check(builder, "overhang", self.module.void(), &arguments);
        }
    }

    /// Calls the fast path for a store of 1, 2 or 4 bytes, which spares the marks beside them. Returns
    /// whether there is one.
    pub fn store_piece(
        &mut self,
        builder: &Builder,
        path: &str,
        address: Value,
        size: u64,
    ) -> bool {
        let exists = matches!(size, 1 | 2 | 4);
        exists.then(|| {
            check(
                builder,
                &format!("{path}_{size}"),
                self.module.void(),
                &[builder.to_word(address)],
            )
        });
        exists
    }

    /// The marks of one word do not fit the bytes of an access that lies across two.
    pub fn without_marks(&self, builder: &Builder, access: Value, word: Value) -> Value {
        if access.alignment() >= 8 || word.is_constant() {
            word
        } else {
            self.never_marks(builder, word)
        }
    }

    pub fn never_marks(&self, builder: &Builder, word: Value) -> Value {
        builder.select(builder.equal(word, self.module.word(TAG.0)), self.unknown(), word)
    }
}
