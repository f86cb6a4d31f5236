//! Moves an allocation from the last-write form to a [`Table`], and gives up when that gets dear.

use std::ops::{ControlFlow, Range};

use super::history::Mark;
use super::permission::{Access, Level, Permission};
use super::table::{Refusal, Table};
use super::{Tree, Verdict, covers, fault, state};
use crate::local::Local;
use crate::node::{Id, flag};
use bsan_report::limits::{Limit, note_limit};
use bsan_report::violation::{Action, Place, Problem};

/// The most permissions in a table, which bounds the cost of one operation.
const MAX_AREA: usize = 8192;
const MAX_ROWS: usize = 512;
/// The permissions that may ever be visited for one allocation, and by one thread.
const ALLOCATION_BUDGET: usize = 200_000;
const THREAD_BUDGET: usize = 5_000_000;
/// The cost of an operation on the smallest table, in visits.
const OVERHEAD: usize = 16;

impl Tree {
    pub(super) fn table<'a>(&self) -> Option<&'a mut Table> {
        self.exposure()?.table.as_deref_mut()
    }

    /// Switches to a table. If that would be too large, wildcards go unchecked instead.
    #[cold]
    pub(super) fn spell_out(&self, local: &mut Local) {
        self.settle(local);
        let mut nodes: Vec<Id> = self.nodes().take(MAX_ROWS).collect();
        nodes.reverse();
        let is_affordable = nodes.len() < MAX_ROWS && local.table_visits < THREAD_BUDGET;
        let Some(table) = is_affordable.then(|| self.tabulate(&nodes)).flatten() else {
            return self.loosen();
        };
        self.clear_caches();
        let history = self.history();
        history.forget_writes();
        history.exposure().table = Some(Box::new(table));
        self.state().insert(state::SPELLED_OUT);
    }

    /// Applies the rules of the last-write form to every node, oldest first.
    fn tabulate(&self, nodes: &[Id]) -> Option<Table> {
        let mut table = Table::new(self.root, self.size());
        let fits = |table: &Table| {
            (table.area() <= MAX_AREA && table.visits <= ALLOCATION_BUDGET).then_some(())
        };
        for &node in nodes {
            table.add(node);
            fits(&table)?;
        }
        _ = self.existing_history()?.visit_newer(0..self.size(), 0, |last, bytes| {
            for &node in nodes {
                let (is_unique, is_written) = (covers(node, last.tip), covers(node, last.writer));
                let change = |permission: &mut Permission| match permission.level {
                    Level::Cell => {}
                    // A shared reference may have taken over the writes of its dead parent.
                    Level::Frozen if is_written => {}
                    _ if is_written => {
                        (permission.level, permission.written) = (Level::Unique, last.written);
                        if !is_unique {
                            permission.lower(Level::Frozen, last.frozen);
                        }
                    }
                    Level::ReservedIm => {}
                    _ if node.epoch.get() < last.time => {
                        permission.lower(Level::Disabled, last.written)
                    }
                    _ => {}
                };
                bytes.ranges().for_each(|range| table.edit(node, range, change));
            }
            fits(&table).map_or(ControlFlow::Break(()), ControlFlow::Continue)
        });
        for (node, rare) in nodes.iter().filter_map(|node| Some((*node, node.exceptions()?))) {
            let lower = |from: &[Level], to, by, permission: &mut Permission| {
                if from.contains(&permission.level) {
                    permission.lower(to, by);
                }
            };
            for (range, by) in rare.struck.marked_ranges() {
                let live = [Level::ReservedIm, Level::Reserved, Level::Unique, Level::Frozen];
                table.edit(node, range, |at| lower(&live, Level::Disabled, by, at));
                fits(&table)?;
            }
            if node.is(flag::PROTECTED) {
                for (range, by) in rare.conflicted.marked_ranges() {
                    table.edit(node, range, |at| {
                        lower(&[Level::Reserved], Level::Conflicted, by, at)
                    });
                }
                rare.accessed
                    .ranges()
                    .for_each(|range| table.edit(node, range, |at| at.accessed = true));
            }
        }
        fits(&table).map(|()| table)
    }

