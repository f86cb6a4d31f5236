//! The kinds of violation, which the core reports and `cargo bsan` suppresses and describes.

macro_rules! kinds {
    ($($variant:ident $name:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Kind {
            $($variant,)*
        }

        impl Kind {
            pub const ALL: &[Kind] = &[$(Kind::$variant,)*];

            /// Users store these names, so they never change.
            pub fn name(self) -> &'static str {
                match self {
                    $(Kind::$variant => $name,)*
                }
            }
        }
    };
}

kinds! {
    InvalidatedReference "invalidated-reference",
    WriteThroughShared "write-through-shared",
    WriteAfterFreeze "write-after-freeze",
    WriteAfterConflict "write-after-conflict",
    ProtectedAccess "protected-access",
    ProtectedFree "protected-free",
    NotExposed "not-exposed",
    DanglingPointer "dangling-pointer",
    OutOfBounds "out-of-bounds",
    WriteToConstant "write-to-constant",
    NullPointer "null-pointer",
    NoProvenance "no-provenance",
    UninitialisedPlace "uninitialised-place",
    InvalidFree "invalid-free",
    MismatchedFree "mismatched-free",
    InvalidAllocation "invalid-allocation",
    Unreachable "unreachable",
    Misaligned "misaligned",
    InvalidValue "invalid-value",
    BrokenPromise "broken-promise",
    MismatchedBinding "mismatched-binding",
    UninitialisedRead "uninitialised-read",
    Leak "leak",
}

impl Kind {
    pub fn named(name: &str) -> Option<Kind> {
        Kind::ALL.iter().copied().find(|kind| kind.name().eq_ignore_ascii_case(name))
    }

    /// Whether it breaks a rule of Tree Borrows, in memory that the pointer may otherwise reach.
    pub fn is_aliasing(self) -> bool {
        matches!(
            self,
            Kind::InvalidatedReference
                | Kind::WriteThroughShared
                | Kind::WriteAfterFreeze
                | Kind::WriteAfterConflict
                | Kind::ProtectedAccess
                | Kind::ProtectedFree
                | Kind::NotExposed
        )
    }
}
