//! Places in source code, as the pass records them.

/// The innermost place outside the standard library that an operation was inlined from.
///
/// An operation with no such place is given a null site, which stands for [`crate::Thread::site`].
/// Strings end with NUL and are located relative to the start of the site, so that sites need no
/// relocation.
#[repr(C, align(8))]
#[derive(Debug)]
pub struct Site {
    /// The file as the compiler was given it.
    pub file: i32,
    /// The directory that a relative `file` starts from.
    pub directory: i32,
    /// The variable or function that the site declares, or zero.
    pub name: i32,
    pub line: u32,
    /// Counts from 1. Zero if unknown.
    pub column: u32,
    /// The path of the function that the site lies in, with no generic arguments, or zero.
    pub function: i32,
}

impl Site {
    /// Begins a `name` that is of a closure's capture.
    pub const CAPTURE: char = '|';

    /// Added to the site of a read that stands for a retag which the pass removed.
    pub const REBORROW: usize = 1;
    /// Added to the site of a read whose bytes must all be initialised.
    pub const VALUE: usize = 2;
    /// Added to the site of a read through a cast integer that is plainly no step of a search.
    pub const ISOLATED: usize = 4;
    /// Added to the site of a write that happens only if memory holds [`crate::Thread::expected`].
    pub const CONDITIONAL: usize = Self::VALUE;
    pub const FLAGS: usize = Self::REBORROW | Self::VALUE | Self::ISOLATED;
}
