//! The exposed nodes of one allocation, and what a wildcard may do there.
//!
//! While just one node is exposed a wildcard can only stand for it, and the last-write form will do.
//! A reference made from the wildcard is then that node's child, marked as detached for later. With
//! more, a wildcard needs the permissions spelled out.

use std::ops::Range;

use super::history::Mark;
use super::permission::Access;
use super::table::Table;
use super::{NewReference, Tree, Verdict, fault, state};
use crate::local::Local;
use crate::node::{Id, flag};
use bsan_report::limits::{Limit, note_limit};
use bsan_report::violation::{Action, Problem};

/// Exposed nodes are never collected, so past this many the allocation's wildcards go unchecked.
const MAX_EXPOSED: usize = 64;
/// A new exposure looks this far back for references that were made from wildcards.
const DETACHED_SEARCH: usize = 128;

/// With any of these, some pointer that is not known may have been exposed.
pub const UNCHECKED_WILDCARDS: u16 = state::LOOSE | state::ESCAPED | state::SILENT;

#[derive(Default)]
pub struct Exposure {
    /// The exposed nodes other than the root, and the newest of them.
    count: usize,
    newest: Id,
    pub(super) table: Option<Box<Table>>,
    /// What the table has cost so far.
    pub(super) visits: usize,
}

/// What a wildcard stands for.
enum Meaning {
    Unchecked,
    Node(Id),
    Several,
}

impl Tree {
    pub(super) fn exposure<'a>(&self) -> Option<&'a mut Exposure> {
        self.existing_history()?.existing_exposure()
    }

    fn exposed_count(&self) -> usize {
        usize::from(self.root.is(flag::EXPOSED))
            + self.exposure().map_or(0, |exposure| exposure.count)
    }

    pub fn sole_exposed(&self) -> Option<Id> {
        let newest = self.exposure().and_then(|exposure| exposure.newest.some());
        (self.exposed_count() == 1).then(|| newest.unwrap_or(self.root))
    }

    /// Whether a cast of this node's exposed address could stand for another pointer.
    pub fn has_rivals(&self, node: Id) -> bool {
        self.state().has(state::EXPOSED)
            && (self.state().has(UNCHECKED_WILDCARDS | state::DEAD)
                || (node.is(flag::EXPOSED) && self.exposed_count() > 1))
    }

    pub fn expose(&self, local: &mut Local, node: Id) {
        if node.is(flag::EXPOSED) || self.state().has(UNCHECKED_WILDCARDS | state::DEAD) {
            return;
        }
        if self.exposed_count() == MAX_EXPOSED {
            note_limit(Limit::ExposedPointers);
            return self.loosen();
        }
        node.flags.insert(flag::EXPOSED);
        self.end_spell();
        if node != self.root {
            let exposure = self.history().exposure();
            (exposure.count, exposure.newest) = (exposure.count + 1, node);
        }
        let has_detached =
            || self.nodes().take(DETACHED_SEARCH).any(|node| node.is(flag::DETACHED));
        if self.exposed_count() == 2 {
            // A node that was made from a wildcard is no longer as good as a new one.
            self.clear_caches();
            if has_detached() {
                self.spell_out(local);
            }
        }
    }

    /// Stops checking wildcards into the allocation, for good.
    #[cold]
    pub fn loosen(&self) {
        if !self.state().has(state::LOOSE | state::DEAD) {
            self.state().insert(state::LOOSE);
            self.drop_table();
            self.nodes().for_each(|node| node.flags.remove(flag::EXPOSED));
        }
    }

    fn wildcard_meaning(&self, local: &mut Local) -> Verdict<Meaning> {
        if self.state().has(UNCHECKED_WILDCARDS) {
            return Ok(Meaning::Unchecked);
        }
        if let Some(node) = self.sole_exposed() {
            return Ok(Meaning::Node(node));
        }
        match self.exposed_count() {
            0 => return fault(Problem::NotExposed { cause: None }),
            _ if self.state().has(state::SPELLED_OUT) => {}
            _ => self.spell_out(local),
        }
        Ok(if self.state().has(state::SPELLED_OUT) { Meaning::Several } else { Meaning::Unchecked })
    }

    /// The bytes are in bounds, and there is at least one.
    pub fn access_wildcard(
        &self,
        local: &mut Local,
        bytes: Range<usize>,
        is_write: bool,
        mark: Mark,
    ) -> Verdict {
        let address = self.start() + bytes.start;
        match self.wildcard_meaning(local)? {
            Meaning::Unchecked => Ok(()),
            Meaning::Node(via)
                if if is_write { &via.writes } else { &via.reads }.holds(address, bytes.len()) =>
            {
                Ok(())
            }
            Meaning::Node(via) if is_write => {
                self.write(local, via, bytes, mark).map_err(as_wildcard)
            }
            Meaning::Node(via) => self.read(local, via, bytes, mark).map_err(as_wildcard),
            Meaning::Several => {
                self.access_spelled_out(local, None, bytes, Access { is_write, mark })
            }
        }
    }

    /// Returns the parent and the reference's node, which are the same if no node was needed. None if
    /// the reference stays a wildcard.
    pub fn retag_wildcard(
        &self,
        local: &mut Local,
        new: NewReference,
    ) -> Verdict<Option<(Id, Id)>> {
        let (parent, node) = match self.wildcard_meaning(local)? {
            Meaning::Unchecked => return Ok(None),
            Meaning::Node(parent) => (parent, self.retag(local, parent, new).map_err(as_wildcard)?),
            Meaning::Several => {
                let bytes = self.locate(new.address, new.size)?;
                let access = Access { is_write: false, mark: Mark::new(Action::Retag, new.place) };
                if !new.is_shared_with_cells() {
                    self.access_spelled_out(local, None, bytes.clone(), access)?;
                } else {
                    for part in new.cells.plain_parts(bytes.clone(), bytes.clone()) {
                        self.access_spelled_out(local, None, part, access)?;
                    }
                }
                if self.current_table(local).is_none() {
                    return Ok(None);
                }
                // The new node must not take over what the root has cached.
                self.clear_caches();
                (self.root, self.add_child(local, self.root, bytes, new.flags(), new))
            }
        };
        if node != parent {
            node.flags.insert(flag::DETACHED);
            self.settle(local);
        }
        Ok(Some((parent, node)))
    }

    pub fn check_free_wildcard(&self, local: &mut Local) -> Verdict {
        match self.wildcard_meaning(local)? {
            Meaning::Unchecked => Ok(()),
            Meaning::Node(via) => self.check_free(local, via).map_err(as_wildcard),
            Meaning::Several => self.check_free_spelled_out(local, None),
        }
    }
}

/// If the one exposed node lacks the permission, no exposed node has it.
fn as_wildcard(problem: Box<Problem>) -> Box<Problem> {
    match *problem {
        Problem::Invalidated { .. }
        | Problem::WriteThroughShared { .. }
        | Problem::WriteAfterFreeze { .. }
        | Problem::WriteAfterConflict { .. } => {
            Box::new(Problem::NotExposed { cause: Some(problem) })
        }
        _ => problem,
    }
}
