//! Drives one real allocation with no program around it, for tests and benchmarks.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Once};

use bsan_abi::memory::NODES;
use bsan_abi::{Provenance, RetagInfo};

use crate::cells::Layout;
use crate::local::Local;
use crate::memo::{Memo, Renewed};
use crate::node::{Id, flag};
use crate::tree::{self, Loan, Mark, NewReference, SweepExtent, Tree, Verdict};
use bsan_report::violation::{Action, Place, Storage};

/// The address that offset zero stands for.
const START: usize = 0x10_0000;

/// Which bytes of a pointee are cells, as offsets into it.
#[derive(Clone, Copy)]
pub struct Cells(Layout);

impl Cells {
    pub const ALL: Cells = Cells(Layout::ALL_CELL);

    /// Layouts are never freed, and a process has room for a million.
    pub fn new(ranges: &[Range<usize>]) -> Self {
        Self(Layout::new(ranges.into(), 0))
    }
}

pub struct Call {
    pub argument: Provenance,
    protection: Protection,
    memo: Memo,
}

enum Protection {
    None,
    Node,
    Loan(Arc<Loan>),
}

pub struct Harness {
    local: Local,
    idle_threads: Vec<Memo>,
    root: Provenance,
}

impl Harness {
    pub fn new(size: usize) -> Self {
        static MAPPED: Once = Once::new();
        MAPPED.call_once(|| {
            let flags = libc::MAP_PRIVATE
                | libc::MAP_ANONYMOUS
                | libc::MAP_NORESERVE
                | libc::MAP_FIXED_NOREPLACE;
            let wanted = std::ptr::without_provenance_mut(NODES.start);
            // SAFETY: it replaces no other mapping.
            let mapped = unsafe {
                libc::mmap(wanted, NODES.len(), libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0)
            };
            assert_eq!(mapped.expose_provenance(), NODES.start);
        });
        let mut local = Local::default();
        local.start_nursery();
        let root =
            tree::begin(&mut local, START..START + size, Storage::Stack, 0, Place::default())
                .word();
        Self { local, idle_threads: Vec::new(), root }
    }

    pub fn root(&self) -> Provenance {
        self.root
    }

    fn lock(word: Provenance) -> (Tree, Id) {
        Tree::of(word).expect("the pointer was not among the live ones at a collection")
    }

    /// Like checked code, it asks the core only if the node's cache does not hold the bytes.
    pub fn read(&mut self, via: Provenance, bytes: Range<usize>) -> Verdict {
        let (node, address) = (Id::of(via), START + bytes.start);
        let is_cached =
            || node.reads.holds(address, bytes.len()) || node.holds_plain(address, bytes.len());
        if via.names_node() && is_cached() { Ok(()) } else { self.access(via, bytes, Action::Read) }
    }

    pub fn write(&mut self, via: Provenance, bytes: Range<usize>) -> Verdict {
        let (node, address) = (Id::of(via), START + bytes.start);
        let is_cached =
            || node.writes.holds(address, bytes.len()) || node.has_written(address, bytes.len());
        if via.names_node() && is_cached() {
            Ok(())
        } else {
            self.access(via, bytes, Action::Write)
        }
    }

    fn access(&mut self, word: Provenance, bytes: Range<usize>, action: Action) -> Verdict {
        let (address, size, is_write) = (START + bytes.start, bytes.len(), action == Action::Write);
        if size == 0 || self.local.memo.allows(word, address, size, is_write) {
            return Ok(());
        }
        let is_wildcard = word == Provenance::WILDCARD;
        let (tree, via) = Self::lock(if is_wildcard { self.root } else { word });
        let bytes = tree.locate(address, size)?;
        // The history tells writes from different places apart, so there are a few.
        let mark = Mark::new(action, Place(bytes.start % 5 * align_of::<bsan_abi::Site>()));
        match (is_wildcard, is_write) {
            (true, _) => tree.access_wildcard(&mut self.local, bytes, is_write, mark),
            (false, true) => tree.write(&mut self.local, via, bytes, mark),
            (false, false) => tree.read(&mut self.local, via, bytes, mark),
        }?;
        self.local.memo.note_access(&tree, word, address, size, is_write);
        Ok(())
    }

    pub fn expose(&mut self, pointer: Provenance) {
        if pointer != Provenance::WILDCARD {
            let (tree, node) = Self::lock(pointer);
            tree.state().insert(tree::state::EXPOSED);
            tree.expose(&mut self.local, node);
        }
    }

    /// Does what the runtime does when wildcards have used up their budget.
    pub fn give_up_on_wildcards(&mut self) {
        Self::lock(self.root).0.loosen();
    }

    /// False once the cost of wildcards has made the runtime leave checks out.
    pub fn is_exact(&self) -> bool {
        !Id::of(self.root).has_state(tree::UNCHECKED_WILDCARDS)
    }

