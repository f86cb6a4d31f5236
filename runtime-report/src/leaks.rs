//! What the search for leaks needs to know of the process, and the reports that it ends in.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{c_int, c_void};
use std::ops::Range;

use bsan_abi::Thread;

use crate::backtrace::Backtrace;
use crate::fault::Fault;
use crate::loaded::Objects;
use crate::violation::{Action, Event, Place, Problem, Violation};
use crate::{failure, stack, symbols, test_program};

/// glibc keeps the values of `pthread_setspecific` within this many bytes of a thread's descriptor.
const DESCRIPTOR_SIZE: usize = 2304;

/// Who allocated a block.
#[derive(Clone, Copy, PartialEq)]
pub struct Maker {
    thread: usize,
    test: Option<usize>,
}

impl Maker {
    pub fn current() -> Self {
        Self { thread: std::ptr::from_ref(Thread::current()).addr(), test: test_program::current() }
    }

    /// Whether it is the calling thread, and no test that has ended since.
    pub fn is_still_at_work(self) -> bool {
        self.thread == Self::current().thread && self.test.is_none_or(test_program::is_running)
    }
}

pub struct Leak {
    pub made: Place,
    pub size: usize,
    pub maker: Maker,
}

/// The statics of each loaded object, and the calling thread's own variables.
pub fn static_memory() -> Vec<Range<usize>> {
    unsafe extern "C" fn add(info: *mut libc::dl_phdr_info, _: usize, found: *mut c_void) -> c_int {
        // SAFETY: the loader passes a valid description, and the vector given to it below.
        let (info, found) = unsafe { (&*info, &mut *found.cast::<Vec<Range<usize>>>()) };
        // SAFETY: as above.
        for header in unsafe { std::slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into()) }
        {
            let start = match header.p_type {
                libc::PT_LOAD if header.p_flags & libc::PF_W != 0 => {
                    info.dlpi_addr.wrapping_add(header.p_vaddr) as usize
                }
                libc::PT_TLS if !info.dlpi_tls_data.is_null() => info.dlpi_tls_data.addr(),
                _ => continue,
            };
            found.push(start..start + header.p_memsz as usize);
        }
        0
    }
    // SAFETY: it has no requirements.
    let descriptor = unsafe { libc::pthread_self() } as usize;
    let mut found = Vec::from_iter(Some(descriptor..descriptor + DESCRIPTOR_SIZE));
    // SAFETY: `add` expects this vector.
    unsafe { libc::dl_iterate_phdr(Some(add), (&raw mut found).cast()) };
    found
}

/// Returns how many bytes could be read.
pub fn read_memory(address: usize, copy: &mut [u8]) -> usize {
    let to = libc::iovec { iov_base: copy.as_mut_ptr().cast(), iov_len: copy.len() };
    let from = libc::iovec { iov_base: address as *mut c_void, iov_len: copy.len() };
    // SAFETY: the copy has room for the bytes, and the kernel checks the other address.
    let size = unsafe { libc::process_vm_readv(libc::getpid(), &to, 1, &from, 1, 0) };
    size.try_into().unwrap_or_else(|_| {
        let error = std::io::Error::last_os_error();
        if error.raw_os_error() != Some(libc::EFAULT) {
            failure::internal_error(&format!(
                "the search for leaks needs process_vm_readv: {error}"
            ));
        }
        0
    })
}

/// Whether the program is ending because its own code called `exit`, and not because `main` returned.
pub fn is_exit_called() -> bool {
    let mut has_users_frame = false;
    stack::run_on_large_stack(&mut || {
        let calls = symbols::resolve(&Objects::list(), &stack::call_addresses());
        has_users_frame = Backtrace::new(calls, None).users_frame().is_some();
    });
    has_users_frame
}

/// Makes one report for each place, the largest first.
pub fn report(leaks: impl Iterator<Item = Leak>) {
    let mut places = BTreeMap::<usize, (usize, usize, BTreeSet<usize>)>::new();
    for Leak { made, size, maker } in leaks {
        let (blocks, bytes, tests) = places.entry(made.0).or_default();
        (*blocks, *bytes) = (*blocks + 1, *bytes + size);
        tests.extend(maker.test);
    }
    let mut places = Vec::from_iter(places);
    places.sort_by_key(|(_, (_, bytes, _))| std::cmp::Reverse(*bytes));
    for (place, (blocks, bytes, tests)) in places {
        let tests = tests.into_iter().filter_map(test_program::name).collect();
        failure::fail(&Violation {
            problem: Problem::Fault(Fault::Leak { blocks, bytes, tests }),
            event: Event { action: Action::Allocate, place: Place(place) },
            address: 0,
            size: bytes,
            allocation: None,
            pointer: None,
            ancestry: Vec::new(),
            details: Default::default(),
        });
    }
}
