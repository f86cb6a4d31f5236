//! The calls that state the model's events until they are lowered.
//!
//! A marker captures its pointers, so SROA leaves a stack slot alone while any marker names it.

use bsan_abi::RetagInfo;

use crate::ir::{Builder, Module, Position, Type, Value};

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Marker {
    /// `(pointer, size)`
    Read,
    /// `(pointer, size)`: the read that a removed retag would have made.
    Reborrow,
    /// `(pointer, size)`
    Write,
    /// `(pointer, size)`: the bounds check that a removed retag of cells would have made.
    Span,
    /// `(from, to)`: both lie in, or at the end of, the pointer's allocation, or they are equal.
    Offset,
    /// `(pointer, size, slot, slot size, check)`: a check of a live slot that has no references, so
    /// that only its bounds matter. `check` is the marker that this one replaced.
    Within,
    /// `(pointer, size, flags, cell layout, scope) -> pointer`
    Retag,
    /// `(address, function, scope)`: the function retags the references in the value at the address.
    RetagAll,
    /// `(pointer)`
    Expose,
    /// `(integer)`: C has loaded it, and it may be the bytes of a pointer, which that exposes.
    Reveal,
    /// `(low, high)`: what the compare-exchange whose write is checked next expects to find.
    Expect,
    /// `(pointer, provenance word) -> pointer`
    Assign,
    /// `() -> scope`: a function of the source begins, which may since have been inlined.
    Enter,
    /// `(scope)`: the scope's protectors end.
    Leave,
    /// `(scope)`: everything inside the scope was abandoned by unwinding or `longjmp`.
    Caught,
    /// `(pointer, size) -> pointer`: memory that the caller lent becomes this function's own slot.
    Slot,
    /// `(slot)`
    SlotEnd,
    /// `()`
    Unreachable,
    /// `(pointer, size, flags, cell layout, scope, parent, writes) -> pointer`: a retag that has made
    /// its read, and sleeps. `parent` is null unless that sleeps too.
    Defer,
    /// `(deferred)`
    Wake,
    /// `(deferred, pointer)`: wakes it if the pointer is into its allocation.
    Guard,
    /// `(deferred)`: wakes it if the program has a global allocator of its own.
    GuardAllocator,
    /// `(deferred, pointer, size, start, length)`: wakes it unless the first range is in the second.
    GuardRange,
    /// `(deferred, index, pointer, size)`: a write that waking must repeat.
    Wrote,
    /// `(deferred)`: its protector has ended.
    Released,
    /// `(pointer)`: its tag is about to be copied. It lasts only while `defer` runs.
    Keep,
    /// `(pointer, claim)`: it has the alignment of a [`bsan_abi::checks::Claim`].
    Aligned,
    /// `(value, first, last, alignment, kind)`: a value is initialised, and is what
    /// [`crate::claims::Expected`] says.
    Typed,
    /// `(condition, promise)`
    Promise,
    /// `(to, from, size, whether they may be equal)`: the ranges of a copy do not overlap.
    Apart,
    /// `(from, to)`: both lie in one allocation.
    Distance,
    /// `(text, length)`: the library is about to abort, because its caller has broken a promise.
    Precondition,
    /// `(pointer, size)`: these bytes of a slot are uninitialised.
    Unwritten,
}

const PREFIX: &str = "bsan.";
const NAMES: [(Marker, &str); 33] = [
    (Marker::Read, "bsan.read"),
    (Marker::Reborrow, "bsan.reborrow"),
    (Marker::Write, "bsan.write"),
    (Marker::Span, "bsan.span"),
    (Marker::Offset, "bsan.offset"),
    (Marker::Within, "bsan.within"),
    (Marker::Retag, "bsan.retag"),
    (Marker::RetagAll, "bsan.retag_all"),
    (Marker::Expose, "bsan.expose"),
    (Marker::Reveal, "bsan.reveal"),
    (Marker::Expect, "bsan.expect"),
    (Marker::Assign, "bsan.assign"),
    (Marker::Enter, "bsan.enter"),
    (Marker::Leave, "bsan.leave"),
    (Marker::Caught, "bsan.caught"),
    (Marker::Slot, "bsan.slot"),
    (Marker::SlotEnd, "bsan.slot_end"),
    (Marker::Unreachable, "bsan.unreachable"),
    (Marker::Defer, "bsan.defer"),
    (Marker::Wake, "bsan.wake"),
    (Marker::Guard, "bsan.guard"),
    (Marker::GuardAllocator, "bsan.guard_allocator"),
    (Marker::GuardRange, "bsan.guard_range"),
    (Marker::Wrote, "bsan.wrote"),
    (Marker::Released, "bsan.released"),
    (Marker::Keep, "bsan.keep"),
    (Marker::Aligned, "bsan.aligned"),
    (Marker::Typed, "bsan.typed"),
    (Marker::Promise, "bsan.promise"),
    (Marker::Apart, "bsan.apart"),
    (Marker::Distance, "bsan.distance"),
    (Marker::Precondition, "bsan.precondition"),
    (Marker::Unwritten, "bsan.unwritten"),
];

