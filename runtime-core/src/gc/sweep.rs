//! Takes the nodes that no pointer names out of a live tree, shortens paths and merges last writes.

use super::votes::{Fate, Votes};
use crate::borrows;
use crate::cache::{ranges, replay};
use crate::store::history::LastWrite;
use crate::store::node::Record;
use crate::store::{Flag, History, Id, Nursery, State, Tree};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Generation {
    /// The thread's young nodes, which then become old. The nursery itself reuses the dead ones.
    Young,
    /// The old nodes. The young ones all stay, since their thread has not looked for them.
    Old,
}

/// Memory that a thread keeps for its sweeps.
#[derive(Default)]
pub struct Sweeper {
    votes: Votes,
    /// The swept nodes that are live or have a live descendant, newest first.
    needed: Vec<Id>,
    /// The births of those that stay, in order and each once.
    epochs: Vec<u64>,
    /// The old nodes that are to be freed.
    dead: Vec<Id>,
    /// The parts of histories that it has looked at.
    pub visits: usize,
}

impl Generation {
    #[inline(always)]
    fn includes(self, node: Id) -> bool {
        match self {
            Self::Young => node.flags.get() & (Flag::YOUNG | Flag::ROOT) == Flag::YOUNG,
            Self::Old => node != Id::NONE && !node.is(Flag::ROOT),
        }
    }

    #[inline(always)]
    fn is_live(self, node: Id) -> bool {
        node.is_seen()
            || node.is(Flag::PROTECTED | Flag::EXPOSED)
            || (self == Self::Old && node.is(Flag::YOUNG))
    }
}

impl Sweeper {
    /// The root itself stays.
    #[inline(always)]
    pub fn sweep(&mut self, tree: &Tree, nursery: &mut Nursery, generation: Generation) {
        let root = tree.root;
        let is_root_swept = root.is(Flag::YOUNG) == (generation == Generation::Young);
        let may_be_named =
            root.is_seen() || tree.has(State::PERMANENT | State::EXPOSED | State::WATCHED);
        if is_root_swept && !may_be_named && root.older.get() != Id::NONE {
            tree.state().insert(State::UNNAMED);
        }
        if generation == Generation::Young {
            nursery.promote(root);
        }
        if tree.has(State::EXPLICIT) {
            borrows::settle(tree, nursery);
        }
        if let Some(history) = tree.existing_history().filter(|history| history.rare.is_some()) {
            history.held_without_lock().for_each(|node| node.set_seen(true));
            history.rare.iter_mut().for_each(|rare| rare.informed.clear());
        }
        let was_bare = root.older.get() == Id::NONE;
        let (rest, since) = self.drop_unneeded(tree, generation);
        if rest == Id::NONE && self.needed.is_empty() {
            root.older.set(Id::NONE);
            if !was_bare {
                borrows::forget_writes(tree, nursery);
            }
        } else if self.needed.is_empty() && tree.existing_history().is_none() {
            root.older.set(rest);
        } else {
            self.sweep_needed(tree, nursery, generation, rest, since);
        }
        if generation == Generation::Old {
            self.dead.drain(..).for_each(|node| nursery.free.give(node));
        }
    }

    /// Finds the nodes that are needed. Returns the newest that is not swept, and the birth of the
    /// oldest that is.
    #[inline(always)]
    fn drop_unneeded(&mut self, tree: &Tree, generation: Generation) -> (Id, u64) {
        let (mut node, mut oldest, mut listed) = (tree.root.older.get(), tree.root, 0);
        self.votes.begin(node);
        self.needed.clear();
        while generation.includes(node) {
            if generation.is_live(node) || self.votes.of(node).fate == Fate::Kept {
                self.needed.push(node);
                self.votes.edit(node).fate = Fate::Kept;
                if generation.includes(node.parent.get()) {
                    self.votes.edit(node.parent.get()).fate = Fate::Kept;
                }
            } else {
                listed += self.remove(node, generation);
            }
            (oldest, node) = (node, node.older.get());
        }
        ranges::forget_collected(tree, listed);
        (node, oldest.epoch.get())
    }

    /// Returns 1 if the node is on the list of those with caches.
    #[inline(always)]
    fn remove(&mut self, node: Id, generation: Generation) -> usize {
        let is_listed = node.is(Flag::CACHED);
        node.drop_exceptions();
        match generation {
            Generation::Young => node.flags.set(Flag::SWEPT),
            Generation::Old => {
                node.flags.set(Flag::empty());
                self.dead.push(node);
            }
        }
        usize::from(is_listed)
    }

