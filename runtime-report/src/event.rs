//! What a program does to memory, and the references that it does it through.

use crate::fault::Place;

/// Something that a program does to memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Read,
    Write,
    /// Making a reference, which reads its bytes.
    Retag,
    Free,
    /// The return of a call, which repeats the accesses of its reference arguments.
    Release,
    /// In-bounds pointer arithmetic.
    Offset,
    Allocate,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Event {
    pub action: Action,
    pub place: Place,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReferenceKind {
    /// The pointer that the allocation began with, or the variable itself.
    Owner,
    Shared,
    Mutable,
    Box,
    /// A moved argument or a return place.
    InPlace,
    /// A borrow that the program declared through `bsan.h`.
    DeclaredShared,
    DeclaredUnique,
}

impl ReferenceKind {
    pub fn is_declared(self) -> bool {
        matches!(self, Self::DeclaredShared | Self::DeclaredUnique)
    }
}

/// A node of the borrow tree.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reference {
    pub kind: ReferenceKind,
    /// For an argument, this is the function that received it.
    pub made: Place,
    pub is_argument: bool,
    /// The bytes that it was made for, as offsets into the allocation.
    pub bytes: std::ops::Range<usize>,
}
