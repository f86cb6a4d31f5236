//! What the compiler takes for granted of an address.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Read,
    Write,
    /// Making a reference or a box, which must not be null either.
    Reference,
    /// A dereference or an assumption, where nothing tells what follows.
    Use,
    /// One whose pointer rustc has found to be null.
    Dereference,
}

/// An alignment, and what it is needed for.
#[repr(transparent)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Claim(pub u64);

impl Claim {
    /// The bits of the address that must be clear lie above this many.
    pub const MASK_SHIFT: u32 = 3;

    pub const fn new(alignment: u64, purpose: Purpose) -> Self {
        Self((alignment - 1) << Self::MASK_SHIFT | purpose as u64)
    }

    pub const fn alignment(self) -> u64 {
        (self.0 >> Self::MASK_SHIFT) + 1
    }

    pub const fn purpose(self) -> Purpose {
        use Purpose::{Dereference, Read, Reference, Use, Write};
        [Read, Write, Reference, Use, Dereference][self.0 as usize & 7]
    }

    pub const fn refuses_null(self) -> bool {
        matches!(self.purpose(), Purpose::Reference | Purpose::Dereference)
    }
}
