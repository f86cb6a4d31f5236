//! Programs that a shortcut of the pass or of the core could get wrong.

include!("../../support/cases.rs");

use std::hint::black_box;
use std::panic::{catch_unwind, set_hook};

fn guard_made_just_before_a_panic() {
    struct Guard(*mut u64, [usize; 2]);
    impl Drop for Guard {
        fn drop(&mut self) {
            unsafe { *self.0 = self.1[0] as u64 }; //~[guard_made_just_before_a_panic] ERROR: use after free
        }
    }
    #[inline(never)]
    fn give_up(count: *mut u64) {
        let _guard = Guard(count, [1, 2]);
        panic!()
    }
    set_hook(Box::new(|_| {}));
    let block = Box::into_raw(Box::new(0));
    drop(unsafe { Box::from_raw(block) });
    give_up(block);
}

fn read_after_a_slice_that_may_dangle() {
    #[inline(never)]
    unsafe fn run(held: &mut u8, alias: *mut u8, count: usize) -> usize {
        *held = 1;
        let start = if count == 0 { std::ptr::dangling() } else { alias };
        let slice = unsafe { std::slice::from_raw_parts(start, count) };
        slice.len() + unsafe { *alias } as usize //~[read_after_a_slice_that_may_dangle] ERROR: running call
    }
    let raw = Box::into_raw(Box::new(1));
    black_box(unsafe { run(&mut *raw, raw, black_box(0)) });
}

fn write_where_the_cached_range_has_moved() {
    #[inline(never)]
    unsafe fn run(owner: *mut u8, child: *mut u8) {
        unsafe {
            child.wrapping_add(64).write_bytes(1, 960);
            *child.wrapping_add(56).cast::<u64>() = 2;
            *owner.wrapping_add(184) = 3;
            *child.wrapping_add(184) = 4; //~[write_where_the_cached_range_has_moved] ERROR: invalidated
        }
    }
    let owner = Box::into_raw(Box::new([0_u64; 128]));
    unsafe { run(owner.cast(), std::ptr::from_mut(&mut *owner).cast()) };
}

/// The landing pad has nothing to do but end the argument, which an abandoned call still protects.
fn moved_argument_ends_while_unwinding() {
    struct Idle;
    impl Drop for Idle {
        fn drop(&mut self) {}
    }
    #[inline(never)]
    fn fail(words: &mut [u64; 8]) {
        black_box(words.as_mut_ptr());
        assert!(black_box(false));
    }
    #[inline(never)]
    fn own(mut words: [u64; 8]) {
        let _idle = Idle;
        fail(&mut words);
    }
    set_hook(Box::new(|_| {}));
    assert!(catch_unwind(|| own([0; 8])).is_err());
}

cases![
    guard_made_just_before_a_panic,
    read_after_a_slice_that_may_dangle,
    write_where_the_cached_range_has_moved,
    moved_argument_ends_while_unwinding,
];
