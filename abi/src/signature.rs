//! Makes, from the one table in [`crate::entry`], the declarations of the entry points, the lists that
//! the wrapper makes its stubs of, and the signatures by which the pass calls them.

use crate::Provenance;

/// How a parameter or a result is passed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Nothing,
    Flag,
    Half,
    Word,
    Pointer,
    /// Only the runtimes pass these, to one another.
    Pair,
}

pub struct Signature {
    pub name: &'static str,
    pub parameters: &'static [Class],
    pub result: Class,
    /// Whether it has a stub with [`crate::entry::PRESERVING_SUFFIX`].
    pub is_preserving: bool,
}

pub trait Passed {
    const CLASS: Class;
}

macro_rules! passed {
    ($class:ident: $($type:ty),*) => {
        $(impl $crate::signature::Passed for $type {
            const CLASS: $crate::signature::Class = $crate::signature::Class::$class;
        })*
    };
}
pub(crate) use passed;

passed!(Nothing: ());
passed!(Flag: bool);
passed!(Half: u32);
passed!(Word: usize, u64, Provenance, crate::RetagInfo, crate::checks::Claim);
passed!(Pointer: extern "C" fn());

impl<T> Passed for *const T {
    const CLASS: Class = Class::Pointer;
}

impl<T> Passed for *mut T {
    const CLASS: Class = Class::Pointer;
}

impl<T> Passed for &T {
    const CLASS: Class = Class::Pointer;
}

macro_rules! entry_points {
    ($($side:ident {$(
        $(#[$about:meta])*
        $([$mark:ident])?
        $safety:ident fn $name:ident($($parameter:ident: $type:ty),* $(,)?) $(-> $result:ty)?;
    )*})*) => {
        unsafe extern "C" {
            $($($(#[$about])* pub $safety fn $name($($parameter: $type),*) $(-> $result)?;)*)*
        }

        pub const SIGNATURES: &[$crate::signature::Signature] = &[$($(
            $crate::signature::Signature {
                name: stringify!($name),
                parameters: &[$(<$type as $crate::signature::Passed>::CLASS),*],
                result: entry_points!(@class $($result)?),
                is_preserving: entry_points!(@is_preserving $($mark)?),
            },
        )*)*];

        /// Calls a macro for each entry point, with its side, its name and its mark.
        #[macro_export]
        macro_rules! for_each_entry_point {
            ($visit:ident) => { $($($visit!($side $name $($mark)?);)*)* };
        }
    };
    (@class) => { $crate::signature::Class::Nothing };
    (@class $result:ty) => { <$result as $crate::signature::Passed>::CLASS };
    (@is_preserving preserving) => { true };
    (@is_preserving $($other:ident)?) => { false };
}
pub(crate) use entry_points;