    #[inline(never)]
    fn sweep_needed(
        &mut self,
        tree: &Tree,
        nursery: &mut Nursery,
        generation: Generation,
        rest: Id,
        since: u64,
    ) {
        if let Some(history) = tree.existing_history() {
            self.replay_log(tree, history, rest);
            nursery.give_log(&mut history.log.accesses);
        }
        let kept = self.splice(tree, generation, rest);
        if let Some(history) = tree.existing_history() {
            history.log.head = self.votes.answering_for(history.log.head, tree.clock());
            self.merge_writes(tree, history, since, rest);
            if history.is_empty() && borrows::sole_owner(tree, tree.root.older.get()).is_some() {
                tree.replace_record(nursery, Record::Bare);
            }
        }
        let first = rest.some().map_or(0, |rest| rest.serial.get()) + 1;
        for (serial, node) in (first..first + kept).rev().zip(tree.nodes()) {
            node.serial.set(serial);
            if generation == Generation::Young {
                nursery.promote(node);
            }
        }
    }

    /// This comes before any splicing, which would make a parent's own read seem foreign to its heir.
    fn replay_log(&mut self, tree: &Tree, history: &mut History, rest: Id) {
        if history.log.accesses.is_empty() {
            return;
        }
        let mut births = self.needed.iter().rev().map(|node| node.epoch.get()).peekable();
        // Until the first birth, there was no reference that could tell.
        let was_alone = rest == Id::NONE || borrows::sole_owner(tree, rest).is_some();
        let first_birth = births.peek().copied().unwrap_or(u64::MAX);
        let is_forgettable = was_alone && history.is_empty() && !tree.has(State::HAS_DISABLED);
        let skipped = match is_forgettable {
            true => history.log.accesses.partition_point(|logged| logged.time <= first_birth),
            false => 0,
        };
        let (settled, clock) = (rest.some().map_or(0, |rest| rest.epoch.get()), tree.clock());
        let rounded = |time| {
            while births.next_if(|&birth| birth < time).is_some() {}
            if time <= settled { time } else { births.peek().copied().unwrap_or(clock) }
        };
        replay::replay(tree, history, skipped, |node| self.votes.skip_dropped(node), rounded);
    }

    /// Takes out the dead nodes that their descendants make redundant, and links the others. Returns
    /// their number.
    fn splice(&mut self, tree: &Tree, generation: Generation, mut rest: Id) -> u32 {
        let keeps_shape = tree.has(State::EXPOSED) && !tree.has(State::UNCHECKED_WILDCARDS);
        let may_move = |heir: Id| generation == Generation::Young || !heir.is(Flag::YOUNG);
        for &node in &self.needed {
            let is_swept = |parent| generation.includes(parent);
            self.votes.decide(node, generation.is_live(node), is_swept, may_move, keeps_shape);
        }
        self.epochs.clear();
        let (mut listed, mut kept) = (0, 0);
        while let Some(swept) = self.needed.pop() {
            let (vote, parent) = (self.votes.of(swept), swept.parent.get());
            let node = match vote.fate {
                Fate::Placed => continue,
                Fate::Kept => swept,
                Fate::Succeeded => {
                    swept.parent.set(self.votes.nearest_kept(parent));
                    listed += self.remove(swept, generation);
                    if std::mem::replace(&mut self.votes.edit(vote.heir).fate, Fate::Placed)
                        == Fate::Placed
                    {
                        continue;
                    }
                    vote.heir
                }
                Fate::Spliced | Fate::Dropped => {
                    swept.parent.set(self.votes.skip_spliced(parent));
                    listed += self.remove(swept, generation);
                    continue;
                }
            };
            node.parent.set(self.votes.nearest_kept(node.parent.get()));
            node.older.set(std::mem::replace(&mut rest, node));
            kept += 1;
            if self.epochs.last() != Some(&node.epoch.get()) {
                self.epochs.push(node.epoch.get());
            }
        }
        tree.root.older.set(rest);
        ranges::forget_collected(tree, listed);
        kept
    }

    /// Times that no kept node was born between are the same time. The later is used, so that what a
    /// node's valid range vouches for stays true.
    fn merge_writes(&mut self, tree: &Tree, history: &mut History, since: u64, rest: Id) {
        const SMALL: usize = 4096;
        let (clock, may_drop) = (tree.clock(), !tree.has(State::HAS_DISABLED));
        let first_birth = if rest == Id::NONE { self.epochs[0] } else { 0 };
        let owner = borrows::sole_owner(tree, tree.root.older.get());
        let (epochs, votes) = (&self.epochs, &self.votes);
        let since = if owner.is_some() && tree.size() <= SMALL { 0 } else { since };
        self.visits += history.rewrite(since, |last| {
            let [writer, tip] =
                [last.writer, last.tip].map(|node| votes.answering_for(node, last.time));
            let next_birth = epochs.get(epochs.partition_point(|&epoch| epoch < last.time));
            let time = next_birth.copied().unwrap_or(clock);
            let frozen = if writer == tip { Default::default() } else { last.frozen };
            let is_forgettable = may_drop
                && ((writer == tree.root && last.time <= first_birth) || Some(tip) == owner);
            (!is_forgettable).then_some(LastWrite { writer, tip, time, frozen, ..last })
        });
    }
}
