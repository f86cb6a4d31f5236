//! Drives the real entry points with no program around them, for tests and benchmarks.
//!
//! One thread of the test stands for several of a program, by changing the state that the core finds.

use std::ops::Range;
use std::ptr::{from_mut, null, null_mut, without_provenance};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, Once};

use bsan_abi::entry::{self, Family, Request};
use bsan_abi::{CellLayout, Provenance, RetagInfo, Site, Thread};

use crate::gc::{major, minor};
use crate::model::exposure;
use crate::ops::local::Local;
use crate::store::{Flag, Id, State, Tree, Verdict, pool};

/// Defines what the core needs of the wrapper. A program that uses a [`Harness`] calls this once.
#[macro_export]
macro_rules! stand_in_for_wrapper {
    () => {
        std::arch::global_asm!(
            ".pushsection .tbss.__bsan_thread, \"awT\", @nobits",
            ".balign 16",
            ".globl __bsan_thread",
            "__bsan_thread:",
            ".zero {size}",
            ".popsection",
            size = const size_of::<bsan_abi::Thread>(),
        );
        #[unsafe(no_mangle)]
        extern "C" fn __bsan_thread_begin() {}
        #[unsafe(no_mangle)]
        extern "C" fn __bsan_stored(_: usize, _: u64, _: u64) {}
        #[unsafe(no_mangle)]
        extern "C" fn __bsan_written(_: usize, _: usize) {}
        #[unsafe(no_mangle)]
        extern "C" fn __bsan_mark_shadow() -> usize {
            0
        }
    };
}
#[cfg(test)]
stand_in_for_wrapper!();

pub const THREADS: usize = 3;
/// Made-up addresses. Each harness has a region, with its threads' stack at the start.
const FIRST_REGION: usize = 0x100_0000_0000;
const REGION: usize = 1 << 28;
const STACK: usize = 1 << 24;
static SPARE_REGIONS: Mutex<Vec<usize>> = Mutex::new(Vec::new());

