//! What went wrong, as typed facts. The `report` module words them.

use bsan_abi::entry::{Family, Request};

pub use crate::event::{Action, Event, Reference, ReferenceKind};
use crate::fault::Fault;
pub use crate::fault::Place;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Storage {
    Heap(Family),
    Stack,
    Global,
    /// A global that can never be written.
    Constant,
    ThreadLocal,
    /// A block that a pool or an arena declared through `bsan.h`.
    Block,
    /// What the pointer of a declared borrow may reach.
    SharedBorrow,
    UniqueBorrow,
}

impl Storage {
    pub fn is_declared(self) -> bool {
        matches!(self, Self::Block | Self::SharedBorrow | Self::UniqueBorrow)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Allocation {
    pub storage: Storage,
    pub start: usize,
    pub size: usize,
    /// Zero if it is not known.
    pub align: usize,
    pub made: Place,
    /// Where it was freed or went out of scope, if it has.
    pub ended: Option<Place>,
    /// Whether it ended by being reallocated.
    pub is_reallocated: bool,
}

/// Which rule was broken. A `culprit` is the reference whose permission fails: the pointer's own,
/// or one that the pointer was derived from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Problem {
    /// An access through another pointer invalidated the culprit. `by` is the latest such access.
    Invalidated {
        culprit: Reference,
        by: Event,
    },
    /// A write through a shared reference, outside any cell.
    WriteThroughShared {
        culprit: Reference,
    },
    /// A write through a reference that was `written` through, then made read-only `by` a read
    /// through another pointer.
    WriteAfterFreeze {
        culprit: Reference,
        written: Event,
        by: Event,
    },
    /// A write through an argument whose bytes were read `by` another pointer during the call.
    WriteAfterConflict {
        culprit: Reference,
        by: Event,
    },
    /// An access through another pointer to bytes that an argument of a running call holds. For a
    /// read, `written` is the argument's own write.
    Protected {
        protector: Reference,
        written: Option<Event>,
    },
    /// Freeing memory that an argument of a running call refers to.
    FreeProtected {
        protector: Reference,
    },
    /// The allocation has been freed, or has gone out of scope.
    Dangling,
    OutOfBounds,
    WriteToConstant,
    /// The address lies in the null page.
    Null,
    NoProvenance,
    /// The pointer was cast from an integer, and no exposed pointer allows the access.
    /// `cause` is what is wrong with the newest exposed one.
    NotExposed {
        cause: Option<Box<Problem>>,
    },
    /// Reading a value from a place that was moved into a call, or that a call did not fill.
    Uninitialised {
        call: Place,
    },
    /// Freeing something other than the start of a heap block.
    InvalidFree,
    /// Freeing with another allocator, size or alignment than the block was made with.
    MismatchedFree {
        family: Family,
        size: usize,
        align: usize,
    },
    /// A request that is too large, or whose alignment is not a power of two.
    InvalidRequest {
        size: usize,
        align: usize,
    },
    Unreachable,
    Fault(Fault),
}

impl Problem {
    /// A leak is the one problem that is no undefined behaviour.
    pub fn is_leak(&self) -> bool {
        matches!(self, Self::Fault(Fault::Leak { .. }))
    }

    pub fn mismatched_free(request: &Request) -> Self {
        Self::MismatchedFree { family: request.family, size: request.size, align: request.align }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Violation {
    pub problem: Problem,
    pub event: Event,
    /// The bytes concerned. For [`Action::Offset`], those between the two addresses.
    pub address: usize,
    pub size: usize,
    pub allocation: Option<Allocation>,
    /// The reference that the pointer came from.
    pub pointer: Option<Reference>,
    /// The references between the allocation's owner and the pointer, oldest first.
    pub ancestry: Vec<Reference>,
    pub details: crate::details::Details,
}
