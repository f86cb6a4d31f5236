//! Sorting and searching with a comparison function.

use core::ffi::c_void;
use core::mem::transmute;

use crate::call::{call_out, interceptors};
use crate::heap::Scratch;
use crate::pointer::Pointer;
use crate::shadow;
use crate::system::WORD;

/// A comparison of two arguments can be called like this too: it ignores the third register.
type Compare = unsafe extern "C" fn(usize, usize, usize) -> i32;

struct Comparison {
    function: usize,
    array: Pointer,
    /// The context of `qsort_r`, or the key of `bsearch`.
    extra: Pointer,
}

impl Comparison {
    /// # Safety
    /// The arguments must be what the program's function expects.
    unsafe fn call(&self, arguments: [Pointer; 3]) -> i32 {
        let [left, right, context] = arguments.map(|argument| argument.address);
        // SAFETY: the caller's promise.
        let call = || unsafe { transmute::<usize, Compare>(self.function)(left, right, context) };
        call_out(self.function, arguments.map(|argument| argument.provenance), call).0
    }
}

unsafe extern "C" fn compare_at_offsets(
    left: *const c_void,
    right: *const c_void,
    comparison: *mut c_void,
) -> i32 {
    // SAFETY: `sort` passes its comparison, and an array of offsets.
    unsafe {
        let comparison = &*comparison.cast::<Comparison>();
        let element = |offset: *const c_void| comparison.array.plus(*offset.cast::<usize>());
        comparison.call([element(left), element(right), comparison.extra])
    }
}

unsafe extern "C" fn compare_with_key(comparison: *const c_void, element: *const c_void) -> i32 {
    // SAFETY: `bsearch` passes its comparison in the place of the key.
    unsafe {
        let comparison = &*comparison.cast::<Comparison>();
        let element = comparison.array.derive(Pointer::unknown(element as usize));
        comparison.call([comparison.extra, element, Pointer::NULL])
    }
}

/// Has libc sort the elements' offsets, so that nothing moves while comparisons load pointers from
/// the array. Then moves each element together with its shadow.
///
/// # Safety
/// As for `qsort`, which `real` must call.
unsafe fn sort(mut comparison: Comparison, count: usize, size: usize, real: impl FnOnce()) {
    if count < 2 || size == 0 {
        return;
    }
    let (array, total) = (comparison.array, count.saturating_mul(size));
    array.read(total);
    let Some(scratch) = Scratch::new(count.saturating_mul(WORD).saturating_add(total)) else {
        array.write(total);
        return real();
    };
    let sorted = scratch.address + count * WORD;
    let move_bytes = |to: usize, from: usize, size| {
        // SAFETY: one range lies in the array and the other in the scratch memory.
        unsafe {
            (to as *mut u8).copy_from_nonoverlapping(from as *const u8, size);
            shadow::copy(to, from, size);
        }
    };
    let offsets = scratch.address as *mut usize;
    // SAFETY: the scratch memory starts with room for `count` offsets.
    unsafe {
        (0..count).for_each(|index| offsets.add(index).write(index * size));
        let context = (&raw mut comparison).cast();
        libc::qsort_r(offsets.cast(), count, WORD, Some(compare_at_offsets), context);
        array.check_write(total);
        for index in 0..count {
            move_bytes(sorted + index * size, array.address + *offsets.add(index), size);
        }
    }
    // SAFETY: as for `move_bytes`.
    unsafe {
        array.raw::<u8>().copy_from_nonoverlapping(sorted as *const u8, total);
        shadow::copy_through(array.address, sorted, total, array.provenance);
    }
    scratch.free();
}

interceptors! { real;
    fn qsort(array: Pointer, count: usize, size: usize, function: usize) -> () {
        sort(Comparison { function, array, extra: Pointer::NULL }, count, size, real)
    }
    fn qsort_r(array: Pointer, count: usize, size: usize, function: usize, extra: Pointer) -> () {
        sort(Comparison { function, array, extra }, count, size, real)
    }
    fn bsearch(key: Pointer, array: Pointer, count: usize, size: usize, function: usize) -> Pointer {
        let comparison = Comparison { function, array, extra: key };
        let context = (&raw const comparison).cast();
        let found = libc::bsearch(context, array.raw(), count, size, Some(compare_with_key));
        array.derive(Pointer::unknown(found as usize))
    }
}
