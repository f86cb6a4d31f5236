//! Heap blocks that nothing leads to when the program ends.
//!
//! Any word that could be an address in a block is taken for one, so a leak may be missed, but a
//! block that the program can find is not reported.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use bsan_abi::entry::Family;
use bsan_abi::{Provenance, Thread};
use bsan_report::leaks::{self, Leak, Maker};
use bsan_report::test_program;
use bsan_report::violation::{Place, Storage};

use crate::allocations::published;
use crate::gc::threads;
use crate::ops::enter::{run, while_busy};
use crate::store::{Flag, Id, State, pool};
use crate::sys::lock::Lock;

const WORD: usize = size_of::<usize>();
const PAGE: usize = 4096;
/// A program may keep flags in the bits above an address.
const ADDRESS_BITS: usize = (1 << 47) - 1;
/// A running thread can move a pointer to where a search has already been. So a block must then be
/// missed by this many searches more, each after a pause.
const MORE_SEARCHES: usize = 4;
const PAUSE: Duration = Duration::from_millis(5);

/// For each address, the last block to begin there.
static MAKERS: Lock<BTreeMap<usize, (Provenance, Maker)>> = Lock::new(BTreeMap::new());
/// The child of a `fork` has lost the threads that held its blocks, and one may have held the lock.
static IS_CHILD: AtomicBool = AtomicBool::new(false);

/// Returns whether the search will be made.
pub fn watch_exit() -> bool {
    static IS_WATCHING: AtomicBool = AtomicBool::new(false);
    extern "C" fn in_child() {
        IS_CHILD.store(true, Relaxed);
    }
    // SAFETY: both handlers stay loaded until the process ends.
    let add_handlers = || unsafe {
        libc::pthread_atfork(None, None, Some(in_child)) == 0 && libc::atexit(at_exit) == 0
    };
    let is_watching = IS_WATCHING.swap(true, Relaxed) || add_handlers();
    if is_watching {
        test_program::note_exit_watched();
    }
    is_watching
}

#[unsafe(no_mangle)]
extern "C" fn __bsan_block_made(address: usize, owner: Provenance) {
    if owner.names_node() && !IS_CHILD.load(Relaxed) {
        run(|_, _| {
            MAKERS.lock().insert(address, (owner, Maker::current()));
            Ok(())
        });
    }
}

struct Block {
    owner: Provenance,
    bytes: Range<usize>,
    made: Place,
    /// None once it has been reached.
    maker: Option<Maker>,
}

struct Search {
    /// By their addresses.
    blocks: Vec<Block>,
    unread: Vec<Range<usize>>,
}

impl Search {
    /// A block that unchecked code may know of counts as reached.
    fn begin() -> Self {
        let makers = MAKERS.lock();
        let describe = |root: Id| {
            let is_known = root.storage() == Storage::Heap(Family::Unchecked)
                || root.has_state(State::ESCAPED)
                || published::leads_to(root);
            let found =
                makers.get(&root.bytes().start).filter(|it| it.0 == root.tag() && !is_known);
            let maker = found.map(|it| it.1);
            Some(Block {
                owner: root.tag(),
                bytes: root.live_bytes()?,
                made: root.made.get(),
                maker,
            })
        };
        let live = pool::all().filter(|root| root.is(Flag::ROOT) && !root.has_state(State::DEAD));
        let heap = live.filter(|root| matches!(root.storage(), Storage::Heap(_)));
        let mut blocks: Vec<Block> = heap.filter_map(describe).collect();
        let reached = blocks.extract_if(.., |block| block.maker.is_none());
        let unread = reached.map(|block| block.bytes).collect();
        blocks.sort_by_key(|block| block.bytes.start);
        Self { blocks, unread }
    }

    /// A pointer just past a block may be all that an iterator or an arena keeps of it.
    fn reach(&mut self, address: usize) {
        let after = self.blocks.partition_point(|block| block.bytes.start <= address);
        if let Some(block) = self.blocks[..after].last_mut().filter(|it| address <= it.bytes.end) {
            self.unread.extend(block.maker.take().map(|_| block.bytes.clone()));
        }
    }

    /// Other threads may still be running, and unmapping what they free, so the kernel does the reading.
    fn follow(&mut self, roots: impl IntoIterator<Item = Range<usize>>) {
        self.unread.extend(roots);
        let mut copy = vec![0; PAGE + WORD];
        while let Some(bytes) = self.unread.pop() {
            for start in bytes.clone().step_by(PAGE) {
                let size = leaks::read_memory(
                    start,
                    &mut copy[..(bytes.end - start).min(PAGE + WORD - 1)],
                );
                // A packed struct may hold a pointer anywhere, but only a small block is worth that search.
                let (first, step) =
                    if bytes.len() <= PAGE { (0, 1) } else { (start.wrapping_neg() % WORD, WORD) };
                for word in copy[..size].array_windows().skip(first).step_by(step) {
                    self.reach(usize::from_ne_bytes(*word) & ADDRESS_BITS);
                }
            }
        }
    }

    /// Each with its tag, which tells it from a later block at its address.
    fn unreached(&self) -> impl Iterator<Item = (u64, Leak)> {
        let leak = |it: &Block| {
            Some((it.owner.0, Leak { made: it.made, size: it.bytes.len(), maker: it.maker? }))
        };
        self.blocks.iter().filter_map(leak)
    }
}

/// `here` is on the calling thread's stack, below the program's frames.
fn find_leaks(here: usize) -> BTreeMap<u64, Leak> {
    let (own, others): (Vec<_>, Vec<_>) =
        threads::stacks().into_iter().partition(|it| it.contains(&here));
    let mut search = Search::begin();
    search.follow(leaks::static_memory().into_iter().chain(others));
    // The stack holds nothing of use once `main` has returned.
    if search.unreached().next().is_some() && leaks::is_exit_called() {
        // The optimiser has dropped the variables that would never be used again.
        let is_held = |block: &&mut Block| block.maker.is_some_and(Maker::is_still_at_work);
        let held = search.blocks.iter_mut().filter(is_held).map(|block| {
            block.maker = None;
            block.bytes.clone()
        });
        let roots: Vec<_> = held.chain(own.iter().map(|stack| here..stack.end)).collect();
        search.follow(roots);
    }
    search.unreached().collect()
}

extern "C" fn at_exit() {
    let thread = Thread::current();
    while_busy(thread, || {
        if IS_CHILD.load(Relaxed) {
            return;
        }
        let here = (&raw const thread).addr();
        let is_alone = threads::stacks().iter().all(|stack| stack.contains(&here));
        let mut found = find_leaks(here);
        for _ in 0..MORE_SEARCHES {
            if is_alone || found.is_empty() {
                break;
            }
            std::thread::sleep(PAUSE);
            let again = find_leaks(here);
            found.retain(|owner, _| again.contains_key(owner));
        }
        leaks::report(found.into_values());
    });
    test_program::exit_if_failing();
}
