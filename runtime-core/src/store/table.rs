//! Explicit permissions: one for every node and every run of equal bytes.
//!
//! A wildcard may stand for several nodes at once, and a reference made from one has no known parent.
//! The last-write form can express neither. Here such a reference is the root of a *detached* tree,
//! and a node changes only as it would for every *candidate*: every exposed node whose own
//! permission allows the access.

use std::ops::Range;

use bsan_abi::{Provenance, RetagInfo};

use super::flags::Flag;
use super::mark::Mark;
use super::node::Id;
use super::permission::{Access, Level, Permission};

/// The origin of the tree that holds the allocation's root.
const MAIN: u64 = 0;
/// Bounds the cost of adding a reference to a large array of structs with cells.
const MAX_PLAIN_PARTS: usize = 64;

#[derive(Clone, Copy)]
struct Row {
    tag: Provenance,
    /// An earlier row of the same tree.
    parent: Option<usize>,
    /// Unlike a serial, it survives collections.
    birth: u64,
    /// The birth of its tree's root.
    origin: u64,
}

impl Row {
    fn node(&self) -> Id {
        Id::of(self.tag)
    }
}

/// It lasts until the next one starts.
#[derive(Clone)]
struct Run {
    start: usize,
    /// By row.
    permissions: Vec<Permission>,
}

pub enum Refusal {
    /// The node's own permission forbids the access.
    Local(Id, Permission),
    /// The node's protector does.
    Foreign(Id, Permission),
    /// No exposed node allows it. The newest that might have is given.
    NoCandidate(Option<(Id, Permission)>),
}

#[derive(Clone)]
pub struct Table {
    size: usize,
    /// Oldest first, beginning with the allocation's root.
    rows: Vec<Row>,
    runs: Vec<Run>,
    births: u64,
    /// The permissions visited since this was last taken.
    pub visits: usize,
}

/// How an access relates to the rows, whatever the bytes.
struct Reach {
    /// The row that it goes through. None for a wildcard.
    via: Option<usize>,
    is_local: Vec<bool>,
    is_spared: Vec<bool>,
    /// A release is never blamed: what it cannot do is left undone.
    is_release: bool,
}

impl Table {
    pub fn new(root: Id, size: usize) -> Self {
        let rows = vec![Row { tag: root.tag(), parent: None, birth: MAIN, origin: MAIN }];
        let runs = vec![Run { start: 0, permissions: vec![Permission::new(Level::Unique)] }];
        Self { size, rows, runs, births: MAIN, visits: 0 }
    }

    pub fn area(&self) -> usize {
        self.rows.len() * self.runs.len()
    }

    pub fn has_detached(&self) -> bool {
        self.rows.iter().any(|row| row.origin != MAIN)
    }

    fn row_of(&self, node: Id) -> usize {
        self.rows.partition_point(|row| row.node().serial.get() < node.serial.get())
    }

    /// Drops the rows of collected nodes, and returns the newest node that is left.
    pub fn drop_collected(&mut self) -> Id {
        let is_current = |row: &Row| row.node().tag() == row.tag && row.node().is(Flag::USED);
        self.visits += self.rows.len();
        if !self.rows.iter().all(is_current) {
            self.visits += self.area();
            let kept: Vec<bool> = self.rows.iter().map(is_current).collect();
            let retain = || {
                let mut kept = kept.iter();
                move || kept.next() == Some(&true)
            };
            for run in &mut self.runs {
                let mut is_kept = retain();
                run.permissions.retain(|_| is_kept());
            }
            let mut is_kept = retain();
            self.rows.retain(|_| is_kept());
            for index in 1..self.rows.len() {
                let parent = self.row_of(self.rows[index].node().parent.get());
                let is_same_tree = self.rows[parent].origin == self.rows[index].origin;
                self.rows[index].parent = is_same_tree.then_some(parent);
            }
            self.merge();
        }
        self.rows[self.rows.len() - 1].node()
    }

