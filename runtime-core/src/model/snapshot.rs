//! Copies part of a borrow tree, with each reference's permission at one byte, for drawing.

use std::ops::Range;

use bsan_report::details::{BorrowTree, Branch, Permit, Role};
use bsan_report::violation::{Action, Problem, Reference};

use super::describe::describe;
use super::explicit::table;
use super::plain::is_plain_in;
use crate::store::history::LastWrite;
use crate::store::permission::Level;
use crate::store::{Flag, History, Id, State, Tree};

/// Gives the number that a trace has for a node.
pub type Numbering<'a> = &'a dyn Fn(Id) -> Option<u64>;

/// Only this many of an allocation's newest references are searched or shown.
const MAX_NODES: usize = 4096;

/// The references that bear on a fault at these bytes. None unless it is one of aliasing.
#[cold]
pub fn of_fault(
    tree: &Tree,
    via: Option<Id>,
    problem: &Problem,
    bytes: Range<usize>,
    number: Numbering,
) -> Option<BorrowTree> {
    let (blamed, lacking, read) = match problem {
        Problem::NotExposed { cause } => {
            return of_fault(tree, None, cause.as_deref()?, bytes, number);
        }
        Problem::Invalidated { culprit, .. } => (culprit, Some(Permit::Invalid), None),
        Problem::WriteThroughShared { culprit } => (culprit, Some(Permit::ReadOnly), None),
        Problem::WriteAfterFreeze { culprit, by, .. }
        | Problem::WriteAfterConflict { culprit, by } => {
            (culprit, Some(Permit::ReadOnly), Some(by))
        }
        Problem::Protected { protector, written } => {
            (protector, written.map(|_| Permit::Written), None)
        }
        Problem::FreeProtected { protector } => (protector, None, None),
        _ => return None,
    };
    let is_held = matches!(problem, Problem::Protected { .. } | Problem::FreeProtected { .. });
    let culprit = find(tree, via.filter(|_| !is_held), blamed, is_held)?;
    let shows_fault = |offset: &usize| match (lacking, permit(tree, culprit, *offset)) {
        (Some(lacking), permit) => permit == lacking,
        (None, permit) => permit != Permit::Cell && culprit.range().contains(offset),
    };
    let offset = edges(tree, culprit, &bytes).into_iter().find(shows_fault);
    let offset = offset.unwrap_or(bytes.start);

    let reader = read.filter(|by| by.action == Action::Retag).and_then(|by| {
        let is_reader = |&node: &Id| node.made.get() == by.place && !culprit.covers(node);
        tree.nodes().take(MAX_NODES).find(is_reader)
    });
    let roles = [(Role::Pointer, via), (Role::Culprit, Some(culprit)), (Role::Reader, reader)];
    Some(take(tree, offset, &roles, Vec::new(), number))
}

/// All the references that there are, at the byte that a pointer points to.
#[cold]
pub fn of_all(tree: &Tree, via: Option<Id>, address: usize, number: Numbering) -> BorrowTree {
    let offset = address.saturating_sub(tree.start()).min(tree.size().saturating_sub(1));
    let nodes = tree.nodes().take(MAX_NODES).collect();
    let mut snapshot = take(tree, offset, &[(Role::Pointer, via)], nodes, number);
    snapshot.omitted = (tree.nodes().count() + 1).saturating_sub(snapshot.branches.len());
    snapshot
}

fn take(
    tree: &Tree,
    offset: usize,
    roles: &[(Role, Option<Id>)],
    more: Vec<Id>,
    number: Numbering,
) -> BorrowTree {
    let writer = [(Role::LastWriter, last_write(tree, offset).map(|last| last.writer))];
    let roles = || roles.iter().chain(&writer);
    let mut by_age = std::collections::BTreeMap::from([(0, tree.root)]);
    for wanted in roles().filter_map(|(_, node)| *node).chain(more) {
        for node in wanted.path() {
            if by_age.insert(node.serial.get(), node).is_some() {
                break;
            }
        }
    }
    let nodes: Vec<Id> = by_age.into_values().collect();
    let index_of = |node: Id| nodes.partition_point(|it| it.serial.get() < node.serial.get());
    let branch = |&node: &Id| Branch {
        reference: describe(tree, node),
        parent: if node == tree.root { 0 } else { index_of(node.parent.get()) },
        permit: permit(tree, node, offset),
        is_protected: is_protected(tree, node),
        roles: roles().filter(|(_, it)| *it == Some(node)).map(|(role, _)| *role).collect(),
        number: number(node),
    };
    BorrowTree { offset, branches: nodes.iter().map(branch).collect(), omitted: 0 }
}

