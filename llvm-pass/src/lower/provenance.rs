//! Finds the provenance of a value.

use super::{Lowering, fast, runtime};
use crate::ir::{Builder, Opcode, Value};
use crate::markers::Marker;

impl Lowering<'_> {
    /// The provenance of a pointer, for use where the builder stands.
    pub fn provenance(&mut self, builder: &Builder, value: Value) -> Value {
        self.provenance_at(builder, value, 0)
    }

    /// The provenance of the word that lies `offset` bytes into a value.
    pub fn provenance_at(&mut self, builder: &Builder, mut value: Value, mut offset: u64) -> Value {
        if self.shared.is_rust && value.is(Opcode::LLVMGetElementPtr) && value.base().is_zero() {
            return self.module.word(bsan_abi::Provenance::NONE.0);
        }
        while let Some(source) = self.passed_on_from(value, offset) {
            (value, offset) = source;
        }
        // These depend on the moment of use, or are cheapest there.
        if let Some(word) = self.deferred_provenance(builder, value) {
            return word;
        }
        if value.is_alloca() {
            return self.slot_provenance(builder, value);
        }
        if value.is_global_variable() {
            return self.shared.global_provenance(builder, value, value);
        }
        if let Some(&known) = self.known.get(&(value, offset)) {
            return known;
        }
        let found = self.compute(value, offset).unwrap_or(self.unknown());
        self.known.insert((value, offset), found);
        found
    }

    /// The word that an operation only moves or offsets.
    fn passed_on_from(&self, value: Value, offset: u64) -> Option<(Value, u64)> {
        let module = self.module;
        let path_offset = |aggregate: Value| {
            value.indices().iter().fold((0, aggregate.ty()), |(total, ty), &index| {
                let (offset, member) = module.member(ty, index.into());
                (total + offset as u64, member)
            })
        };
        let is_words = |vector: Value| vector.ty().is_vector() && vector.ty().element().is_word();
        let source = value.opcode().and_then(|_| value.operands().next());
        match value.opcode() {
            Some(Opcode::LLVMGetElementPtr) => {
                Some((source?, if source?.ty().is_vector() { offset } else { 0 }))
            }
            Some(Opcode::LLVMPtrToInt | Opcode::LLVMIntToPtr)
                if value.ty().is_word() && source?.ty().is_word() =>
            {
                Some((source?, 0))
            }
            Some(Opcode::LLVMBitCast | Opcode::LLVMFreeze) => Some((source?, offset)),
            Some(Opcode::LLVMExtractValue) => Some((source?, path_offset(source?).0 + offset)),
            Some(Opcode::LLVMInsertValue) => {
                let (start, ty) = path_offset(value);
                let is_new = (start..start + module.stored_size(ty)).contains(&offset);
                Some(if is_new { (value.operand(1), offset - start) } else { (source?, offset) })
            }
            Some(Opcode::LLVMExtractElement) if is_words(source?) => {
                Some((source?, value.operand(1).integer()? as u64 * 8))
            }
            Some(Opcode::LLVMInsertElement) if is_words(value) => {
                let is_new = value.operand(2).integer()? as u64 * 8 == offset;
                Some(if is_new { (value.operand(1), 0) } else { (source?, offset) })
            }
            Some(Opcode::LLVMShuffleVector) if is_words(value) => {
                let (lane, width) = (value.shuffled_lane(offset as u32 / 8)?, source?.ty().lanes());
                Some((value.operand((lane / width) as usize), u64::from(lane % width) * 8))
            }
            Some(Opcode::LLVMCall) if value.calls_intrinsic("ptrmask") => Some((source?, offset)),
            None if value.is_constant() && !value.ty().is_word() => {
                let leaf =
                    module.words(value.ty()).into_iter().find(|leaf| leaf.offset == offset)?;
                Some((leaf.path.iter().try_fold(value, |whole, &index| whole.element(index))?, 0))
            }
            _ => None,
        }
    }

    /// Retags, slots and atomic operations are not here: they were lowered before their uses.
    fn compute(&mut self, value: Value, offset: u64) -> Option<Value> {
        if value.is_argument() {
            return self.argument_provenance(value, offset);
        }
        match value.opcode().filter(|_| value.is_instruction())? {
            Opcode::LLVMPHI | Opcode::LLVMSelect if self.slots.is_premature(value) => None,
            Opcode::LLVMPHI => {
                let phi = Builder::before(value).phi(self.module.int(64));
                self.open_phis.push((value, offset, phi));
                Some(phi)
            }
            Opcode::LLVMSelect => {
                let builder = Builder::before(value);
                let yes = self.provenance_at(&builder, value.operand(1), offset);
                let no = self.provenance_at(&builder, value.operand(2), offset);
                let mut condition = value.operand(0);
                if condition.ty().is_vector() {
                    condition = value
                        .ty()
                        .element()
                        .is_word()
                        .then(|| builder.lane(condition, offset as u32 / 8))?;
                }
                Some(if yes == no { yes } else { builder.select(condition, yes, no) })
            }
            Opcode::LLVMLoad => self.loaded_provenance(value, offset),
            _ if Marker::of(value) == Some(Marker::Assign) => Some(self.assigned_provenance(value)),
            _ if value.calls_intrinsic("threadlocal.address") => {
                let global = Some(value.operand(0)).filter(|global| global.is_global_variable())?;
                Some(self.shared.global_provenance(&Builder::after(value), global, value))
            }
            _ if value.is_call() => self.result_provenance(value, offset),
            _ => None,
        }
    }

    fn loaded_provenance(&mut self, load: Value, offset: u64) -> Option<Value> {
        let leaf = self.module.words(load.ty()).into_iter().find(|leaf| leaf.offset == offset)?;
        let is_integer =
            !leaf.ty.is_pointer() && self.shared.is_rust && load.has_metadata("noundef");
        let address = load.operand(0);
        if is_integer
            || load.is_atomic()
            || !address.ty().is_pointer()
            || self.slots.is_plain(address)
        {
            return None;
        }
        let builder = Builder::after(load);
        let place = builder.offset(address, offset);
        let value = builder.freeze(builder.to_word(builder.leaf(load, &leaf)));
        let word = match self.shadow_in_frame(&builder, place) {
            Some(shadow) => fast(&builder, "load_at", self.module.int(64), &[shadow, value]),
            None => fast(&builder, "load", self.module.int(64), &[builder.to_word(place), value]),
        };
        Some(self.without_marks(&builder, load, word))
    }

    /// C aligns and tags pointers by way of integers. As a wildcard such a pointer would be slow, so
    /// it keeps its provenance if the runtime finds that it can stand for no other.
    fn assigned_provenance(&mut self, assign: Value) -> Value {
        fn source(integer: Value) -> Option<Value> {
            match integer.opcode()? {
                Opcode::LLVMPtrToInt => Some(integer.operand(0)),
                Opcode::LLVMIntToPtr
                | Opcode::LLVMGetElementPtr
                | Opcode::LLVMAnd
                | Opcode::LLVMOr
                | Opcode::LLVMAdd
                | Opcode::LLVMSub => {
                    let is_small = |by: Value| by.integer().is_some_and(|by| by.abs() <= 1 << 24);
                    integer.operands().skip(1).all(is_small).then(|| source(integer.operand(0)))?
                }
                _ => None,
            }
        }
        match source(assign.operand(0)).filter(|_| !self.shared.is_rust) {
            Some(pointer) => {
                let builder = Builder::before(assign);
                let word = self.provenance(&builder, pointer);
                runtime(&builder, "__bsan_cast_back", self.module.int(64), &[word])
            }
            None => assign.operand(1),
        }
    }

    pub fn close_phis(&mut self) {
        while let Some((original, offset, phi)) = self.open_phis.pop() {
            let mut seen = hashbrown::HashMap::new();
            for (value, block) in original.incoming() {
                // A block that leads here twice must give one value.
                let word = *seen.entry(block).or_insert_with(|| {
                    self.provenance_at(&Builder::before(block.terminator()), value, offset)
                });
                phi.add_incoming(word, block);
            }
        }
    }
}