    /// Gives the next newer node its initial permissions.
    pub fn add(&mut self, node: Id) {
        self.births += 1;
        let parent = (!node.is_detached()).then(|| self.row_of(node.parent.get()));
        let origin = parent.map_or(self.births, |parent| self.rows[parent].origin);
        self.rows.push(Row { tag: node.tag(), parent, birth: self.births, origin });
        let (plain, cell) = match node.is(Flag::UNIQUE) {
            true => (Level::Reserved, Level::ReservedIm),
            false => (Level::Frozen, Level::Cell),
        };
        let outside = Permission::new(if node.is(Flag::CELLS) { cell } else { plain });
        self.runs.iter_mut().for_each(|run| run.permissions.push(outside));
        self.visits += self.runs.len();
        let inside = Permission { accessed: node.is(Flag::PROTECTED), ..Permission::new(plain) };
        if node.is(Flag::CELLS) {
            let parts = node.cells().plain_parts(node.range(), node.range());
            // Bytes that stay cells are only the less likely to be reported.
            for part in parts.take(MAX_PLAIN_PARTS) {
                self.edit(node, part, |permission| *permission = inside);
            }
        } else if inside != outside {
            self.edit(node, node.range(), |permission| *permission = inside);
        }
    }

    /// One node's level in each run, with the run's start.
    pub fn levels(&self, node: Id) -> impl Iterator<Item = (usize, Level)> {
        let row = self.row_of(node);
        self.runs.iter().filter_map(move |run| Some((run.start, run.permissions.get(row)?.level)))
    }

    /// Changes one node's permissions.
    pub fn edit(&mut self, node: Id, bytes: Range<usize>, mut change: impl FnMut(&mut Permission)) {
        let (row, runs) = (self.row_of(node), self.split(bytes));
        self.visits += runs.len();
        for run in &mut self.runs[runs] {
            change(&mut run.permissions[row]);
        }
    }

    /// The runs that make up exactly these bytes.
    fn split(&mut self, bytes: Range<usize>) -> Range<usize> {
        let bytes = bytes.start..bytes.end.min(self.size);
        if bytes.is_empty() {
            return 0..0;
        }
        let [start, end] = [bytes.start, bytes.end].map(|at| {
            let index = self.runs.partition_point(|run| run.start < at);
            if at < self.size && self.runs.get(index).is_none_or(|run| run.start != at) {
                self.runs.insert(index, Run { start: at, ..self.runs[index - 1].clone() });
                self.visits += self.rows.len();
            }
            index
        });
        start..end
    }

    fn merge(&mut self) {
        self.visits += self.runs.len();
        self.runs.dedup_by(|later, earlier| later.permissions == earlier.permissions);
    }

    fn reach(&self, via: Option<usize>) -> Reach {
        let mut is_local = vec![false; self.rows.len()];
        std::iter::successors(via, |row| self.rows[*row].parent)
            .for_each(|row| is_local[row] = true);
        Reach { via, is_local, is_spared: vec![false; self.rows.len()], is_release: false }
    }

    /// Whether repeating an access through the node would change nothing.
    pub fn is_in_main_tree(&self, node: Id) -> bool {
        self.rows[self.row_of(node)].origin == MAIN
    }

    /// `via` is none for a wildcard.
    pub fn access(
        &mut self,
        via: Option<Id>,
        bytes: Range<usize>,
        access: Access,
    ) -> Result<(), Refusal> {
        let reach = self.reach(via.map(|via| self.row_of(via)));
        self.split(bytes).try_for_each(|run| self.access_run(run, &reach, access))?;
        self.merge();
        Ok(())
    }

