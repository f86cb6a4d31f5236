//! What a report can show beyond the fault itself: the borrow tree, and a trace.

use std::ops::Range;

use crate::event::{Event, Reference};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Details {
    pub tree: Option<BorrowTree>,
    /// None unless the allocation was traced.
    pub trace: Option<Trace>,
}

/// Some of an allocation's references, as they stand at one byte.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BorrowTree {
    pub offset: usize,
    /// Oldest first, beginning with the owner.
    pub branches: Vec<Branch>,
    /// How many references were left out for want of room.
    pub omitted: usize,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Branch {
    pub reference: Reference,
    /// The index of an earlier branch. The owner's is its own.
    pub parent: usize,
    pub permit: Permit,
    pub is_protected: bool,
    pub roles: Vec<Role>,
    /// Its number in the trace, if there is one.
    pub number: Option<u64>,
}

/// What a reference may do at a byte.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Permit {
    Writable,
    Written,
    ReadOnly,
    Invalid,
    Cell,
}

/// Why a reference matters to the reader.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// The pointer in question came from it.
    Pointer,
    /// Its permission or its protector forbids the access.
    Culprit,
    LastWriter,
    /// Making it was the read that took the culprit's permission to write.
    Reader,
}

/// What happened to one allocation. References go by numbers, and the owner's is zero.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Trace {
    /// How many steps came before those that were kept.
    pub dropped: u64,
    pub steps: Vec<Step>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Step {
    pub event: Event,
    /// None for a pointer that was cast from an integer.
    pub via: Option<u64>,
    pub bytes: Range<usize>,
    /// The reference that a retag made, with its number.
    pub made: Option<(u64, Reference)>,
    /// How many like steps in a row this stands for.
    pub count: u64,
    pub thread: i32,
}
