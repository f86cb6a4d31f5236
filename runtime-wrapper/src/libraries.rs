//! Shared libraries that are unloaded, and whose addresses other memory may then take.

use core::ffi::{c_int, c_void};
use core::mem::transmute;
use core::ops::Range;
use core::sync::atomic::AtomicUsize;

use bsan_abi::{Thread, entry};

use crate::block::while_busy;
use crate::interpose::interposers;
use crate::shadow;
use crate::system::libc_function;

/// The addresses from each loaded object's first segment to its last, in order.
fn loaded() -> Vec<Range<usize>> {
    unsafe extern "C" fn add(
        object: *mut libc::dl_phdr_info,
        _: usize,
        list: *mut c_void,
    ) -> c_int {
        // SAFETY: the loader passes a valid description, and the vector that it was given.
        let (object, list) = unsafe { (&*object, &mut *list.cast::<Vec<Range<usize>>>()) };
        // SAFETY: the description says how many headers there are.
        let headers =
            unsafe { core::slice::from_raw_parts(object.dlpi_phdr, object.dlpi_phnum.into()) };
        let segments =
            headers.iter().filter(|header| header.p_type == libc::PT_LOAD).map(|header| {
                let start = object.dlpi_addr.wrapping_add(header.p_vaddr) as usize;
                start..start + header.p_memsz as usize
            });
        list.extend(segments.reduce(|first, later| first.start..later.end));
        0
    }
    let mut list = Vec::<Range<usize>>::new();
    // SAFETY: `add` expects this vector.
    while_busy(Thread::current(), || unsafe {
        libc::dl_iterate_phdr(Some(add), (&raw mut list).cast())
    });
    list.sort_unstable_by_key(|object| object.start);
    list
}

interposers! { call;
    fn dlclose(handle: usize) -> i32 {
        static ORIGINAL: AtomicUsize = AtomicUsize::new(0);
        let original = libc_function(c"dlclose", &ORIGINAL);
        entry::__bsan_unloading();
        let before = loaded();
        let result = transmute::<usize, unsafe extern "C" fn(usize) -> i32>(original)(handle);
        let after = loaded();
        for object in &before {
            if after.binary_search_by_key(&object.start, |kept| kept.start).is_err() {
                shadow::discard(object.start, object.len());
                entry::__bsan_unmapped(object.start, object.len(), true);
            }
        }
        while_busy(Thread::current(), || drop((before, after)));
        result
    }
}