/// Reports leave out frames whose names start like this.
pub const OUTLINED_PREFIX: &str = "__bsan_fast_";

/// On an argument or a parameter: the callee treats the memory as its own slot, and needs no provenance for it.
pub const LENT: &str = "bsan-lent";
/// On an argument: all that the callee does with it is a protected retag, of a shared `Freeze`
/// reference or of a unique one.
pub const RETAGGED_SHARED: &str = "bsan-retagged-shared";
pub const RETAGGED_UNIQUE: &str = "bsan-retagged-unique";
/// On a parameter: no tag that is derived from it outlasts the call.
pub const KEEPS_NOTHING: &str = "bsan-keeps-nothing";
/// On a function: it writes only to its own slots and through the parameters that are [`WRITTEN`].
pub const WRITES_LISTED: &str = "bsan-writes-listed";
pub const WRITTEN: &str = "bsan-written";
/// On an `i64` parameter or result: it is a true integer, not a pointer in disguise.
pub const INTEGER: &str = "bsan-integer";
/// On a call: it runs none of the program's code, and its accesses have markers of their own.
pub const HARMLESS: &str = "bsan-harmless";
/// On a call of `memcmp`: it is the standard library's, so the bytes are numbers.
pub const COMPARES: &str = "bsan-compares";
/// On an indirect call: whatever it reaches was compiled by bsan.
pub const CHECKED: &str = "bsan-checked";
/// On a function: it is left as it is.
pub const UNCHECKED: &str = "bsan-unchecked";
/// On such a function: it shares heap blocks with checked code, so its calls of allocators are intercepted.
pub const KEEPS_ALLOCATOR: &str = "bsan-keeps-allocator";
/// On a function: it starts a panic.
pub const PANICS: &str = "bsan-panics";
/// On a function or a call of Rust's: the other side may be C.
pub const FOREIGN: &str = "bsan-foreign";
/// On a parameter: it is a `bool`, as a whole byte.
pub const WIDENED: &str = "bsan-widened";
/// On a function of Rust's: it is outside the standard library.
pub const USERS: &str = "bsan-users";
/// On a function of the standard library: it keeps the promises that it makes to the library's others.
pub const TRUSTED: &str = "bsan-trusted";
/// On a slot or a retag: the name of its variable, or of the capture that it is.
pub const VARIABLE_NOTE: &str = "bsan.name";

/// On a store: it only puts a retagged pointer back in its place.
pub const RETAG_NOTE: &str = "bsan.retagged";
/// On a store: Rust writes an integer through a raw pointer, perhaps over a pointer's bytes.
pub const INTEGER_NOTE: &str = "bsan.integer";
/// On a read: its bytes must all be initialised.
pub const VALUE_NOTE: &str = "bsan.value";
/// On a check: it is Rust's, and volatile, so it needs no provenance outside Rust's own memory.
pub const VOLATILE_NOTE: &str = "bsan.volatile";
/// On a write: it is a compare-exchange's, and follows [`Marker::Expect`].
pub const CONDITIONAL_NOTE: &str = "bsan.conditional";
/// On an `i64` atomic operation: it works on a pointer.
pub const POINTER_NOTE: &str = "bsan.pointer";

/// On a claim: it is the library's, and has not yet been inlined into the user's code.
pub const PASSING_NOTE: &str = "bsan.passing";
/// On a check of C's: the logarithm of the alignment that is claimed for its scalar.
pub const TOLERATED_NOTE: &str = "bsan.tolerated";
/// On a load: it reads a vtable.
pub const CONSTANT_NOTE: &str = "bsan.constant";
/// On a slot: its variable is a number, or an array of them.
pub const NUMBERS_NOTE: &str = "bsan.numbers";
/// On a slot: its variable has padding.
pub const PADDED_NOTE: &str = "bsan.padded";

/// LLVM's encoding of `memory(inaccessiblemem: readwrite)`: two bits for each kind of memory.
pub const RUNTIME_MEMORY: u64 = 0b11 << 2;
const ARGUMENT_MEMORY: u64 = 0b11;

/// Whether a call of [`Marker::Enter`] has protectors that are made on the spot.
pub fn has_protectors(scope: Value) -> bool {
    scope.users().any(|user| matches!(Marker::of(user), Some(Marker::Retag | Marker::RetagAll)))
}

/// Whether some of those are references of which nothing is known.
pub fn has_unseen_protectors(scope: Value) -> bool {
    scope.users().any(|user| Marker::of(user) == Some(Marker::RetagAll))
}

