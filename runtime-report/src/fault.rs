//! What the checks that need no borrow tree find, as typed facts.

use bsan_abi::Kind;
use bsan_abi::checks::binding::{Difference, Shape};
use bsan_abi::checks::{Promise, Purpose, Rule};

/// The address of a [`bsan_abi::Site`], or zero if the place is unknown.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Place(pub usize);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fault {
    Misaligned {
        address: usize,
        alignment: usize,
        purpose: Purpose,
    },
    /// A null pointer is made a reference, or is about to be dereferenced.
    Null {
        is_reference: bool,
    },
    Invalid {
        value: u64,
        rule: Box<Rule>,
    },
    Broken(Promise),
    /// In the standard library's words.
    Precondition(String),
    /// The destination of a copy starts so far `ahead` of its source.
    Overlap {
        ahead: isize,
        shared: usize,
    },
    /// The second of two pointers lies outside the live allocation of the first.
    Distance,
    Binding {
        callee: usize,
        call: Shape,
        definition: Shape,
        difference: Difference,
    },
    /// `marks` has a bit for each byte of the read that was never written. `local` declares the variable,
    /// if that is no allocation.
    Unwritten {
        marks: u64,
        local: Place,
    },
    /// All that was lost of what one place allocated.
    Leak {
        blocks: usize,
        bytes: usize,
        tests: Vec<String>,
    },
}

impl Fault {
    pub fn kind(&self) -> Kind {
        match self {
            Self::Misaligned { .. } => Kind::Misaligned,
            Self::Null { is_reference: false } => Kind::NullPointer,
            Self::Null { .. } | Self::Invalid { .. } => Kind::InvalidValue,
            Self::Broken(_) | Self::Precondition(_) | Self::Overlap { .. } | Self::Distance => {
                Kind::BrokenPromise
            }
            Self::Binding { .. } => Kind::MismatchedBinding,
            Self::Unwritten { .. } => Kind::UninitialisedRead,
            Self::Leak { .. } => Kind::Leak,
        }
    }

    /// Whether the program is sure to abort or crash next.
    pub fn is_final(&self) -> bool {
        matches!(self, Self::Precondition(_) | Self::Null { is_reference: false })
    }
}
