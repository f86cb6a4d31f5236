//! Frees the nodes that no pointer names, shortens paths and merges states.

use std::sync::atomic::Ordering::Relaxed;

use super::history::State;
use super::votes::{PLACED, answering_for, decide, nearest_kept, skip_removed};
use super::{Tree, state};
use crate::local::Local;
use crate::node::{Id, flag};
use bsan_report::violation::Storage;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Extent {
    /// The young nodes, which then become old.
    Young,
    /// The old nodes. The young ones all stay, since their thread has not looked for them.
    Old,
}

impl Tree {
    /// Puts the allocation in this thread's nursery. Young nodes of another thread become old.
    #[inline(never)]
    pub(super) fn join_nursery(&self, local: &mut Local) {
        for node in self.nodes().take_while(|node| node.is(flag::YOUNG)).chain([self.root]) {
            local.promoted += usize::from(node.is(flag::YOUNG));
            promote(node);
        }
        self.root.allocation().nursery.set(local.nursery);
        local.touched.push(self.root.word());
    }

    /// Frees the root too, if nothing needs it.
    #[inline(always)]
    pub fn sweep(self, local: &mut Local, extent: Extent) {
        let root = self.root;
        let is_swept = |node: Id| node.is(flag::YOUNG) == (extent == Extent::Young);
        if root.older.get() != Id::NONE {
            let may_be_named = root.seen.load(Relaxed) != 0
                || self.state().has(state::PERMANENT | state::EXPOSED | state::WATCHED);
            if is_swept(root) && !may_be_named {
                root.flags.insert(flag::UNNAMED);
            }
            if self.state().has(state::DEAD) {
                self.sweep_dead(local, extent)
            } else {
                self.sweep_live(local, extent)
            }
        }
        if !is_swept(root) {
            return;
        }
        let is_needed =
            root.seen.load(Relaxed) != 0 || root.older.get() != Id::NONE || self.is_findable();
        if !is_needed {
            if !self.state().has(state::DEAD) {
                self.drop_history();
            }
            local.free.give(root);
        } else if extent == Extent::Young {
            promote(root);
            local.promoted += 1;
        }
    }

    /// Whether the allocation can be reached with no pointer to it.
    #[inline(always)]
    fn is_findable(&self) -> bool {
        let is_listed =
            || matches!(self.root.storage(), Storage::Heap(_)) && crate::heap::is_listed(self.root);
        !self.state().has(state::DEAD)
            && (self.state().has(state::PERMANENT | state::EXPOSED) || is_listed())
    }

    /// A dead allocation's nodes are kept only to say where a dangling pointer came from.
    #[inline(always)]
    fn sweep_dead(&self, local: &mut Local, extent: Extent) {
        let mut newer = self.root;
        let mut node = newer.older.get();
        while node != Id::NONE && (extent == Extent::Old || node.is(flag::YOUNG)) {
            let older = node.older.get();
            if node.seen.load(Relaxed) != 0
                || node.is(flag::PROTECTED)
                || (extent == Extent::Old && node.is(flag::YOUNG))
            {
                node.parent.set(self.root);
                if extent == Extent::Young {
                    promote(node);
                    local.promoted += 1;
                }
                newer.older.set(node);
                newer = node;
            } else {
                node.drop_exceptions();
                local.free.give(node);
            }
            node = older;
        }
        newer.older.set(node);
    }

