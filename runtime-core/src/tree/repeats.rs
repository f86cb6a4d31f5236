//! Operations on a shared object that would only repeat earlier ones.
//!
//! Threads that use an object through shared references make the same retags and write the same
//! cells again and again. A reference is *intact*, and as good as a new one, while only its cells are
//! written. Once the accesses change nothing either, the allocation is *steady*, and each thread
//! [remembers](crate::memo) what it may do without the lock, until the next change.

use std::ops::{ControlFlow, Range};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use bsan_abi::Provenance;

use super::{History, Tree, is_plain_at, path, state};
use crate::node::{Id, Valid, flag};

/// Counts how often an allocation has stopped being steady. Several share each counter.
#[repr(align(64))]
struct Changes(AtomicU64);

static CHANGES: [Changes; 2039] = [const { Changes(AtomicU64::new(0)) }; _];

/// With any of these, an operation has effects that the history does not show.
const RESTLESS: u16 = state::DEAD
    | state::SILENT
    | state::WINDOW_OPEN
    | state::SPELLED_OUT
    | state::VACATED
    | state::WATCHED;

/// One spell in which an allocation is steady.
#[derive(Clone, Copy)]
pub struct Spell {
    root: Id,
    number: u64,
}

impl Spell {
    #[inline(always)]
    fn of(root: Id) -> Spell {
        Spell { root, number: changes(root).load(Relaxed) }
    }

    /// This needs no lock.
    #[inline(always)]
    pub fn lasts(self) -> bool {
        Spell::of(self.root).number == self.number
    }
}

#[inline(always)]
fn changes(root: Id) -> &'static AtomicU64 {
    &CHANGES[(root.0 / Provenance::STRIDE) as usize % CHANGES.len()].0
}

/// The node that a write through shared references makes Unique. They are all Cell at its bytes.
#[inline(always)]
fn nearest_unique(node: Id) -> Id {
    path(node).find(|node| node.is(flag::UNIQUE)).unwrap_or(node.root())
}

impl Tree {
    #[inline(always)]
    pub fn current_spell(&self) -> Option<Spell> {
        self.root.is(flag::STEADY).then(|| Spell::of(self.root))
    }

    #[inline(always)]
    pub(super) fn is_restless(&self) -> bool {
        self.state().has(RESTLESS)
    }

    #[inline(always)]
    fn begin_spell(&self) {
        self.root.flags.insert(flag::STEADY);
    }

    /// Whatever takes bytes from a node's caches calls this too.
    #[inline(always)]
    pub(super) fn end_spell(&self) {
        if self.root.is(flag::STEADY) {
            self.root.flags.remove(flag::STEADY);
            changes(self.root).fetch_add(1, Relaxed);
        }
    }

    /// Whether an allowed write would change no permission: the same unique node has had the last
    /// write of each byte, is still Unique there, and no node has been born since.
    #[inline(always)]
    pub(super) fn is_written_already(&self, via: Id, bytes: &Range<usize>) -> bool {
        #[inline(never)]
        fn search(tree: &Tree, via: Id, bytes: &Range<usize>, last_birth: u64) -> bool {
            let Some(history) = tree.existing_history() else { return false };
            let (owner, mut count) = (nearest_unique(via), 0);
            _ = history.update(bytes.clone(), Valid::default(), |last, these| {
                if last.time > last_birth
                    && nearest_unique(last.writer) == owner
                    && last.tip.serial.get() >= owner.serial.get()
                {
                    count += these.ranges().map(|range| range.len()).sum::<usize>();
                }
                Ok(None)
            });
            count == bytes.len()
        }
        let last_birth = self.root.older.get().epoch.get();
        last_birth < self.root.epoch.get() && search(self, via, bytes, last_birth)
    }

    /// Follows a write that [was made already](Self::is_written_already).
    pub(super) fn note_repeated_write(&self, via: Id, bytes: &Range<usize>) {
        self.cache_write(via, bytes);
        self.begin_spell();
    }

    /// Follows a read through a node with cells. Its range can hold only one of the cells that it polls.
    #[inline(always)]
    pub(super) fn note_read_among_cells(&self, history: &mut History) {
        const READS_BEFORE_SPELL: u8 = 8;
        history.reads_since_write = history.reads_since_write.saturating_add(1);
        if history.reads_since_write >= READS_BEFORE_SPELL {
            self.begin_spell();
        }
    }

    /// Whether a shared reference with cells is intact, which its flag then says.
    #[inline(always)]
    pub fn renew(&self, node: Id) -> bool {
        // A wildcard's retag may have given it, and would not now.
        let is_old_guess =
            || node.is(flag::DETACHED | flag::EXPOSED) && self.sole_exposed().is_none();
        if !node.is_intact() && !is_old_guess() && !self.is_restless() && self.is_undisturbed(node)
        {
            node.flags.insert(flag::INTACT);
            self.list_as_cached(node);
        }
        node.is_intact()
    }

    /// Whether repeating the read that a node made at its birth would pass and change nothing. A busy
    /// shared object is written only in its cells, and this is far cheaper than reading between them.
    #[inline(never)]
    fn is_undisturbed(&self, node: Id) -> bool {
        const MAX_STATES: usize = 64;
        if self.has_unique_protector_since(node) {
            return false;
        }
        let Some(history) = self.existing_history() else { return true };
        let mut states = 0;
        let search = history.visit_newer(node.range(), node.epoch.get(), |_, bytes| {
            states += 1;
            match states > MAX_STATES || is_plain_at(node, &bytes) {
                true => ControlFlow::Break(()),
                false => ControlFlow::Continue(()),
            }
        });
        search.is_continue()
    }
}