    /// Repeats a protector's accesses for every node that cannot be its descendant.
    pub fn release(&mut self, ended: Id, mark: Mark) {
        let via = self.row_of(ended);
        let mut reach = Reach { is_release: true, ..self.reach(Some(via)) };
        let mut oldest_exposed = ended.is(Flag::EXPOSED).then_some(self.rows[via].birth);
        for (index, row) in self.rows.iter().enumerate().skip(via + 1) {
            if row.origin != self.rows[via].origin {
                reach.is_spared[index] = oldest_exposed.is_some_and(|oldest| oldest < row.origin);
            } else if row.parent.is_some_and(|parent| parent == via || reach.is_spared[parent]) {
                reach.is_spared[index] = true;
                oldest_exposed =
                    oldest_exposed.or(row.node().is(Flag::EXPOSED).then_some(row.birth));
            }
        }
        for run in 0..self.runs.len() {
            let Permission { level, accessed, .. } = self.runs[run].permissions[via];
            if accessed && level != Level::Cell {
                _ = self.access_run(run, &reach, Access { is_write: level == Level::Unique, mark });
            }
            self.runs[run].permissions[via].accessed = false;
        }
        self.merge();
    }

    /// A strong protector that holds any byte, which forbids freeing.
    pub fn strong_protector(&self) -> Option<Id> {
        let holds = |permission: Permission| permission.accessed && permission.level != Level::Cell;
        let mut nodes = self.rows.iter().map(Row::node).enumerate();
        let found = nodes.find(|(row, node)| {
            node.is(Flag::PROTECTED)
                && !node.was_made_as(RetagInfo::BOX)
                && self.runs.iter().any(|run| holds(run.permissions[*row]))
        });
        found.map(|(_, node)| node)
    }

    fn access_run(&mut self, run: usize, reach: &Reach, access: Access) -> Result<(), Refusal> {
        self.visits += self.rows.len();
        let (rows, permissions) = (&self.rows, &mut self.runs[run].permissions);
        let own_origin = reach.via.map(|via| rows[via].origin);
        // A tree's root was derived from something older than itself.
        let bound = own_origin.unwrap_or(u64::MAX);
        let is_candidate = |row: &Row, permission: &Permission| {
            row.node().is(Flag::EXPOSED)
                && permission.allows(access, row.node().is(Flag::PROTECTED))
        };
        let apply = |row: &Row, permission: &mut Permission, is_local| {
            let (node, is_protected) = (row.node(), row.node().is(Flag::PROTECTED));
            let refusal = match is_local {
                true => (!permission.apply_local(access, is_protected))
                    .then_some(Refusal::Local(node, *permission)),
                false => (!permission.apply_foreign(access, is_protected))
                    .then_some(Refusal::Foreign(node, *permission)),
            };
            refusal.filter(|_| !reach.is_release).map_or(Ok(()), Err)
        };

        // The pointer's own path is the first to be blamed.
        for index in (0..rows.len()).rev().filter(|index| reach.is_local[*index]) {
            apply(&rows[index], &mut permissions[index], true)?;
        }
        let main_tree =
            || rows.iter().zip(permissions.iter()).filter(|(row, _)| row.origin == MAIN);
        let mut main_candidates = main_tree().filter(|(row, at)| is_candidate(row, at)).count();
        if own_origin != Some(MAIN)
            && !main_tree().any(|(row, at)| row.birth < bound && is_candidate(row, at))
        {
            let newest =
                main_tree().rfind(|(row, _)| row.birth < bound && row.node().is(Flag::EXPOSED));
            return Err(Refusal::NoCandidate(newest.map(|(row, at)| (row.node(), *at))));
        }
        // Children come first, and count the candidates in their subtrees for their parents.
        let mut below = vec![0; rows.len()];
        for (index, row) in rows.iter().enumerate().rev() {
            let permission = &mut permissions[index];
            if reach.is_local[index] || reach.is_spared[index] {
                continue;
            }
            if own_origin == Some(row.origin) {
                apply(row, permission, false)?;
                continue;
            }
            let was_candidate = is_candidate(row, permission);
            let within = below[index] + usize::from(was_candidate);
            if row.birth > bound || within == 0 {
                apply(row, permission, false)?;
            } else if row.origin == MAIN && within == main_candidates {
                apply(row, permission, true)?;
            }
            let is_still_candidate = is_candidate(row, permission);
            main_candidates -=
                usize::from(row.origin == MAIN && was_candidate && !is_still_candidate);
            if let Some(parent) = row.parent {
                below[parent] += below[index] + usize::from(is_still_candidate);
            }
        }
        Ok(())
    }
}