impl Marker {
    pub fn of(instruction: Value) -> Option<Marker> {
        let name = instruction.is_call().then(|| instruction.callee().name_after(PREFIX))??;
        NAMES.iter().find(|(_, known)| &known.as_bytes()[PREFIX.len()..] == name).map(|it| it.0)
    }

    pub fn from_code(code: Value) -> Marker {
        NAMES[code.integer().expect("the code is constant") as usize].0
    }

    pub fn is_check(self) -> bool {
        matches!(self, Self::Read | Self::Reborrow | Self::Write | Self::Span)
    }

    /// Whether it states a claim, which reads no memory and has no part in the rules of references.
    pub fn is_claim(self) -> bool {
        use Marker::{Aligned, Apart, Distance, Precondition, Promise, Typed};
        matches!(self, Aligned | Typed | Promise | Apart | Distance | Precondition)
    }

    fn result(self, module: Module) -> Type {
        match self {
            Self::Retag | Self::Defer | Self::Assign | Self::Slot => module.pointer(),
            Self::Enter => module.int(64),
            _ => module.void(),
        }
    }

    pub fn emit(self, builder: &Builder, arguments: &[Value]) -> Value {
        let result = self.result(builder.module);
        let name = NAMES[self as usize].1;
        let describe = |function: Value| {
            function.add(Position::Function, "nounwind");
            function.add(Position::Function, "nocallback");
            // At the price of real calls, markers would keep the inliner from the small functions that
            // matter most. LLVM's price of an instruction is 5.
            let cost = if self.is_claim() { "0" } else { "3" };
            function.add_text(Position::Function, "call-inline-cost", cost);
            if self == Self::Assign {
                function.add_number(Position::Function, "memory", 0);
                function.add(Position::Function, "willreturn");
            } else {
                // A pointer that has been retagged in memory is no longer the one that was stored.
                let own = if matches!(self, Self::RetagAll | Self::Unwritten) {
                    ARGUMENT_MEMORY
                } else {
                    0
                };
                function.add_number(Position::Function, "memory", RUNTIME_MEMORY | own);
                // Merging two markers would lose their places in the source.
                function.add(Position::Function, "nomerge");
            }
            match self {
                // This keeps LLVM from cloning it, so that one call stands for the scope.
                Self::Enter => function.add(Position::Function, "convergent"),
                Self::Retag | Self::Slot => function.add(Position::Result, "nonnull"),
                _ => {}
            }
        };
        match self {
            // A conversion to one type would turn `undef` into zero.
            Self::Typed => {
                builder.call_declared(name, result.variadic_function(), arguments, describe)
            }
            _ => builder.call_named(name, result, arguments, describe),
        }
    }
}

/// A call of [`Marker::Retag`].
#[derive(Clone, Copy)]
pub struct Retag(pub Value);

impl Retag {
    pub fn of(value: Value) -> Option<Self> {
        (Marker::of(value) == Some(Marker::Retag)).then_some(Self(value))
    }

    pub fn pointer(self) -> Value {
        self.0.operand(0)
    }

    pub fn size(self) -> Value {
        self.0.operand(1)
    }

    pub fn flags(self) -> RetagInfo {
        RetagInfo(self.0.operand(2).integer().expect("the flags are constant") as u64)
    }

    /// A [`bsan_abi::CellLayout`], or null. For a trait object it is known only at run time.
    pub fn cells(self) -> Value {
        self.0.operand(3)
    }

    /// The call of [`Marker::Enter`] that the protector lasts for, if there is one.
    pub fn scope(self) -> Option<Value> {
        Some(self.0.operand(4)).filter(|scope| !scope.is_constant())
    }

    /// Whether so many bytes at an offset from its pointer are known to lie in its range.
    pub fn holds(self, offset: Option<i64>, size: Value) -> bool {
        let end = offset.zip(size.integer()).and_then(|(offset, size)| {
            u64::try_from(offset).ok()?.checked_add(size.try_into().ok()?)
        });
        (offset == Some(0) && size == self.size())
            || end.zip(self.size().integer()).is_some_and(|(end, own)| end <= own as u64)
    }

    pub fn is_unique(self) -> bool {
        self.flags().has(RetagInfo::MUTABLE)
    }

    pub fn is_freeze(self) -> bool {
        self.flags().has(RetagInfo::FREEZE)
    }

    /// Whether the new pointer may never write anywhere.
    pub fn is_frozen(self) -> bool {
        !self.is_unique() && self.is_freeze()
    }

    /// Whether the new pointer has the Cell permission everywhere.
    pub fn is_all_cell(self) -> bool {
        !self.is_unique() && !self.is_freeze() && self.cells().is_zero()
    }
}
