//! Turns markers into calls of the runtime.

use std::mem::offset_of;

use bsan_abi::entry::fault;
use bsan_abi::{Provenance, RetagInfo, Site, Thread};

use super::isolated::is_isolated;
use super::{Lowering, fast, runtime};
use crate::ir::{Builder, Opcode, Position, Value};
use crate::markers::{CONDITIONAL_NOTE, Marker, Retag, VALUE_NOTE, VOLATILE_NOTE};

impl Lowering<'_> {
    pub fn lower_marker(&mut self, marker: Marker, at: Value) {
        let builder = &Builder::before(at);
        let (module, void) = (self.module, self.module.void());
        let address = |index| builder.to_word(at.operand(index));
        match marker {
            Marker::Read | Marker::Reborrow | Marker::Write => {
                let mut word = self.provenance(builder, at.operand(0));
                if at.has_metadata(VOLATILE_NOTE) {
                    let is_bare = builder.equal(word, module.word(Provenance::NONE.0));
                    word = builder.select(is_bare, module.word(Provenance::STRIPPED.0), word);
                }
                let is_short =
                    at.operand(1).integer().is_some_and(|size| (0..1 << 32).contains(&size));
                let name = match (marker, is_short) {
                    (Marker::Write, true) => "write",
                    (Marker::Write, false) => "write_any",
                    (_, true) => "read",
                    (_, false) => "read_any",
                };
                let site = self.check_site(builder, marker, at);
                let is_joined = match self.shared.is_rust {
                    true => {
                        marker == Marker::Read && self.lower_typed_read(builder, at, word, site)
                    }
                    false => self.lower_tolerated(builder, at, word, site),
                };
                if !is_joined {
                    fast(builder, name, void, &[address(0), at.operand(1), word, site]);
                }
            }
            Marker::Offset => {
                let word = self.provenance(builder, at.operand(0));
                if word != self.unknown() || at.operand(0).is_zero() {
                    fast(builder, "offset", void, &[address(0), address(1), word, self.site(at)]);
                }
            }
            Marker::Span => {
                let word = self.provenance(builder, at.operand(0));
                let end = builder.to_word(builder.advance(at.operand(0), at.operand(1)));
                fast(
                    builder,
                    "offset",
                    void,
                    &[address(0), end, word, self.check_site(builder, marker, at)],
                );
            }
            Marker::Within => {
                let check = Marker::from_code(at.operand(4));
                let kind = match check {
                    Marker::Offset => 2,
                    Marker::Write => 1,
                    _ => 0,
                };
                let (made, site) =
                    (self.slot_site(at.operand(2)), self.check_site(builder, check, at));
                let (size, length, kind) = (at.operand(1), at.operand(3), module.word(kind));
                fast(
                    builder,
                    "within",
                    void,
                    &[address(0), size, address(2), length, kind, made, site],
                );
            }
            Marker::Retag => self.lower_retag(builder, Retag(at)),
            Marker::RetagAll => self.lower_retag_all(builder, at),
            Marker::Expose => {
                let word = self.provenance(builder, at.operand(0));
                runtime(builder, "__bsan_expose", void, &[address(0), word]);
            }
            Marker::Reveal => self.lower_reveal(builder, at.operand(0)),
            Marker::Expect => {
                for half in 0..2 {
                    self.write_thread(
                        builder,
                        offset_of!(Thread, expected) + half * 8,
                        address(half),
                    );
                }
            }
            Marker::Leave => {
                let (frame, scope) = (self.frame(builder), self.scope(at.operand(0)));
                let site = self.site(at);
                match self.has_protectors(builder, at.operand(0)) {
                    Some(any) => fast(builder, "leave_if", void, &[any, frame, scope, site]),
                    None => runtime(builder, "__bsan_leave", void, &[frame, scope, site]),
                };
            }
            Marker::Caught => {
                let scope = self.scope(at.operand(0));
                let stack = builder.intrinsic("llvm.stacksave.p0", module.pointer(), &[]);
                self.abandon_stack(builder, scope, stack);
            }
            Marker::Slot => {
                let word = self.begin_slot(builder, at, at.operand(1));
                self.known.insert((at, 0), word);
            }
            Marker::SlotEnd => {
                let word = self.provenance(builder, at.operand(0));
                runtime(builder, "__bsan_slot_end", void, &[word, self.site(at)]);
            }
            Marker::Unreachable => {
                runtime(
                    builder,
                    "__bsan_fault",
                    void,
                    &[module.word(fault::UNREACHABLE), self.site(at)],
                );
            }
            Marker::Defer => self.lower_defer(builder, at),
            Marker::Wake
            | Marker::Guard
            | Marker::GuardAllocator
            | Marker::GuardRange
            | Marker::Wrote
            | Marker::Released => {
                self.lower_deferred_event(builder, marker, at);
            }
            Marker::Aligned
            | Marker::Typed
            | Marker::Promise
            | Marker::Apart
            | Marker::Distance
            | Marker::Precondition
            | Marker::Unwritten => self.lower_claim(builder, marker, at),
            Marker::Enter | Marker::Assign | Marker::Keep => {}
        }
    }

    fn check_site(&mut self, builder: &Builder, check: Marker, at: Value) -> Value {
        let tag = match check {
            Marker::Reborrow | Marker::Span => Site::REBORROW,
            _ if at.has_metadata(CONDITIONAL_NOTE) => Site::CONDITIONAL,
            _ if at.has_metadata(VALUE_NOTE) => Site::VALUE,
            _ => 0,
        };
        let is_isolated = matches!(check, Marker::Read | Marker::Reborrow) && is_isolated(at);
        builder.offset(self.site(at), (tag | if is_isolated { Site::ISOLATED } else { 0 }) as u64)
    }

    /// The shadow of an integer that has just been loaded is read only if it could be an address.
    fn lower_reveal(&mut self, builder: &Builder, integer: Value) {
        let void = self.module.void();
        if !integer.is(Opcode::LLVMLoad) {
            let word = self.provenance(builder, integer);
            if word != self.unknown() {
                fast(builder, "reveal", void, &[builder.freeze(integer), word]);
            }
        } else if integer.operand(0).ty().is_pointer() && !self.slots.is_plain(integer.operand(0)) {
            let builder = &Builder::after(integer);
            let arguments = [builder.to_word(integer.operand(0)), builder.freeze(integer)];
            fast(builder, "reveal_loaded", void, &arguments);
        }
    }

    fn scope(&self, enter: Value) -> Value {
        self.module.int(32).constant(self.scopes[&enter])
    }

    /// Ends the protectors inside `scope`, and the slots below `stack`.
    pub fn abandon_stack(&mut self, builder: &Builder, scope: Value, stack: Value) {
        let arguments = [self.frame(builder), scope, builder.to_word(stack)];
        runtime(builder, "__bsan_landed", self.module.void(), &arguments);
    }

    pub fn retag_info(&self, retag: Retag) -> Value {
        let scope = retag.scope().map_or(0, |enter| self.scopes[&enter]);
        self.module.word(retag.flags().0 | scope << RetagInfo::SCOPE_SHIFT)
    }

    pub fn retag_site(&mut self, retag: Retag) -> Value {
        let is_argument = retag.scope().is_some() && !retag.flags().has(RetagInfo::IN_PLACE);
        if is_argument { self.argument_site(retag.0) } else { self.reference_site(retag.0) }
    }

    fn lower_retag_all(&mut self, builder: &Builder, at: Value) {
        let (site, flags, frame) = match self.scopes.get(&at.operand(2)).copied() {
            Some(scope) => {
                let flags = RetagInfo::PROTECTED | scope << RetagInfo::SCOPE_SHIFT;
                (self.argument_site(at), flags, self.frame(builder))
            }
            None => (self.reference_site(at), 0, self.module.word(0)),
        };
        let (function, arguments) =
            (at.operand(1), [at.operand(0), site, self.module.word(flags), frame]);
        builder
            .call_with_type(function.value_type(), function, &arguments)
            .add(Position::Function, "nomerge");
    }

    fn lower_retag(&mut self, builder: &Builder, retag: Retag) {
        let parent = self.provenance(builder, retag.pointer());
        let frame = if retag.scope().is_some() { self.frame(builder) } else { self.module.word(0) };
        let (info, site) = (self.retag_info(retag), self.retag_site(retag));
        let address = builder.to_word(retag.pointer());
        let arguments =
            [address, retag.size(), parent, site, info, frame, builder.to_word(retag.cells())];
        let word = runtime(builder, "__bsan_retag", self.module.int(64), &arguments);
        self.known.insert((retag.0, 0), word);
    }
}