/// The node that a report's reference describes: above `via`, or else the newest.
fn find(tree: &Tree, via: Option<Id>, wanted: &Reference, is_held: bool) -> Option<Id> {
    let mut nodes = via.into_iter().flat_map(Id::path).chain(tree.nodes().take(MAX_NODES));
    nodes.find(|&node| describe(tree, node) == *wanted && (!is_held || is_protected(tree, node)))
}

/// The offsets among `bytes` at which a node's permission may change, in order.
fn edges(tree: &Tree, node: Id, bytes: &Range<usize>) -> Vec<usize> {
    let mut edges = vec![bytes.start, node.range().start];
    if node.is(Flag::CELLS) {
        let plain = node.cells().plain_parts(node.range(), bytes.clone());
        edges.extend(plain.take(1).map(|part| part.start));
    }
    if let Some(rare) = node.exceptions() {
        edges.extend(rare.disabled.ranges().chain(rare.conflicted.ranges()).map(|it| it.start));
    }
    if let Some(history) = tree.existing_history() {
        _ = history.update(bytes.clone(), |_, these| {
            edges.extend(these.ranges().map(|range| range.start));
            Ok(None)
        });
        let table = table(tree).into_iter();
        edges.extend(table.flat_map(|table| table.levels(node)).map(|(start, _)| start));
    }
    edges.retain(|edge| bytes.contains(edge));
    edges.sort_unstable();
    edges
}

pub fn last_write(tree: &Tree, offset: usize) -> Option<LastWrite> {
    let mut found = None;
    _ = tree.existing_history()?.update(offset..offset + 1, |last, _| {
        found = Some(*last);
        Ok(None)
    });
    found
}

/// Applies the rules in the introduction to [`super`].
pub fn permit(tree: &Tree, node: Id, offset: usize) -> Permit {
    if node == tree.root {
        let is_read_only = tree.has(State::READ_ONLY);
        return if is_read_only { Permit::ReadOnly } else { Permit::Writable };
    }
    if let Some(table) = table(tree) {
        let run = table.levels(node).take_while(|(start, _)| *start <= offset).last();
        return match run.map_or(Level::Reserved, |(_, level)| level) {
            Level::Cell => Permit::Cell,
            Level::Conflicted if node.is(Flag::PROTECTED) => Permit::ReadOnly,
            Level::ReservedIm | Level::Reserved | Level::Conflicted => Permit::Writable,
            Level::Unique => Permit::Written,
            Level::Frozen => Permit::ReadOnly,
            Level::Disabled => Permit::Invalid,
        };
    }
    let byte = offset..offset + 1;
    let (is_unique, is_plain) = (node.is(Flag::UNIQUE), is_plain_in(node, byte.clone()));
    let is_disabled = node.exceptions().is_some_and(|rare| rare.disabled.find(&byte).is_some());
    let is_conflicted = node.is(Flag::PROTECTED)
        && node.exceptions().is_some_and(|rare| rare.conflicted.find(&byte).is_some());
    match last_write(tree, offset) {
        _ if !is_unique && !is_plain => Permit::Cell,
        _ if is_disabled => Permit::Invalid,
        Some(last) if is_unique && node.covers(last.tip) => Permit::Written,
        Some(last) if node.covers(last.writer) => Permit::ReadOnly,
        Some(last) if is_plain && node.epoch.get() < last.time => Permit::Invalid,
        _ if is_unique && !is_conflicted => Permit::Writable,
        _ => Permit::ReadOnly,
    }
}

fn is_protected(tree: &Tree, node: Id) -> bool {
    let is_held = |history: &mut History| history.held_without_lock().any(|held| held == node);
    node.is(Flag::PROTECTED) || tree.existing_history().is_some_and(is_held)
}