    #[inline(never)]
    fn sweep_live(&self, local: &mut Local, extent: Extent) {
        self.settle(local);
        self.held_on_loan().for_each(|node| node.seen.store(1, Relaxed));
        let (mut nodes, mut epochs) =
            (std::mem::take(&mut local.spares.nodes), std::mem::take(&mut local.spares.epochs));
        let has_wildcards =
            self.state().has(state::EXPOSED) && !self.state().has(super::UNCHECKED_WILDCARDS);
        let (mut rest, mut listed, mut since) = (self.root.older.get(), 0, 0);
        while rest != Id::NONE && (extent == Extent::Old || rest.is(flag::YOUNG)) {
            since = rest.epoch.get();
            decide(rest, extent, has_wildcards);
            listed += usize::from(rest.is_removed() && rest.is(flag::CACHED));
            nodes.push(rest);
            rest = rest.older.get();
        }
        if nodes.is_empty() {
            (local.spares.nodes, local.spares.epochs) = (nodes, epochs);
            return;
        }
        self.unlist(listed, Id::is_removed);

        let mut stranger = self
            .root
            .allocation()
            .newest_stranger
            .get()
            .min(rest.some().map_or(0, |rest| rest.serial.get()));
        let first_epoch = rest.some().map(|_| 0);
        for swept in nodes.drain(..).rev() {
            let parent = swept.parent.get();
            let node = if swept.is_removed() {
                let heir = swept.successor();
                swept.parent.set(if heir.is_some() {
                    nearest_kept(parent)
                } else {
                    skip_removed(parent)
                });
                swept.drop_exceptions();
                local.free.give(swept);
                let Some(heir) = heir.filter(|heir| heir.vote().replace(PLACED) != PLACED) else {
                    continue;
                };
                heir
            } else if swept.vote().replace(0) == PLACED {
                continue;
            } else {
                swept
            };
            node.parent.set(nearest_kept(node.parent.get()));
            node.serial.set(rest.some().map_or(0, |older| older.serial.get()) + 1);
            node.older.set(rest);
            rest = node;
            if !node.is(flag::UNDER_ALL) {
                stranger = node.serial.get();
            }
            epochs.push(node.epoch.get());
            if extent == Extent::Young {
                promote(node);
                local.promoted += 1;
            }
        }
        self.root.older.set(rest);
        self.root.allocation().newest_stranger.set(stranger);
        if rest == Id::NONE {
            self.start_afresh();
        } else {
            self.merge_states(local, since, &epochs, first_epoch.unwrap_or_else(|| epochs[0]));
        }
        epochs.clear();
        (local.spares.nodes, local.spares.epochs) = (nodes, epochs);
    }

    /// With no node left, the allocation is as it was before its first retag.
    fn start_afresh(&self) {
        self.drop_history();
        self.state().remove(state::STRUCK);
        if self.is_watched() {
            return;
        }
        self.cache_read(self.root, &(0..self.size()));
        if !self.state().has(state::READ_ONLY) {
            self.cache_write(self.root, &(0..self.size()));
        }
    }

    /// Times that no kept node was born between are the same time. The later is used, so that what a
    /// node's valid range vouches for stays true.
    fn merge_states(&self, local: &mut Local, since: u64, epochs: &[u64], first_epoch: u64) {
        let Some(history) = self.existing_history() else { return };
        let (clock, may_drop) = (self.root.epoch.get(), !self.state().has(state::STRUCK));
        let owner = self.sole_owner();
        const SMALL: usize = 4096;
        let since = if owner.is_some() && self.size() <= SMALL { 0 } else { since };
        let visits = history.rewrite(since, |last| {
            let (writer, tip) =
                [last.writer, last.tip].map(|node| answering_for(node, last.time)).into();
            let time = epochs
                .get(epochs.partition_point(|&epoch| epoch < last.time))
                .copied()
                .unwrap_or(clock);
            let frozen = if writer == tip { Default::default() } else { last.frozen };
            let is_forgettable = may_drop
                && ((writer == self.root && last.time <= first_epoch) || Some(tip) == owner);
            (!is_forgettable).then_some(State { writer, tip, time, frozen, ..last })
        });
        local.pace.note_swept(visits);
        if owner.is_some() && history.is_empty() {
            self.drop_history();
        }
    }
}

/// It counts as seen, in case a major collection has already looked for it.
#[inline(always)]
fn promote(node: Id) {
    if node.is(flag::YOUNG) {
        node.seen.store(1, Relaxed);
        node.flags.remove(flag::YOUNG);
    }
}
