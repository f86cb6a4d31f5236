//! The memory of an interpreted program: a textbook tree and the values for each allocation. What
//! the textbook calls a byte is a word here.

use std::ops::Range;

use bsan_textbook::{Access, Kind, Pointer, ROOT, Retag, Textbook, Ub};

use crate::excuses::Excuses;
use crate::program::{Nowhere, Shape, Storage};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Violation {
    UseAfterFree,
    UseAfterScope,
    DoubleFree,
    /// The address, the size or the allocator is not the block's own.
    WrongFree,
    /// Any error of the textbook's but `Dangling`.
    Model(Ub),
}

impl Violation {
    pub const ALL: [Self; 13] = [
        Self::UseAfterFree,
        Self::UseAfterScope,
        Self::DoubleFree,
        Self::WrongFree,
        Self::Model(Ub::OutOfBounds),
        Self::Model(Ub::NoCandidate),
        Self::Model(Ub::Invalidated),
        Self::Model(Ub::WriteThroughShared),
        Self::Model(Ub::WriteAfterFreeze),
        Self::Model(Ub::WriteAfterConflict),
        Self::Model(Ub::ReadOfProtected),
        Self::Model(Ub::WriteToProtected),
        Self::Model(Ub::FreeOfProtected),
    ];

    pub fn name(self) -> String {
        match self {
            Self::Model(ub) => format!("{ub:?}"),
            _ => format!("{self:?}"),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    Violation(Violation),
    /// The verdict depends on where allocations lie or on a choice that the model leaves open, or
    /// it is a violation that bsan need not see.
    Unspecified,
}

#[derive(Clone, Copy, Debug, Hash)]
pub struct Location {
    pub allocation: usize,
    pub offset: isize,
    pub via: Pointer,
    /// For a wildcard and what derives from it, how many nodes were exposed at the cast.
    exposed_nodes: Option<usize>,
    /// Whether bsan knows its provenance, which unchecked code loses.
    is_known: bool,
}

struct Allocation {
    tree: Textbook,
    /// The tree without what was done through unknown pointers, once there is a difference.
    visible: Option<Textbook>,
    storage: Storage,
    words: Vec<u64>,
    /// For each word, a bit for each pointer that has written it. Some pointers share a bit.
    writers: Vec<u64>,
}

/// The allocations, with no words, that null and dangling pointers lead to.
const NULL: usize = Nowhere::Null as usize;
const DANGLING: usize = Nowhere::Dangling as usize;

pub struct Memory {
    allocations: Vec<Allocation>,
    /// The exposed heap blocks that have ended since the last one was made.
    vacant: Vec<usize>,
    pub excuses: Excuses,
    /// Whether an access has failed at a word that its pointer once wrote, as a stale cache would hide.
    pub has_lost_permission: bool,
}

impl Memory {
    pub fn new() -> Self {
        let mut memory = Self {
            allocations: vec![],
            vacant: vec![],
            excuses: Excuses::default(),
            has_lost_permission: false,
        };
        for _ in [NULL, DANGLING] {
            memory.allocate(Storage::Static, vec![]);
        }
        memory
    }

    /// Something has been allocated, and may have taken the place of a dead block.
    pub fn stir_heap(&mut self) {
        self.vacant.clear();
    }

    /// Unchecked code has made, or got to know, a heap block that may lie where a dead one did.
    pub fn doubt_dead_blocks(&mut self) {
        for (index, allocation) in self.allocations.iter().enumerate() {
            if allocation.storage.is_heap() && allocation.tree.is_freed() {
                self.excuses.pardon(index);
            }
        }
    }

    /// Checked code gives a pointer to unchecked code.
    pub fn give(&mut self, at: Location) {
        let allocation = &self.allocations[at.allocation];
        if allocation.storage.is_heap() && !allocation.tree.is_freed() {
            self.doubt_dead_blocks();
        }
        if !at.is_known || at.via == Pointer::Wildcard {
            self.excuses.note_blind_call();
        }
    }

    /// The pointer is stored where unchecked code can overwrite it.
    pub fn lend(&mut self, at: Location) {
        self.give(at);
        self.excuses.pardon(at.allocation);
    }

    pub fn allocate(&mut self, storage: Storage, words: Vec<u64>) -> Location {
        let mut tree = Textbook::new(words.len());
        if storage == Storage::Static {
            // Compilers fold the cast that would expose it, so bsan takes that as done.
            tree.expose(ROOT);
        }
        if storage.is_heap() {
            self.stir_heap();
        }
        let writers = vec![0; words.len()];
        self.allocations.push(Allocation { tree, visible: None, storage, words, writers });
        Location::start_of(self.allocations.len() - 1)
    }

    pub fn read(&mut self, at: Location, words: usize) -> Result<Vec<u64>, Stop> {
        let range = self.access(at, Access::Read, words)?;
        Ok(self.allocations[at.allocation].words[range].to_vec())
    }

    pub fn write(&mut self, at: Location, values: &[u64]) -> Result<(), Stop> {
        let range = self.access(at, Access::Write, values.len())?;
        self.allocations[at.allocation].words[range].copy_from_slice(values);
        Ok(())
    }

    /// Arithmetic that must stay within a live allocation.
    pub fn advance(&mut self, at: Location, by: isize) -> Result<Location, Stop> {
        let (start, words) = (at.offset.min(at.offset + by), by.unsigned_abs());
        let range = self.range(Location { offset: start, ..at }, words)?;
        let allocation = &self.allocations[at.allocation];
        if by != 0 && allocation.tree.is_freed() {
            return Err(self.stop(at, Ub::Dangling));
        } else if range.end > allocation.words.len() {
            return Err(self.stop(at, Ub::OutOfBounds));
        }
        Ok(at.moved(by))
    }

    pub fn retag(
        &mut self,
        at: Location,
        (kind, shape): (Kind, Shape),
        words: usize,
        protected: bool,
    ) -> Result<Location, Stop> {
        // bsan leaves an empty reference a wildcard.
        if words == 0 && at.via == Pointer::Wildcard || at.allocation == NULL {
            return Err(Stop::Unspecified);
        }
        // One that is all cells reads nothing, and bsan does not look for a wildcard's dead block.
        let bytes = match shape {
            Shape::Cell => self.range(at, words)?,
            _ => self.used_range(at, words)?,
        };
        let cell = shape.cell().map(|cell| bytes.start + cell..bytes.start + cell + 1);
        let retag = Retag { kind, protected, bytes, cells: cell.map(|cell| vec![cell]) };
        let via = self.check(at, |tree| tree.retag(at.via, &retag))?;
        if let Some(visible) = &mut self.allocations[at.allocation].visible
            && !at.is_known
        {
            // It is never used, and keeps the tags of both trees alike.
            visible.add_node(at.via, &Retag { protected: false, ..retag });
        }
        Ok(Location { via, ..at })
    }

    pub fn expose(&mut self, at: Location) -> Result<(), Stop> {
        if at.allocation <= DANGLING {
            return Err(Stop::Unspecified);
        }
        self.excuses.note_cast(at.allocation);
        let Allocation { tree, visible, .. } = &mut self.allocations[at.allocation];
        if let Pointer::Tagged(tag) = at.via
            && !tree.is_freed()
        {
            tree.expose(tag);
            visible.iter_mut().for_each(|visible| visible.expose(tag));
        }
        Ok(())
    }

    /// A wildcard finds a static only once a pointer into it has been exposed at run time, and
    /// compilers fold the cast of its own address away.
    pub fn doubt_if_static(&mut self, at: Location) {
        if self.allocations[at.allocation].storage == Storage::Static {
            self.excuses.pardon(at.allocation);
        }
    }

    /// The pointer that a cast of the address gives.
    pub fn wildcard(&mut self, at: Location) -> Result<Location, Stop> {
        self.excuses.note_cast(at.allocation);
        match self.allocations[at.allocation].tree.exposed_nodes() {
            // Whether bsan can find such an allocation depends on who made it, and who looks.
            0 => Err(Stop::Unspecified),
            count => Ok(Location {
                via: Pointer::Wildcard,
                exposed_nodes: Some(count),
                is_known: true,
                ..at
            }),
        }
    }

    /// Ends the protectors of one call.
    pub fn release(&mut self, protected: &[Location]) {
        for (index, allocation) in self.allocations.iter_mut().enumerate() {
            let own = || protected.iter().filter(|at| at.allocation == index);
            let tag = |at: &Location| match at.via {
                Pointer::Tagged(tag) => Some(tag),
                Pointer::Wildcard => None,
            };
            if !allocation.tree.is_freed() {
                allocation.tree.release(&own().filter_map(tag).collect::<Vec<_>>());
                if let Some(visible) = &mut allocation.visible {
                    let known = own().filter(|at| at.is_known);
                    visible.release(&known.filter_map(tag).collect::<Vec<_>>());
                }
            }
        }
    }

    pub fn free(&mut self, at: Location, storage: Storage, words: usize) -> Result<(), Stop> {
        if at.exposed_nodes.is_some() || at.allocation <= DANGLING {
            self.range(at, 1)?;
        }
        let allocation = &self.allocations[at.allocation];
        let is_own = match (allocation.storage, storage) {
            (Storage::Malloc, Storage::Malloc) | (Storage::Stack, Storage::Stack) => true,
            (Storage::Global | Storage::Box, Storage::Global | Storage::Box) => {
                words == allocation.words.len()
            }
            _ => false,
        };
        if at.offset != 0 || !is_own {
            return Err(self.blame(at, Violation::WrongFree));
        } else if allocation.tree.is_freed() {
            return Err(self.blame(at, Violation::DoubleFree));
        }
        self.check(at, |tree| tree.free(at.via))?;
        let allocation = &mut self.allocations[at.allocation];
        // bsan sees a block end, whoever frees it.
        allocation.visible = None;
        if storage.is_heap() && allocation.tree.exposed_nodes() > 0 {
            self.vacant.push(at.allocation);
        }
        Ok(())
    }

    /// Leaving operations out only adds permissions. So bsan must report what fails in both trees,
    /// however many of the hidden ones it sees after all.
    fn check<T>(
        &mut self,
        at: Location,
        operation: impl Fn(&mut Textbook) -> Result<T, Ub>,
    ) -> Result<T, Stop> {
        let Allocation { tree, visible, .. } = &mut self.allocations[at.allocation];
        let seems_right = match visible {
            Some(visible) if at.is_known => operation(visible).is_ok(),
            None if !at.is_known => {
                *visible = Some(tree.clone());
                true
            }
            _ => !at.is_known,
        };
        operation(tree)
            .map_err(|ub| if seems_right { Stop::Unspecified } else { self.stop(at, ub) })
    }

    fn access(&mut self, at: Location, access: Access, words: usize) -> Result<Range<usize>, Stop> {
        let range = self.used_range(at, words)?;
        let result = self.check(at, |tree| tree.access(at.via, access, range.clone()));
        let bit = if let Pointer::Tagged(tag) = at.via { 1 << (tag % 64) } else { 0 };
        let writers = self.allocations[at.allocation].writers.get_mut(range.clone());
        for writers in writers.into_iter().flatten() {
            self.has_lost_permission |= result.is_err() && *writers & bit != 0;
            *writers |= if access == Access::Write { bit } else { 0 };
        }
        result.map(|()| range)
    }

    /// For an access or a retag, which finds a dead block if nothing has taken its place.
    fn used_range(&self, at: Location, words: usize) -> Result<Range<usize>, Stop> {
        let size = self.allocations[at.allocation].words.len() as isize;
        if at.via == Pointer::Wildcard
            && self.vacant.contains(&at.allocation)
            && words > 0
            && (0..=size - words as isize).contains(&at.offset)
        {
            return Err(self.stop(at, Ub::Dangling));
        }
        self.range(at, words)
    }

    fn range(&self, at: Location, words: usize) -> Result<Range<usize>, Stop> {
        let allocation = &self.allocations[at.allocation];
        if words == 0 {
            return Ok(0..0);
        } else if at.allocation <= DANGLING {
            // rustc's own checks come first in a debug build.
            return Err(Stop::Unspecified);
        }
        if let Some(exposed_nodes) = at.exposed_nodes {
            // A wildcard that strays may find another allocation. And the textbook lets a later
            // exposure justify an earlier cast, which no program may rely on.
            let strays = allocation.tree.is_freed()
                || at.offset < 0
                || at.offset as usize + words > allocation.words.len();
            if strays || exposed_nodes != allocation.tree.exposed_nodes() {
                return Err(Stop::Unspecified);
            }
        }
        let start = usize::try_from(at.offset).map_err(|_| self.stop(at, Ub::OutOfBounds))?;
        Ok(start..start + words)
    }

    fn stop(&self, at: Location, ub: Ub) -> Stop {
        let violation = match (ub, self.allocations[at.allocation].storage) {
            (Ub::Dangling, Storage::Stack) => Violation::UseAfterScope,
            (Ub::Dangling, _) => Violation::UseAfterFree,
            _ => Violation::Model(ub),
        };
        self.blame(at, violation)
    }

    fn blame(&self, at: Location, violation: Violation) -> Stop {
        match at.is_known && !self.excuses.cover(at.allocation) {
            true => Stop::Violation(violation),
            false => Stop::Unspecified,
        }
    }
}

impl Location {
    fn start_of(allocation: usize) -> Self {
        let via = Pointer::Tagged(ROOT);
        Self { allocation, offset: 0, via, exposed_nodes: None, is_known: true }
    }

    pub fn nowhere(kind: Nowhere) -> Self {
        Self::start_of(kind as usize)
    }

    pub fn is_null(self) -> bool {
        self.allocation == NULL
    }

    pub fn unknown(self) -> Self {
        Self { is_known: false, ..self }
    }

    pub fn moved(self, by: isize) -> Self {
        Self { offset: self.offset + by, ..self }
    }
}
