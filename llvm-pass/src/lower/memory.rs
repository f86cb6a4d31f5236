//! Keeps shadow memory in step with stores, copies and atomic operations.

use bsan_abi::Provenance;

use super::{Lowering, fast, runtime};
use crate::ir::{Builder, Opcode, Value};
use crate::mark::{IntrinsicAccess, may_write_unknown_bytes};
use crate::markers::{INTEGER_NOTE, POINTER_NOTE};

/// Longer ranges of shadow are cleared and copied by the runtime.
const INLINE_BYTES: u64 = 64;

impl Lowering<'_> {
    pub fn lower_access(&mut self, at: Value) {
        let Some((address, ty)) = at.access() else { return };
        if !address.ty().is_pointer() || self.slots.is_plain(address) {
            return;
        }
        if at.is_atomic() && self.may_carry_pointer(at) {
            return self.lower_atomic(at, address);
        }
        if at.is(Opcode::LLVMLoad) {
            return self.note_load(at);
        }
        let size = self.module.stored_size(ty);
        if at.has_metadata(INTEGER_NOTE) {
            let builder = &Builder::after(at);
            if !self.store_piece(builder, "strip", address, size) {
                fast(builder, "strip", self.module.void(), &[builder.to_word(address)]);
            }
            return;
        }
        let source = self.copied_bytes.get(&at).copied();
        if let Some(source) = source.filter(|&source| !self.slots.is_plain(source)) {
            let builder = &Builder::after(at);
            let place = self.place_provenance(builder, address);
            let arguments = [builder.to_word(address), builder.to_word(source), place];
            fast(builder, "copy_byte", self.module.void(), &arguments);
            return;
        }
        // This comes first, because an atomic store may hand the memory to another thread.
        let builder = &Builder::before(at);
        let mut words = Vec::new();
        if !at.is_atomic() {
            for leaf in self.module.words(ty) {
                let word = self.provenance_at(builder, at.operand(0), leaf.offset);
                let word = self.without_marks(builder, at, word);
                words.extend((word != self.unknown()).then_some((leaf, word)));
            }
        }
        if words.len() as u64 * 8 < size {
            self.clear(builder, address, self.module.word(size), at.alignment());
        }
        let has_words = !words.is_empty();
        for (leaf, word) in words {
            let value = builder.leaf(at.operand(0), &leaf);
            self.store_word(builder, address, leaf.offset, value, word);
        }
        if at.is(Opcode::LLVMStore) && !at.is_atomic() {
            self.mend_marks(at, size < 8 || has_words);
        }
    }

    /// The provenance of an address that is written to, which tells whose memory that is.
    fn place_provenance(&mut self, builder: &Builder, address: Value) -> Value {
        if self.written.contains(&address.base()) && !address.base().is_alloca() {
            self.provenance(builder, address)
        } else {
            self.module.word(Provenance::OWN_PLACE.0)
        }
    }

    fn store_word(
        &mut self,
        builder: &Builder,
        address: Value,
        offset: u64,
        value: Value,
        word: Value,
    ) {
        let start = builder.offset(address, offset);
        let value = builder.freeze(builder.to_word(value));
        if address.base().is_alloca() {
            let shadow = self.shadow(builder, start);
            fast(builder, "store_at", self.module.void(), &[shadow, value, word]);
        } else {
            let (start, place) = (builder.to_word(start), self.place_provenance(builder, address));
            fast(builder, "store", self.module.void(), &[start, value, word, place]);
        }
    }

    /// A narrow store clears only the word that it starts in: whatever copies a pointer in pieces
    /// starts one of them there. In a packed struct, a pointer that starts after it stays.
    pub fn clear(&mut self, builder: &Builder, address: Value, size: Value, alignment: u64) {
        let (void, start) = (self.module.void(), builder.to_word(address));
        let is_local = address.base().is_alloca();
        let has_own_words =
            is_local && address.base().alignment() >= 8 && !self.slots.starts_unwritten(address);
        match size.integer().map(|size| size as u64) {
            Some(0) => {}
            Some(size) if size < 8 && !has_own_words => {
                if !self.store_piece(builder, "clear", address, size) {
                    fast(builder, "clear_piece", void, &[start, self.module.word(size)]);
                }
            }
            Some(size) if size <= INLINE_BYTES && (alignment >= 8 || size < 8) && is_local => {
                let shadow = self.shadow(builder, address);
                match size.div_ceil(8) {
                    1 => fast(builder, "erase_at", void, &[shadow]),
                    words => fast(builder, "clear_at", void, &[shadow, self.module.word(words)]),
                };
            }
            Some(8) if alignment >= 8 => _ = fast(builder, "clear_word", void, &[start]),
            Some(size) if size <= INLINE_BYTES && alignment >= size => {
                fast(builder, "clear_words", void, &[start, self.module.word(size.div_ceil(8))]);
            }
            _ => _ = runtime(builder, "__bsan_clear", void, &[start, builder.to_word(size)]),
        }
    }

    pub fn lower_intrinsic(&mut self, at: Value) {
        let alignment = |index| {
            at.attribute_number(crate::ir::Position::Parameter(index), "align").unwrap_or(1)
        };
        if at.is_copy() || at.calls_intrinsic("memset") {
            let (to, from, size) = (at.operand(0), at.operand(1), at.operand(2));
            if !to.ty().is_pointer() || self.slots.is_plain(to) {
                return;
            }
            let builder = &Builder::after(at);
            let is_short = size.integer().is_some_and(|size| (0..8).contains(&size));
            if !from.ty().is_pointer() || is_short || self.slots.is_plain(from) {
                self.clear(builder, to, size, alignment(0));
                if let Some(size @ 2..8) = size.unsigned() {
                    self.mend_overhang(builder, to, size, alignment(0));
                }
                if let Some(size @ 1..8) = size.unsigned().filter(|_| from.ty().is_pointer()) {
                    self.carry_short_copy(builder, at, size);
                }
            } else {
                self.copy(builder, to, from, size, alignment(0).min(alignment(1)));
            }
        } else if let Some(access) = IntrinsicAccess::of(at) {
            let builder = &Builder::before(at);
            for (address, size) in if access.writes { access.ranges(builder) } else { Vec::new() } {
                self.clear(builder, address, size, 1);
            }
        } else if at.calls_intrinsic("va_start") {
            self.lower_va_start(at);
        } else if at.calls_intrinsic("va_copy") {
            self.clear(
                &Builder::after(at),
                at.operand(0),
                self.module.word(crate::arch::VA_LIST_BYTES),
                8,
            );
        } else if at.calls_intrinsic("stackrestore") {
            let no_protectors = self.module.int(32).constant(u32::MAX.into());
            self.note_site(&Builder::before(at), at);
            self.abandon_stack(&Builder::before(at), no_protectors, at.operand(0));
        } else if at.arguments().any(|it| it.ty().is_pointer()) && may_write_unknown_bytes(at) {
            let words = self.argument_words(at);
            self.forget_if_unchecked(at, &words);
        }
    }

    fn copy(&mut self, builder: &Builder, to: Value, from: Value, size: Value, alignment: u64) {
        let void = self.module.void();
        let arguments = [to, from, size].map(|value| builder.to_word(value));
        let is_local = to.base().is_alloca();
        match size.integer().map(|size| size as u64) {
            Some(size) if size <= INLINE_BYTES && size % 8 == 0 && alignment >= 8 && is_local => {
                let shadows = [to, from].map(|address| self.shadow(builder, address));
                fast(builder, "copy_at", void, &[shadows[0], shadows[1], arguments[2]])
            }
            _ => {
                let place = self.place_provenance(builder, to);
                runtime(builder, "__bsan_copy", void, &[&arguments[..], &[place]].concat())
            }
        };
    }

    /// Clang moves every atomic pointer as an integer. rustc does so only for arithmetic, whose
    /// result it casts back at once.
    fn may_carry_pointer(&self, at: Value) -> bool {
        let ty = at.access().expect("it accesses memory").1;
        let is_cast_back = || at.is(Opcode::LLVMAtomicRMW) && at.has_metadata(POINTER_NOTE);
        ty.is_pointer() || (ty.is_i64() && (!self.shared.is_rust || is_cast_back()))
    }

    /// The operation and its shadow update happen under one lock.
    fn lower_atomic(&mut self, at: Value, address: Value) {
        let (module, word_type) = (self.module, self.module.int(64));
        let (before, after) = (&Builder::before(at), &Builder::after(at));
        let given = match at.opcode() {
            Some(Opcode::LLVMStore) => Some(at.operand(0)),
            Some(Opcode::LLVMAtomicCmpXchg) => Some(at.operand(2)),
            Some(Opcode::LLVMAtomicRMW) if at.is_exchange() => Some(at.operand(1)),
            _ => None,
        };
        let given = given.map(|value| (before.to_word(value), self.provenance(before, value)));
        let place = before.to_word(address);
        // The lock must not move past the operation, so LLVM is told nothing about its effects.
        let lock = |builder: &Builder, name, result, argument| {
            builder.call_named(name, result, &[argument], |function| {
                function.add(crate::ir::Position::Function, "nounwind");
            })
        };
        let token = lock(before, "__bsan_atomic_lock", word_type, place);
        if at.is(Opcode::LLVMStore) {
            let (value, word) = given.expect("a store has a value");
            self.store_word(before, address, 0, value, word);
        } else {
            let is_conditional = at.is(Opcode::LLVMAtomicCmpXchg);
            let old = after.to_word(if is_conditional { after.field(at, 0) } else { at });
            let old_word = fast(after, "load", word_type, &[place, old]);
            let old_word = self.never_marks(after, old_word);
            self.known.insert((at, 0), old_word);
            let new = match given {
                Some((value, word)) if is_conditional => {
                    let won = after.field(at, 1);
                    Some((after.select(won, value, old), after.select(won, word, old_word)))
                }
                None if at.is(Opcode::LLVMAtomicRMW) => at
                    .applied_operation()
                    .map(|opcode| (after.binary(opcode, old, at.operand(1)), old_word)),
                other => other,
            };
            if let Some((value, word)) = new {
                self.store_word(after, address, 0, value, word);
            }
        }
        lock(after, "__bsan_atomic_unlock", module.void(), token);
    }
}
