//! Copies part of a borrow tree, with each reference's permission at one byte, for drawing.

use std::ops::Range;

use super::history::State;
use super::permission::Level;
use super::{Tree, covers, is_plain_in, path, state};
use crate::node::{Id, Valid, flag};
use bsan_report::details::{BorrowTree, Branch, Permit, Role};
use bsan_report::violation::{Action, Problem, Reference};

/// Only this many of an allocation's newest references are searched or shown.
const MAX_NODES: usize = 4096;

impl Tree {
    /// The references that bear on a fault at these bytes. None unless it is one of aliasing.
    #[cold]
    pub(super) fn snapshot_of_fault(
        &self,
        via: Option<Id>,
        problem: &Problem,
        bytes: Range<usize>,
    ) -> Option<BorrowTree> {
        let (blamed, lacking, read) = match problem {
            Problem::NotExposed { cause } => {
                return self.snapshot_of_fault(None, cause.as_deref()?, bytes);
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
        let culprit = self.find(via.filter(|_| !is_held), blamed, is_held)?;
        let shows_fault = |offset: &usize| match (lacking, self.permit(culprit, *offset)) {
            (Some(lacking), permit) => permit == lacking,
            (None, permit) => permit != Permit::Cell && culprit.range().contains(offset),
        };
        let offset = self.edges(culprit, &bytes).into_iter().find(shows_fault);
        let offset = offset.unwrap_or(bytes.start);

        let reader = read.filter(|by| by.action == Action::Retag).and_then(|by| {
            let is_reader = |&node: &Id| node.made.get() == by.place && !covers(culprit, node);
            self.nodes().take(MAX_NODES).find(is_reader)
        });
        let roles = [(Role::Pointer, via), (Role::Culprit, Some(culprit)), (Role::Reader, reader)];
        Some(self.snapshot(offset, &roles, Vec::new()))
    }

    /// All the references that there are, at the byte that a pointer points to.
    #[cold]
    pub fn snapshot_of_all(&self, via: Option<Id>, address: usize) -> BorrowTree {
        let offset = address.saturating_sub(self.start()).min(self.size().saturating_sub(1));
        let nodes = self.nodes().take(MAX_NODES).collect();
        let mut snapshot = self.snapshot(offset, &[(Role::Pointer, via)], nodes);
        snapshot.omitted = (self.nodes().count() + 1).saturating_sub(snapshot.branches.len());
        snapshot
    }

    fn snapshot(&self, offset: usize, roles: &[(Role, Option<Id>)], more: Vec<Id>) -> BorrowTree {
        let writer = [(Role::LastWriter, self.last_write(offset).map(|last| last.writer))];
        let roles = || roles.iter().chain(&writer);
        let mut by_age = std::collections::BTreeMap::from([(0, self.root)]);
        for wanted in roles().filter_map(|(_, node)| *node).chain(more) {
            for node in path(wanted) {
                if by_age.insert(node.serial.get(), node).is_some() {
                    break;
                }
            }
        }
        let nodes: Vec<Id> = by_age.into_values().collect();
        let index_of = |node: Id| nodes.partition_point(|it| it.serial.get() < node.serial.get());
        let branch = |&node: &Id| Branch {
            reference: self.describe(node),
            parent: if node == self.root { 0 } else { index_of(node.parent.get()) },
            permit: self.permit(node, offset),
            is_protected: self.is_protected(node),
            roles: roles().filter(|(_, it)| *it == Some(node)).map(|(role, _)| *role).collect(),
            number: crate::watch::number(self, node),
        };
        BorrowTree { offset, branches: nodes.iter().map(branch).collect(), omitted: 0 }
    }

    /// The node that a report's reference describes: above `via`, or else the newest.
    fn find(&self, via: Option<Id>, wanted: &Reference, is_held: bool) -> Option<Id> {
        let mut nodes = via.into_iter().flat_map(path).chain(self.nodes().take(MAX_NODES));
        nodes.find(|&node| self.describe(node) == *wanted && (!is_held || self.is_protected(node)))
    }

    /// The offsets among `bytes` at which a node's permission may change, in order.
    fn edges(&self, node: Id, bytes: &Range<usize>) -> Vec<usize> {
        let mut edges = vec![bytes.start, node.range().start];
        if node.is(flag::CELLS) {
            let plain = node.reference().cells.get().plain_parts(node.range(), bytes.clone());
            edges.extend(plain.take(1).map(|part| part.start));
        }
        if let Some(rare) = node.exceptions() {
            edges.extend(rare.struck.ranges().chain(rare.conflicted.ranges()).map(|it| it.start));
        }
        if let Some(history) = self.existing_history() {
            _ = history.update(bytes.clone(), Valid::default(), |_, these| {
                edges.extend(these.ranges().map(|range| range.start));
                Ok(None)
            });
            let table = self.table().into_iter();
            edges.extend(table.flat_map(|table| table.levels(node)).map(|(start, _)| start));
        }
        edges.retain(|edge| bytes.contains(edge));
        edges.sort_unstable();
        edges
    }

    fn last_write(&self, offset: usize) -> Option<State> {
        let mut found = None;
        _ = self.existing_history()?.update(offset..offset + 1, Valid::default(), |last, _| {
            found = Some(*last);
            Ok(None)
        });
        found
    }

    /// Applies the rules in the introduction to [`super`].
    fn permit(&self, node: Id, offset: usize) -> Permit {
        if node == self.root {
            let is_read_only = self.state().has(state::READ_ONLY);
            return if is_read_only { Permit::ReadOnly } else { Permit::Writable };
        }
        if let Some(table) = self.table() {
            let run = table.levels(node).take_while(|(start, _)| *start <= offset).last();
            return match run.map_or(Level::Reserved, |(_, level)| level) {
                Level::Cell => Permit::Cell,
                Level::Conflicted if node.is(flag::PROTECTED) => Permit::ReadOnly,
                Level::ReservedIm | Level::Reserved | Level::Conflicted => Permit::Writable,
                Level::Unique => Permit::Written,
                Level::Frozen => Permit::ReadOnly,
                Level::Disabled => Permit::Invalid,
            };
        }
        let byte = offset..offset + 1;
        let (is_unique, is_plain) = (node.is(flag::UNIQUE), is_plain_in(node, byte.clone()));
        let is_struck = node.exceptions().is_some_and(|rare| rare.struck.find(&byte).is_some());
        let is_conflicted = node.is(flag::PROTECTED)
            && node.exceptions().is_some_and(|rare| rare.conflicted.find(&byte).is_some());
        match self.last_write(offset) {
            _ if !is_unique && !is_plain => Permit::Cell,
            _ if is_struck => Permit::Invalid,
            Some(last) if is_unique && covers(node, last.tip) => Permit::Written,
            Some(last) if covers(node, last.writer) => Permit::ReadOnly,
            Some(last) if is_plain && node.epoch.get() < last.time => Permit::Invalid,
            _ if is_unique && !is_conflicted => Permit::Writable,
            _ => Permit::ReadOnly,
        }
    }

    /// Makes every access to the allocation reach the runtime, and the history complete.
    pub fn flush(&self, local: &mut crate::local::Local) {
        if !self.state().has(state::DEAD) {
            self.settle(local);
            self.clear_caches();
        }
    }
}
