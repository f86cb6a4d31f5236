//! Moves an allocation from the last-write form to a [`Table`], and gives up when that gets dear.

use std::ops::{ControlFlow, Range};

use bsan_report::limits::{Limit, note_limit};
use bsan_report::violation::{Action, Place, Problem};

use super::describe::describe;
use super::exposure::{exposure, loosen};
use super::protectors::check_lock_free;
use crate::store::permission::{Access, Level, Permission};
use crate::store::table::{Refusal, Table};
use crate::store::{Flag, Id, Mark, Nursery, State, Tree, Verdict, fault};

/// The most permissions in a table, which bounds the cost of one operation.
const MAX_AREA: usize = 8192;
const MAX_ROWS: usize = 512;
/// The permissions that may ever be visited for one allocation, and by one thread.
const ALLOCATION_BUDGET: usize = 200_000;
const THREAD_BUDGET: usize = 5_000_000;
/// The cost of an operation on the smallest table, in visits.
const OVERHEAD: usize = 16;

pub fn table<'a>(tree: &Tree) -> Option<&'a mut Table> {
    exposure(tree)?.table.as_deref_mut()
}

/// Switches to a table. If that would be too large, wildcards go unchecked instead.
#[cold]
pub fn begin(tree: &Tree, nursery: &mut Nursery) {
    let mut nodes: Vec<Id> = tree.nodes().take(MAX_ROWS).collect();
    nodes.reverse();
    let is_affordable = nodes.len() < MAX_ROWS && nursery.table_visits < THREAD_BUDGET;
    let Some(table) = is_affordable.then(|| tabulate(tree, &nodes)).flatten() else {
        return loosen(tree);
    };
    let history = tree.history(nursery);
    history.forget_writes();
    history.exposure().table = Some(Box::new(table));
    tree.state().insert(State::EXPLICIT);
}

/// Applies the rules of the last-write form to every node, oldest first.
fn tabulate(tree: &Tree, nodes: &[Id]) -> Option<Table> {
    let mut table = Table::new(tree.root, tree.size());
    let fits = |table: &Table| {
        (table.area() <= MAX_AREA && table.visits <= ALLOCATION_BUDGET).then_some(())
    };
    for &node in nodes {
        table.add(node);
        fits(&table)?;
    }
    _ = tree.existing_history()?.visit_newer(0..tree.size(), 0, |last, bytes| {
        for &node in nodes {
            let (is_unique, is_written) = (node.covers(last.tip), node.covers(last.writer));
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
        for (range, by) in rare.disabled.marked_ranges() {
            let live = [Level::ReservedIm, Level::Reserved, Level::Unique, Level::Frozen];
            table.edit(node, range, |at| lower(&live, Level::Disabled, by, at));
            fits(&table)?;
        }
        if node.is(Flag::PROTECTED) {
            for (range, by) in rare.conflicted.marked_ranges() {
                table.edit(node, range, |at| lower(&[Level::Reserved], Level::Conflicted, by, at));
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
pub fn current_table<'a>(tree: &Tree, nursery: &mut Nursery) -> Option<&'a mut Table> {
    let table = table(tree)?;
    let newest = table.drop_collected();
    let born: Vec<Id> = tree.nodes().take_while(|node| *node != newest).collect();
    born.into_iter().rev().for_each(|node| table.add(node));
    let visits = std::mem::take(&mut table.visits) + OVERHEAD;
    let is_small = table.area() <= MAX_AREA;
    let spent = &mut exposure(tree)?.visits;
    *spent += visits;
    nursery.table_visits += visits;
    nursery.credit -= visits as isize;
    if !is_small || *spent > ALLOCATION_BUDGET || nursery.table_visits > THREAD_BUDGET {
        note_limit(Limit::ExposedPointers);
        loosen(tree);
    }
    self::table(tree)
}

/// `via` is none for a wildcard. Returns whether repeating the access would change nothing.
#[inline(never)]
pub fn access(
    tree: &Tree,
    nursery: &mut Nursery,
    via: Option<Id>,
    bytes: Range<usize>,
    access: Access,
) -> Verdict<bool> {
    let Some(table) = current_table(tree, nursery) else { return Ok(false) };
    table.access(via, bytes.clone(), access).or_else(|refusal| refused(tree, refusal, access))?;
    note_change(tree, access.is_write);
    if access.is_write {
        check_lock_free(tree, &bytes)?;
    }
    Ok(via.is_some_and(|via| table.is_in_main_tree(via)))
}

fn note_change(tree: &Tree, is_write: bool) {
    // The collector asks the clock whether two nodes have seen the same writes.
    tree.root.epoch.set(tree.root.epoch.get() + u64::from(is_write));
}

#[inline(never)]
pub fn release(tree: &Tree, nursery: &mut Nursery, ended: Id, mark: Mark) {
    if let Some(table) = current_table(tree, nursery) {
        table.release(ended, mark);
        note_change(tree, true);
    }
}

#[inline(never)]
pub fn check_free(tree: &Tree, nursery: &mut Nursery, via: Option<Id>) -> Verdict {
    // A reallocation may yet fail, so the write is made on a copy.
    let Some(mut table) = current_table(tree, nursery).cloned() else { return Ok(()) };
    let access = Access { is_write: true, mark: Mark::new(Action::Write, Place::default()) };
    table.access(via, 0..tree.size(), access).or_else(|refusal| refused(tree, refusal, access))?;
    check_lock_free(tree, &(0..tree.size()))?;
    table
        .strong_protector()
        .map_or(Ok(()), |node| fault(Problem::FreeProtected { protector: describe(tree, node) }))
}

#[cold]
fn refused(tree: &Tree, refusal: Refusal, access: Access) -> Verdict {
    fault(match refusal {
        Refusal::Local(node, permission) => lacking(tree, node, permission),
        Refusal::Foreign(node, permission) => Problem::Protected {
            protector: describe(tree, node),
            written: (!access.is_write).then(|| permission.written.event()),
        },
        Refusal::NoCandidate(newest) => Problem::NotExposed {
            cause: newest.map(|(node, permission)| Box::new(lacking(tree, node, permission))),
        },
    })
}

fn lacking(tree: &Tree, node: Id, permission: Permission) -> Problem {
    let (culprit, by) = (describe(tree, node), permission.lowered.event());
    match permission.level {
        Level::Conflicted => Problem::WriteAfterConflict { culprit, by },
        Level::Frozen if node.is(Flag::UNIQUE) => {
            Problem::WriteAfterFreeze { culprit, written: permission.written.event(), by }
        }
        Level::Frozen => Problem::WriteThroughShared { culprit },
        _ => Problem::Invalidated { culprit, by },
    }
}
