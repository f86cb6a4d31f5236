//! Reserves the address map and starts the core.

use core::ffi::{CStr, c_char};
use core::ops::Range;
use core::sync::atomic::{AtomicBool, Ordering::Relaxed};

use bsan_abi::memory::{NULL_PAGE_END, REGIONS};
use bsan_abi::{Provenance, Thread, entry};

use crate::system::{__libc_stack_end, fatal, keeping_errno, system_call};
use crate::{allocator, atomic, block, hosted, limits, shadow, stack_room, switches, thread};

// The entries name the exported symbol, so a copy of the runtime that another one preempts starts
// that other one. The first runs before the constructors of shared libraries, which may call a
// checked `malloc` or `operator new` in the program.
core::arch::global_asm!(
    ".pushsection .preinit_array, \"aw\", @preinit_array",
    ".balign 8",
    ".quad __bsan_init_runtime",
    ".popsection",
    ".pushsection .init_array.00000, \"aw\", @init_array",
    ".balign 8",
    ".quad __bsan_init_runtime",
    ".popsection",
);

/// Only constructors and the first `malloc` find this clear, and the loader runs those in turn.
static STARTED: AtomicBool = AtomicBool::new(false);

#[unsafe(no_mangle)]
extern "C" fn __bsan_init_runtime() {
    ensure_started();
}

/// Each checked module's constructor calls it.
#[unsafe(no_mangle)]
pub extern "C" fn __bsan_init() {
    ensure_started();
    // SAFETY: the core has started.
    unsafe { entry::__bsan_module_loaded() };
    switches::read();
}

#[inline(always)]
pub fn ensure_started() {
    if !STARTED.load(Relaxed) {
        keeping_errno(start);
    }
}

/// The loader may not have relocated this code yet, so nothing here goes through libc.
#[unsafe(no_mangle)]
extern "C" fn __bsan_resolving(has_begun: bool) {
    if !STARTED.load(Relaxed) {
        map_regions();
        Thread::current().busy.set(has_begun);
    }
}

fn map_regions() {
    static IS_DONE: AtomicBool = AtomicBool::new(false);
    if IS_DONE.swap(true, Relaxed) {
        return;
    }
    limits::make_room();
    for region in &REGIONS {
        reserve(region.clone());
    }
    for word in Provenance::RESERVED {
        let header = shadow::header(word);
        header.key.store(word.0, Relaxed);
        header.seen.store(1, Relaxed);
    }
    let unknown = shadow::header(Provenance::UNKNOWN);
    unknown.read_start.store(NULL_PAGE_END, Relaxed);
    unknown.read_end.store(usize::MAX, Relaxed);
    unknown.write_start.store(NULL_PAGE_END, Relaxed);
    unknown.write_end.store(usize::MAX, Relaxed);
}

#[cold]
#[inline(never)]
fn start() {
    STARTED.store(true, Relaxed);
    map_regions();
    // SAFETY: every allocation starts the runtime first.
    unsafe { hosted::decide(environment()) };
    if hosted::is_on() {
        // Every access through such a pointer then goes to the core.
        let unknown = shadow::header(Provenance::UNKNOWN);
        unknown.read_end.store(NULL_PAGE_END, Relaxed);
        unknown.write_end.store(NULL_PAGE_END, Relaxed);
    }
    block::while_busy(Thread::current(), || {
        allocator::find_allocator();
        stack_room::enlarge_main();
        thread::create_key();
        thread::__bsan_thread_begin();
        // SAFETY: the handlers live as long as this library does.
        unsafe { libc::pthread_atfork(Some(before_fork), Some(in_parent), Some(in_child)) };
    });
    // SAFETY: the regions are mapped, and this is the first call of the core.
    unsafe { entry::__bsan_start(environment()) };
}

fn reserve(region: Range<usize>) {
    let (start, size) = (region.start, region.len());
    let access = (libc::PROT_READ | libc::PROT_WRITE) as usize;
    let flags =
        libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE | libc::MAP_FIXED_NOREPLACE;
    // SAFETY: the flags forbid replacing a mapping, and the advice concerns only the new one.
    unsafe {
        let mapped = system_call(libc::SYS_mmap, [start, size, access, flags as usize, !0, 0]);
        if mapped != start as isize {
            // A kernel that does not know the last flag chooses another place.
            cannot_reserve(region, if mapped < 0 { -mapped as i32 } else { libc::EEXIST });
        }
        // Metadata is sparse: huge pages would multiply its size.
        for advice in [libc::MADV_DONTDUMP, libc::MADV_NOHUGEPAGE] {
            system_call(libc::SYS_madvise, [start, size, advice as usize, 0, 0, 0]);
        }
    }
}

fn cannot_reserve(region: Range<usize>, code: i32) -> ! {
    unsafe extern "C" {
        safe fn strerrordesc_np(code: i32) -> *const c_char;
    }
    let cause = match code {
        libc::EEXIST => {
            "another sanitizer, another copy of bsan or the legacy memory layout uses it"
        }
        libc::ENOMEM => "`ulimit -v` and `-d` must be unlimited, and vm.overcommit_memory not 2",
        // SAFETY: glibc has a static description of each code that `mmap` sets.
        _ => unsafe { CStr::from_ptr(strerrordesc_np(code)) }.to_str().unwrap_or_default(),
    };
    fatal(format_args!("cannot reserve the address range {region:#x?}: {cause}"))
}

fn environment() -> *const *const c_char {
    unsafe extern "C" {
        static environ: *const *const c_char;
    }
    // SAFETY: until libc's constructor sets `environ`, the stack is as the kernel left it: `argc`,
    // the arguments, a null, and the environment.
    unsafe {
        if !environ.is_null() {
            return environ;
        }
        let count = __libc_stack_end as *const usize;
        count.add(*count + 2).cast()
    }
}

extern "C" fn before_fork() {
    // SAFETY: the core has started.
    unsafe { entry::__bsan_before_fork() }
}

extern "C" fn in_parent() {
    // SAFETY: this follows `before_fork`.
    unsafe { entry::__bsan_after_fork(false) }
}

extern "C" fn in_child() {
    atomic::release_all();
    // SAFETY: this follows `before_fork`.
    unsafe { entry::__bsan_after_fork(true) }
}
