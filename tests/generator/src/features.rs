//! What one program may use. Each goes without many features, since stored pointers, casts and
//! opaque calls keep the simplify stage from doing anything.

use clap::ValueEnum;
use fastrand::Rng;

/// The size of a large block.
pub const LARGE_WORDS: usize = 64;
/// That of a cache line, and of a leaf of the runtime's history.
pub const LINE_BYTES: u32 = 64;

/// Features that do little without each other, and so are switched on together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Theme {
    /// Each feature by chance alone
    Mixed,
    /// Calls on other threads, atomics and contended locks
    Threads,
    /// Heap objects with cells, held by integers
    Handles,
    /// Casts whose integers are only tested, and addresses that expose nothing
    Casts,
    /// Panics, and destructors that run during them
    Panics,
    /// Empty slices, and pointers that are null or dangling on some inputs
    Empty,
    /// Blocks of several cache lines, written in ranges
    Large,
    /// An unchecked C library that stores pointers, returns them and calls back
    Unchecked,
}

impl Theme {
    pub fn random(rng: &mut Rng) -> Self {
        match rng.u32(..100) {
            0..42 => Self::Mixed,
            42..50 => Self::Threads,
            50..57 => Self::Handles,
            57..62 => Self::Casts,
            62..69 => Self::Panics,
            69..77 => Self::Empty,
            77..85 => Self::Large,
            _ => Self::Unchecked,
        }
    }
}

#[derive(Clone, Copy)]
pub struct Features {
    /// Whether it seldom allocates after the start, so that pointers meet.
    pub few_blocks: bool,
    /// Whether it is mostly one function, which gets two pointers into one block.
    pub rivals: bool,
    pub heap: bool,
    pub casts: bool,
    pub handles: bool,
    /// Whether checked code leaves the making of handles to the library.
    pub library_handles: bool,
    pub inspections: bool,
    pub statics: bool,
    pub holders: bool,
    pub records: bool,
    pub cells: bool,
    /// Whether most references are shared, and to a struct with a cell.
    pub objects: bool,
    pub slices: bool,
    pub absences: bool,
    pub large: bool,
    /// The offset in a large block around which accesses gather.
    pub landmark: isize,
    pub copies: bool,
    pub branches: bool,
    pub loops: bool,
    pub assignments: bool,
    /// Whether pointers to locals leave their scopes on purpose.
    pub escapes: bool,
    pub wrappers: bool,
    pub many_calls: bool,
    pub outlines: bool,
    pub library: bool,
    pub panics: bool,
    pub guards: bool,
    pub threads: bool,
    pub atomics: bool,
    pub contests: bool,
    pub c: bool,
    pub unchecked: bool,
    /// Whether offsets and lengths may depend on the input.
    pub hidden_numbers: bool,
    /// Whether most offsets are zero, so that pointers meet.
    pub crowded: bool,
    /// Whether accesses, and faults most of all, follow on from the access before them.
    pub probes: bool,
}

impl Features {
    pub fn random(rng: &mut Rng, theme: Theme) -> Self {
        use Theme::{Casts, Empty, Handles, Large, Panics, Threads, Unchecked};
        let landmark = rng.isize(1..LARGE_WORDS as isize / 3);
        // Each chance is a percentage, which some themes change.
        let mut chance = |usual: u32, themed: &[(Theme, u32)]| {
            let own = themed.iter().find(|(other, _)| *other == theme);
            rng.u32(..100) < own.map_or(usual, |&(_, percent)| percent)
        };
        Self {
            few_blocks: chance(5, &[(Large, 85), (Empty, 85), (Unchecked, 60)]),
            rivals: chance(5, &[(Large, 75), (Empty, 75), (Panics, 25)]),
            heap: chance(40, &[(Handles, 100), (Casts, 70), (Unchecked, 60), (Large, 25)]),
            casts: chance(15, &[(Casts, 70), (Unchecked, 10), (Large, 5)]),
            handles: chance(4, &[(Handles, 100), (Casts, 70), (Unchecked, 55), (Threads, 20)]),
            library_handles: chance(0, &[(Unchecked, 80)]),
            inspections: chance(2, &[(Casts, 100)]),
            statics: chance(15, &[]),
            holders: chance(25, &[(Unchecked, 65), (Threads, 50), (Empty, 10), (Large, 10)]),
            records: chance(5, &[(Unchecked, 45)]),
            cells: chance(35, &[(Handles, 100), (Threads, 60)]),
            objects: chance(0, &[(Handles, 75), (Threads, 30)]),
            slices: chance(35, &[(Empty, 100)]),
            absences: chance(3, &[(Empty, 100)]),
            large: chance(0, &[(Large, 100), (Threads, 10)]),
            landmark,
            copies: chance(20, &[]),
            branches: chance(70, &[]),
            loops: chance(45, &[]),
            assignments: chance(50, &[]),
            escapes: chance(20, &[(Panics, 40)]),
            wrappers: chance(15, &[]),
            many_calls: chance(0, &[(Unchecked, 100), (Threads, 80), (Empty, 20), (Panics, 50)]),
            outlines: chance(60, &[(Empty, 90)]),
            library: chance(30, &[(Empty, 60)]),
            panics: chance(15, &[(Panics, 100), (Unchecked, 25)]),
            guards: chance(15, &[(Panics, 100)]),
            threads: chance(2, &[(Threads, 100), (Handles, 15)]),
            atomics: chance(4, &[(Threads, 70)]),
            contests: chance(0, &[(Threads, 30)]),
            c: chance(20, &[(Casts, 40)]),
            unchecked: chance(1, &[(Unchecked, 100)]),
            hidden_numbers: chance(50, &[(Large, 20), (Unchecked, 30)]),
            probes: chance(5, &[(Large, 90), (Empty, 30)]),
            crowded: chance(50, &[(Handles, 90), (Empty, 95), (Unchecked, 90), (Large, 0)]),
        }
    }
}