    /// `flags` are those of [`RetagInfo`], without a protector. The result may be an earlier word.
    pub fn retag(
        &mut self,
        parent: Provenance,
        bytes: Range<usize>,
        flags: u64,
        cells: Cells,
    ) -> Verdict<Provenance> {
        let mut memo = std::mem::take(&mut self.local.memo);
        let made = self.retag_with(&mut memo, parent, bytes, flags, cells);
        self.local.memo = memo;
        made.map(|(word, _)| word)
    }

    /// A retag with a protector. Each call under way has a thread of its own, so they may end in any order.
    pub fn begin_call(
        &mut self,
        parent: Provenance,
        bytes: Range<usize>,
        flags: u64,
        cells: Cells,
    ) -> Verdict<Call> {
        let mut memo = self.idle_threads.pop().unwrap_or_default();
        let (argument, protection) =
            self.retag_with(&mut memo, parent, bytes, flags | RetagInfo::PROTECTED, cells)?;
        Ok(Call { argument, protection, memo })
    }

    fn retag_with(
        &mut self,
        memo: &mut Memo,
        word: Provenance,
        bytes: Range<usize>,
        flags: u64,
        cells: Cells,
    ) -> Verdict<(Provenance, Protection)> {
        let new = NewReference {
            address: START + bytes.start,
            size: bytes.len(),
            info: RetagInfo(flags),
            cells: cells.0,
            place: Place::default(),
        };
        if word.names_node() && Id::of(word).needs_no_child_for(&new) {
            return Ok((word, Protection::None));
        }
        if new.is_shared_with_cells()
            && let Some(Renewed { word, loan }) = memo.renew(word, &new)
        {
            return Ok((word, loan.map_or(Protection::None, Protection::Loan)));
        }
        let made = if word == Provenance::WILDCARD {
            Self::lock(self.root).0.retag_wildcard(&mut self.local, new)?
        } else {
            let (tree, parent) = Self::lock(word);
            Some((parent, tree.retag(&mut self.local, parent, new)?))
        };
        let Some((parent, node)) = made else { return Ok((word, Protection::None)) };
        memo.note_retag(word, &new, node.word());
        Ok((node.word(), if node == parent { Protection::None } else { Protection::Node }))
    }

    pub fn end_call(&mut self, call: Call) {
        match call.protection {
            Protection::None => {}
            Protection::Loan(loan) => loan.release(&mut self.local, Place::default()),
            Protection::Node => {
                let (tree, node) = Self::lock(call.argument);
                tree.release(&mut self.local, node, Place::default());
            }
        }
        self.idle_threads.push(call.memo);
    }

    pub fn free(&mut self, via: Provenance) -> Verdict {
        let is_wildcard = via == Provenance::WILDCARD;
        let (tree, via) = Self::lock(if is_wildcard { self.root } else { via });
        tree.locate(START, 0)?;
        if is_wildcard {
            tree.check_free_wildcard(&mut self.local)?
        } else {
            tree.check_free(&mut self.local, via)?
        }
        tree.end(Place::default());
        Ok(())
    }

    /// A minor collection and, if asked, a major one. The protectors always stay.
    pub fn collect(&mut self, live: &[Provenance], major: bool) {
        self.mark(live);
        crate::collector::sweep_young(&mut self.local);
        if major {
            self.begin_major(live);
            self.finish_major();
        }
    }

    fn mark(&self, live: &[Provenance]) {
        // A root that no node keeps would be freed.
        let is_kept = live.iter().any(|word| word.names_node());
        let root = (!is_kept).then_some(&self.root);
        live.iter().chain(root).for_each(|word| crate::pool::mark(word.0));
    }

    pub fn begin_major(&mut self, live: &[Provenance]) {
        let tree = Self::lock(self.root).0;
        tree.nodes().chain([tree.root]).for_each(|node| node.seen.store(0, Relaxed));
        self.mark(live);
    }

    pub fn finish_major(&mut self) {
        Self::lock(self.root).0.sweep(&mut self.local, SweepExtent::Old);
    }

    /// The nodes other than the root.
    pub fn node_count(&self) -> usize {
        Self::lock(self.root).0.nodes().count()
    }
}

impl Drop for Harness {
    fn drop(&mut self) {
        let tree = Self::lock(self.root).0;
        if !tree.state().has(tree::state::DEAD) {
            tree.end(Place::default());
        }
        for node in tree.nodes().chain([tree.root]) {
            node.flags.remove(flag::PROTECTED | flag::YOUNG);
            node.seen.store(0, Relaxed);
        }
        tree.sweep(&mut self.local, SweepExtent::Old);
        self.local.free.share();
    }
}