/// Which bytes of a pointee are cells, as offsets into it.
#[derive(Clone, Copy)]
pub struct Cells(Option<&'static [u64]>);

impl Cells {
    pub const ALL: Cells = Cells(None);

    /// Layouts are never freed, and a process has room for a million.
    pub fn new(ranges: &[Range<usize>]) -> Self {
        let pairs = ranges.iter().flat_map(|cell| [cell.start as u64, cell.len() as u64]);
        let words = [0, ranges.len() as u64, 0].into_iter().chain(pairs).collect::<Vec<_>>().leak();
        // SAFETY: it has the form of a layout. The core fills in its first word now, and never again.
        unsafe { crate::store::cells::Layout::from_pass(words.as_mut_ptr().cast()) };
        Self(Some(words))
    }
}

pub struct Call {
    pub argument: Provenance,
    thread: usize,
    frame: usize,
}

/// A heap block, and a few threads that use it.
pub struct Harness {
    #[expect(clippy::vec_box, reason = "the thread's block points to one")]
    threads: Vec<Box<Local>>,
    current: usize,
    depths: [usize; THREADS],
    region: usize,
    root: Provenance,
    /// The roots of all its allocations, and the references that may yet have to be freed.
    made: Vec<Provenance>,
}

/// The history tells accesses from different places apart, so there are a few.
fn site(offset: usize) -> *const Site {
    without_provenance((1 + offset % 5) * align_of::<Site>())
}

fn map_regions() {
    for region in bsan_abi::memory::REGIONS {
        let flags = libc::MAP_PRIVATE
            | libc::MAP_ANONYMOUS
            | libc::MAP_NORESERVE
            | libc::MAP_FIXED_NOREPLACE;
        let (wanted, access) = (region.start as *mut _, libc::PROT_READ | libc::PROT_WRITE);
        // SAFETY: it replaces no other mapping.
        let mapped = unsafe { libc::mmap(wanted, region.len(), access, flags, -1, 0) };
        assert_eq!(mapped.expose_provenance(), region.start);
    }
}

const REQUEST: Request = Request { size: 0, align: 0, family: Family::Malloc };

impl Harness {
    pub fn new(size: usize) -> Self {
        static MAPPED: Once = Once::new();
        static REGIONS_USED: AtomicUsize = AtomicUsize::new(0);
        MAPPED.call_once(map_regions);
        let thread = |_| {
            let mut local = Box::new(Local::default());
            local.caught = Some(Vec::new());
            local.nursery.start_afresh();
            local.nursery.credit = isize::MAX;
            local
        };
        let spare = SPARE_REGIONS.lock().expect("no holder panics").pop();
        let region =
            spare.unwrap_or_else(|| FIRST_REGION + REGIONS_USED.fetch_add(1, Relaxed) * REGION);
        let threads = (0..THREADS).map(thread).collect();
        let mut harness = Self {
            threads,
            current: 0,
            depths: [0; _],
            region,
            root: Provenance::UNKNOWN,
            made: Vec::new(),
        };
        let (start, request) = (harness.start(), Request { size, ..REQUEST });
        // SAFETY: here and below, the core reads no address that it is given but the layout's.
        let root = harness.enter(|| unsafe { entry::__bsan_heap_begin(start, &request, site(0)) });
        harness.root = root.expect("an allocation cannot fail");
        harness.made.push(harness.root);
        harness
    }

    /// The kind of shortcut that claims what the model denies, if there is one.
    pub fn wrong_cache(&self) -> Option<&'static str> {
        crate::cache::verify::first_difference(&Self::lock(self.root))
    }

    pub fn root(&self) -> Provenance {
        self.root
    }

    pub fn switch_to(&mut self, thread: usize) {
        self.current = thread;
    }

    fn start(&self) -> usize {
        self.region + STACK
    }

    /// An offset into the block, or into the stack slot that a tag belongs to.
    fn address(&self, tag: Provenance, offset: usize) -> usize {
        offset + if tag.names_node() { Id::of(tag).root().bytes().start } else { self.start() }
    }

    fn lock(tag: Provenance) -> Tree {
        Tree::of(tag).expect("the pointer was not among the live ones at a collection").0
    }

    fn enter<T>(&mut self, call: impl FnOnce() -> T) -> Verdict<T> {
        let thread = Thread::current();
        thread.stack_start.set(self.region);
        thread.stack_size.set(STACK);
        thread.core.set(from_mut::<Local>(&mut self.threads[self.current]).cast());
        let result = call();
        thread.core.set(null_mut());
        let violation = self.threads[self.current].caught.as_mut().and_then(Vec::pop);
        violation.map_or(Ok(result), |violation| Err(Box::new(violation.problem)))
    }

    /// Like checked code, it asks the core only if the node's range does not hold the bytes.
    pub fn read(&mut self, via: Provenance, bytes: Range<usize>) -> Verdict {
        let (address, size) = (self.address(via, bytes.start), bytes.len());
        if via.names_node() && Id::of(via).reads.holds(address, size) {
            return Ok(());
        }
        // SAFETY: as above.
        self.enter(|| unsafe { entry::__bsan_read(address, size, via, site(bytes.start)) })
    }

    pub fn write(&mut self, via: Provenance, bytes: Range<usize>) -> Verdict {
        let (address, size) = (self.address(via, bytes.start), bytes.len());
        if via.names_node() && Id::of(via).writes.holds(address, size) {
            return Ok(());
        }
        // SAFETY: as above.
        self.enter(|| unsafe { entry::__bsan_write(address, size, via, site(bytes.start)) })
    }

    pub fn expose(&mut self, pointer: Provenance) {
        let start = self.start();
        // SAFETY: as above.
        self.enter(|| unsafe { entry::__bsan_expose(start, pointer) })
            .expect("an exposure cannot fail");
    }

    /// Does what the runtime does when wildcards have used up their budget.
    pub fn give_up_on_wildcards(&mut self) {
        exposure::loosen(&Self::lock(self.root));
    }

    /// False once the cost of wildcards has made the runtime leave checks out.
    pub fn is_exact(&self) -> bool {
        !Id::of(self.root).has_state(State::UNCHECKED_WILDCARDS)
    }

    /// Until then, a wildcard could only be judged by the program's debug information.
    pub fn is_exposed(&self) -> bool {
        Id::of(self.root).has_state(State::EXPOSED)
    }

    /// `flags` are those of [`RetagInfo`]. The result may be an earlier tag.
    pub fn retag(
        &mut self,
        parent: Provenance,
        bytes: Range<usize>,
        flags: u64,
        cells: Cells,
    ) -> Verdict<Provenance> {
        assert!(
            !parent.names_node() || Tree::of(parent).is_some(),
            "the parent has been collected"
        );
        let (address, info, frame) =
            (self.address(parent, bytes.start), RetagInfo(flags), self.frame());
        let cells: *const CellLayout = cells.0.map_or(null(), |words| words.as_ptr().cast());
        // SAFETY: as above.
        let retag = || unsafe {
            entry::__bsan_retag(address, bytes.len(), parent, site(0), info, frame, cells)
        };
        self.enter(retag)
    }

    fn frame(&self) -> usize {
        self.start() - (1 + self.depths[self.current]) * size_of::<usize>()
    }

    /// A retag with a protector. The calls of one thread end innermost first.
    pub fn begin_call(
        &mut self,
        parent: Provenance,
        bytes: Range<usize>,
        flags: u64,
        cells: Cells,
    ) -> Verdict<Call> {
        let (thread, frame) = (self.current, self.frame());
        let argument = self.retag(parent, bytes, flags | RetagInfo::PROTECTED, cells)?;
        self.depths[thread] += 1;
        Ok(Call { argument, thread, frame })
    }

    pub fn end_call(&mut self, call: Call) {
        let previous = std::mem::replace(&mut self.current, call.thread);
        self.depths[call.thread] -= 1;
        assert_eq!(call.frame, self.frame(), "an inner call is still under way");
        // SAFETY: as above.
        self.enter(|| unsafe { entry::__bsan_leave(call.frame, 0, site(0)) })
            .expect("a return cannot fail");
        self.current = previous;
    }

    pub fn free(&mut self, via: Provenance) -> Verdict {
        self.remember_nodes();
        let start = self.start();
        // SAFETY: as above.
        self.enter(|| unsafe { entry::__bsan_heap_end(start, via, &REQUEST, site(0)) }).map(drop)
    }

    /// Another allocation, of at most a kibibyte.
    pub fn begin_slot(&mut self, size: usize) -> Provenance {
        let start = self.region + self.made.len() % 1024 * 1024;
        // SAFETY: as above.
        let slot = self.enter(|| unsafe { entry::__bsan_slot_begin(start, size, site(0)) });
        self.made.push(slot.expect("an allocation cannot fail"));
        self.made[self.made.len() - 1]
    }

    pub fn end_slot(&mut self, slot: Provenance) -> Verdict {
        // SAFETY: as above.
        self.enter(|| unsafe { entry::__bsan_slot_end(slot, site(0)) })
    }

    /// A minor collection by the current thread and, if asked, a major one. The protectors always stay.
    pub fn collect(&mut self, live: &[Provenance], major: bool) {
        self.mark(live);
        let local = &mut *self.threads[self.current];
        minor::sweep(&mut local.nursery, &mut local.collector.sweeper);
        if major {
            self.begin_major(live);
            self.finish_major();
        }
    }

    fn mark(&self, live: &[Provenance]) {
        live.iter().for_each(|tag| pool::mark(tag.0));
    }

    pub fn begin_major(&mut self, live: &[Provenance]) {
        let tree = Self::lock(self.root);
        let old = tree.nodes().chain([tree.root]).filter(|node| !node.is(Flag::YOUNG));
        old.for_each(|node| node.set_seen(false));
        self.mark(live);
    }

    /// Other tests share the table of nodes, so it sweeps only the block.
    pub fn finish_major(&mut self) {
        let local = &mut *self.threads[self.current];
        major::sweep_live(&Self::lock(self.root), &mut local.nursery, &mut local.collector.sweeper);
    }

    /// The block's nodes other than the root.
    pub fn node_count(&self) -> usize {
        Self::lock(self.root).nodes().count()
    }

    fn remember_nodes(&mut self) {
        if let Some((tree, _)) = Tree::of_live(self.root) {
            self.made.extend(tree.nodes().map(|node| node.tag()));
        }
    }
}

impl Drop for Harness {
    fn drop(&mut self) {
        self.remember_nodes();
        let made = std::mem::take(&mut self.made);
        if let Some((tree, _)) = Tree::of_live(self.root) {
            crate::allocations::heap::end(
                &tree,
                &mut self.threads[0].nursery,
                Default::default(),
                false,
            );
        }
        for local in &mut self.threads {
            minor::sweep(&mut local.nursery, &mut local.collector.sweeper);
        }
        for (tree, node) in made.into_iter().rev().filter_map(Tree::of) {
            if tree.has(State::DEAD) {
                node.drop_exceptions();
                self.threads[0].nursery.free.give(node);
            }
        }
        self.threads.iter_mut().for_each(|local| local.nursery.give_back());
        SPARE_REGIONS.lock().expect("no holder panics").push(self.region);
    }
}
