//! The memory of an interpreted program: a textbook tree and the values for each allocation. What
//! the textbook calls a byte is a word here.

use std::ops::Range;

use bsan_textbook::{Access, Kind, Pointer, ROOT, Retag, Textbook, Ub};

use crate::program::{Shape, Storage};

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
    /// The verdict depends on where allocations lie, or on a choice that the model leaves open.
    Unspecified,
}

#[derive(Clone, Copy, Debug, Hash)]
pub struct Location {
    pub allocation: usize,
    pub offset: isize,
    pub via: Pointer,
    /// For a wildcard and what derives from it, how many nodes were exposed at the cast.
    exposed_nodes: Option<usize>,
}

struct Allocation {
    tree: Textbook,
    storage: Storage,
    words: Vec<u64>,
}

#[derive(Default)]
pub struct Memory {
    allocations: Vec<Allocation>,
}

impl Memory {
    pub fn allocate(&mut self, storage: Storage, words: Vec<u64>) -> Location {
        let mut tree = Textbook::new(words.len());
        if storage == Storage::Static {
            // Compilers fold the cast that would expose it, so bsan takes that as done.
            tree.expose(ROOT);
        }
        self.allocations.push(Allocation { tree, storage, words });
        let allocation = self.allocations.len() - 1;
        Location { allocation, offset: 0, via: Pointer::Tagged(ROOT), exposed_nodes: None }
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
        if words == 0 && at.via == Pointer::Wildcard {
            return Err(Stop::Unspecified);
        }
        let bytes = self.range(at, words)?;
        let cell = shape.cell().map(|cell| bytes.start + cell..bytes.start + cell + 1);
        let retag = Retag { kind, protected, bytes, cells: cell.map(|cell| vec![cell]) };
        let via = self.allocations[at.allocation].tree.retag(at.via, &retag);
        Ok(Location { via: via.map_err(|ub| self.stop(at, ub))?, ..at })
    }

    pub fn cast(&mut self, at: Location) -> Result<Location, Stop> {
        let tree = &mut self.allocations[at.allocation].tree;
        if let Pointer::Tagged(tag) = at.via {
            tree.expose(tag);
        }
        let exposed_nodes = Some(tree.exposed_nodes());
        let wildcard = Location { via: Pointer::Wildcard, exposed_nodes, ..at };
        self.range(wildcard, 1)?;
        Ok(wildcard)
    }

    /// Ends the protectors of one call.
    pub fn release(&mut self, protected: &[Location]) {
        for (index, allocation) in self.allocations.iter_mut().enumerate() {
            let own = protected.iter().filter(|at| at.allocation == index);
            let tag = |at: &Location| match at.via {
                Pointer::Tagged(tag) => Some(tag),
                Pointer::Wildcard => None,
            };
            let tags: Vec<_> = own.filter_map(tag).collect();
            if !allocation.tree.is_freed() {
                allocation.tree.release(&tags);
            }
        }
    }

    pub fn free(&mut self, at: Location, storage: Storage, words: usize) -> Result<(), Stop> {
        if at.exposed_nodes.is_some() {
            self.range(at, 1)?;
        }
        let allocation = &mut self.allocations[at.allocation];
        let is_own = match (allocation.storage, storage) {
            (Storage::Malloc, Storage::Malloc) | (Storage::Stack, Storage::Stack) => true,
            (Storage::Global | Storage::Box, Storage::Global | Storage::Box) => {
                words == allocation.words.len()
            }
            _ => false,
        };
        if at.offset != 0 || !is_own {
            return Err(Stop::Violation(Violation::WrongFree));
        } else if allocation.tree.is_freed() {
            return Err(Stop::Violation(Violation::DoubleFree));
        }
        allocation.tree.free(at.via).map_err(|ub| self.stop(at, ub))
    }

    fn access(&mut self, at: Location, access: Access, words: usize) -> Result<Range<usize>, Stop> {
        let range = self.range(at, words)?;
        let result = self.allocations[at.allocation].tree.access(at.via, access, range.clone());
        result.map_err(|ub| self.stop(at, ub))?;
        Ok(range)
    }

    fn range(&self, at: Location, words: usize) -> Result<Range<usize>, Stop> {
        let allocation = &self.allocations[at.allocation];
        if words == 0 {
            return Ok(0..0);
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
        Stop::Violation(match (ub, self.allocations[at.allocation].storage) {
            (Ub::Dangling, Storage::Stack) => Violation::UseAfterScope,
            (Ub::Dangling, _) => Violation::UseAfterFree,
            _ => Violation::Model(ub),
        })
    }
}

impl Location {
    pub fn moved(self, by: isize) -> Self {
        Self { offset: self.offset + by, ..self }
    }
}