    /// Brings the table's rows up to date with the nodes. None if there is no table any more.
    #[inline(never)]
    pub(super) fn current_table<'a>(&self, local: &mut Local) -> Option<&'a mut Table> {
        let table = self.table()?;
        let newest = table.drop_collected();
        let born: Vec<Id> = self.nodes().take_while(|node| *node != newest).collect();
        born.into_iter().rev().for_each(|node| table.add(node));
        let visits = std::mem::take(&mut table.visits) + OVERHEAD;
        let is_small = table.area() <= MAX_AREA;
        let spent = &mut self.exposure()?.visits;
        *spent += visits;
        local.table_visits += visits;
        local.credit -= visits as isize;
        if !is_small || *spent > ALLOCATION_BUDGET || local.table_visits > THREAD_BUDGET {
            note_limit(Limit::ExposedPointers);
            self.loosen();
        }
        self.table()
    }

    /// Goes back to the last-write form, as if nothing had been written. That form would take a
    /// detached node for a stranger to its true parent, so with any of those it is not used.
    pub(super) fn drop_table(&self) {
        let table = self.exposure().and_then(|exposure| exposure.table.take());
        self.state().remove(state::SPELLED_OUT);
        if table.is_some_and(|table| table.has_detached()) {
            self.state().insert(state::SILENT);
        }
    }

    /// `via` is none for a wildcard.
    #[inline(never)]
    pub(super) fn access_spelled_out(
        &self,
        local: &mut Local,
        via: Option<Id>,
        bytes: Range<usize>,
        access: Access,
    ) -> Verdict {
        let Some(table) = self.current_table(local) else { return Ok(()) };
        table
            .access(via, bytes.clone(), access)
            .or_else(|refusal| self.refused(refusal, access))?;
        self.note_change(access.is_write);
        if access.is_write {
            self.check_loans(&bytes)?;
        }
        match via.filter(|via| table.is_in_main_tree(*via)) {
            Some(via) if access.is_write => self.cache_write(via, &bytes),
            Some(via) => self.cache_read(via, &bytes),
            None => {}
        }
        Ok(())
    }

    fn note_change(&self, is_write: bool) {
        self.clear_caches();
        // The collector asks the clock whether two nodes have seen the same writes.
        self.root.epoch.set(self.root.epoch.get() + u64::from(is_write));
    }

    #[inline(never)]
    pub(super) fn release_spelled_out(&self, local: &mut Local, ended: Id, mark: Mark) {
        if let Some(table) = self.current_table(local) {
            table.release(ended, mark);
            self.note_change(true);
        }
    }

    #[inline(never)]
    pub(super) fn check_free_spelled_out(&self, local: &mut Local, via: Option<Id>) -> Verdict {
        // A reallocation may yet fail, so the write is made on a copy.
        let Some(mut table) = self.current_table(local).cloned() else { return Ok(()) };
        let access = Access { is_write: true, mark: Mark::new(Action::Write, Place::default()) };
        table
            .access(via, 0..self.size(), access)
            .or_else(|refusal| self.refused(refusal, access))?;
        self.check_loans(&(0..self.size()))?;
        table
            .strong_protector()
            .map_or(Ok(()), |node| fault(Problem::FreeProtected { protector: self.describe(node) }))
    }

    #[cold]
    fn refused(&self, refusal: Refusal, access: Access) -> Verdict {
        fault(match refusal {
            Refusal::Local(node, permission) => self.lacking(node, permission),
            Refusal::Foreign(node, permission) => Problem::Protected {
                protector: self.describe(node),
                written: (!access.is_write).then(|| permission.written.event()),
            },
            Refusal::NoCandidate(newest) => Problem::NotExposed {
                cause: newest.map(|(node, permission)| Box::new(self.lacking(node, permission))),
            },
        })
    }

    fn lacking(&self, node: Id, permission: Permission) -> Problem {
        let (culprit, by) = (self.describe(node), permission.lowered.event());
        match permission.level {
            Level::Conflicted => Problem::WriteAfterConflict { culprit, by },
            Level::Frozen if node.is(flag::UNIQUE) => {
                Problem::WriteAfterFreeze { culprit, written: permission.written.event(), by }
            }
            Level::Frozen => Problem::WriteThroughShared { culprit },
            _ => Problem::Invalidated { culprit, by },
        }
    }
}
