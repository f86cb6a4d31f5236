//! Keeps a [`Deferred`] in the frame for each retag that [`crate::defer`] has put off.

use std::mem::offset_of;

use bsan_abi::{Deferred, DeferredWrite};

use super::{Lowering, fast};
use crate::ir::{Builder, Opcode, Value};
use crate::markers::{Marker, Retag, has_protectors};

impl Lowering<'_> {
    pub fn lower_defer(&mut self, builder: &Builder, at: Value) {
        let (module, retag) = (self.module, Retag(at));
        let writes = at.operand(6).integer().expect("the count is constant") as usize;
        let size = size_of::<Deferred>() + writes * size_of::<DeferredWrite>();
        let frame = Builder::before(self.function.entry().start());
        let record = frame.alloca(module.int(8).array(size as u64)).aligned(8);
        let word = self.provenance(builder, retag.pointer());
        let parent = self.records.get(&at.operand(5)).copied().unwrap_or(at.operand(5));
        let fields = [
            (offset_of!(Deferred, word), word),
            (offset_of!(Deferred, root), fast(builder, "root", module.int(32), &[word])),
            (offset_of!(Deferred, noted), module.int(32).zero()),
            (offset_of!(Deferred, address), retag.pointer()),
            (offset_of!(Deferred, size), retag.size()),
            (offset_of!(Deferred, parent), parent),
            (offset_of!(Deferred, site), self.retag_site(retag)),
            (offset_of!(Deferred, info), self.retag_info(retag)),
            (offset_of!(Deferred, cells), retag.cells()),
        ];
        for (offset, value) in fields {
            builder.store(value, builder.offset(record, offset as u64));
        }
        let arguments = [record, word, self.frame(builder)];
        fast(builder, "wake_if_wildcard", module.void(), &arguments);
        self.births.push((record, at.block()));
        self.records.extend(crate::defer::derived_values(at).into_iter().map(|at| (at, record)));
    }

    /// The word of a deferred retag changes when it wakes, so it is read at each use.
    pub fn deferred_provenance(&self, builder: &Builder, pointer: Value) -> Option<Value> {
        let place = builder.offset(*self.records.get(&pointer)?, offset_of!(Deferred, word) as u64);
        Some(builder.load(self.module.int(64), place))
    }

    pub fn lower_deferred_event(&mut self, builder: &Builder, marker: Marker, at: Value) {
        let (record, void) = (self.records[&at.operand(0)], self.module.void());
        match marker {
            Marker::Wake => _ = fast(builder, "wake", void, &[record, self.frame(builder)]),
            Marker::Guard => {
                let word = self.provenance(builder, at.operand(1));
                if word != self.unknown() {
                    fast(builder, "guard", void, &[record, word, self.frame(builder)]);
                }
            }
            Marker::GuardAllocator => {
                fast(builder, "guard_allocator", void, &[record, self.frame(builder)]);
            }
            Marker::GuardRange => {
                let [address, size, start, length] =
                    [1, 2, 3, 4].map(|index| builder.to_word(at.operand(index)));
                let offset = builder.binary(Opcode::LLVMSub, address, start);
                fast(
                    builder,
                    "guard_range",
                    void,
                    &[record, offset, size, length, self.frame(builder)],
                );
            }
            Marker::Wrote => {
                let index = at.operand(1).integer().expect("the index is constant") as usize;
                let write = size_of::<Deferred>() + index * size_of::<DeferredWrite>();
                let fields = [
                    (offset_of!(DeferredWrite, address), at.operand(2)),
                    (offset_of!(DeferredWrite, size), at.operand(3)),
                    (offset_of!(DeferredWrite, site), self.site(at)),
                ];
                for (offset, value) in fields {
                    builder.store(value, builder.offset(record, (write + offset) as u64));
                }
                self.set_noted(builder, record, 1 << index);
            }
            _ => self.set_noted(builder, record, Deferred::RELEASED),
        }
    }

    fn set_noted(&self, builder: &Builder, record: Value, bit: u32) {
        let (ty, place) =
            (self.module.int(32), builder.offset(record, offset_of!(Deferred, noted) as u64));
        let noted = builder.load(ty, place);
        builder.store(builder.binary(Opcode::LLVMOr, noted, ty.constant(bit.into())), place);
    }

    /// Whether a scope has any protector to end. None if it surely has.
    pub fn has_protectors(&self, builder: &Builder, scope: Value) -> Option<Value> {
        if has_protectors(scope) {
            return None;
        }
        let ty = self.module.int(32);
        let is_awake = |record: &Value| {
            let root = builder.load(ty, builder.offset(*record, offset_of!(Deferred, root) as u64));
            builder.equal(root, ty.constant(Deferred::AWAKE.into()))
        };
        let retags: Vec<Value> = scope.users().collect();
        let awake = retags.iter().filter_map(|retag| self.records.get(retag)).map(is_awake);
        awake.reduce(|one, other| builder.binary(Opcode::LLVMOr, one, other))
    }
}
