//! Unwinding ends the protectors of the frames that it leaves, and no others.

include!("../../support/cases.rs");

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

/// Has nothing to drop, and so no landing pad.
#[inline(never)]
fn fail(balance: &mut u32) {
    *balance += 1;
    resume_unwind(Box::new(()));
}

fn caught(work: impl FnOnce()) {
    assert!(catch_unwind(AssertUnwindSafe(work)).is_err());
}

fn write_after_catching() {
    let raw = Box::into_raw(Box::new(0));
    for _ in 0..3 {
        caught(|| fail(unsafe { &mut *raw }));
        unsafe { *raw *= 2 };
    }
    assert_eq!(*unsafe { Box::from_raw(raw) }, 14);
}

fn write_in_cleanup() {
    struct Rollback(*mut u32);
    impl Drop for Rollback {
        fn drop(&mut self) {
            unsafe { *self.0 = 50 };
        }
    }
    #[inline(always)]
    fn inlined(balance: &mut u32) {
        fail(balance);
    }
    let mut balance = 0;
    let raw = &raw mut balance;
    caught(|| {
        let _rollback = Rollback(raw);
        inlined(unsafe { &mut *raw });
    });
    assert_eq!(balance, 50);
}

fn thread_dies_holding_an_argument() {
    let mut balance = 0;
    std::thread::scope(|scope| assert!(scope.spawn(|| fail(&mut balance)).join().is_err()));
    balance += 1;
    assert_eq!(balance, 2);
}

fn catching_frame_stays_protected() {
    fn guard(_watched: &u32, alias: *mut u32) {
        caught(|| fail(&mut 0));
        unsafe { *alias = 1 }; //~ ERROR: running call
    }
    let raw: *mut u32 = &mut 0;
    guard(unsafe { &*raw }, raw);
}

fn cleanup_runs_under_its_frame() {
    struct Rollback(*mut u32);
    impl Drop for Rollback {
        fn drop(&mut self) {
            unsafe { *self.0 = 50 }; //~ ERROR: running call
        }
    }
    fn guard(_watched: &u32, alias: *mut u32) {
        let _rollback = Rollback(alias);
        fail(&mut 0);
    }
    let raw: *mut u32 = &mut 0;
    caught(|| guard(unsafe { &*raw }, raw));
}

fn local_of_unwound_frame() {
    #[inline(never)]
    fn leak(out: *mut *const u32) {
        let mut local = 1;
        unsafe { *out = &raw const local };
        fail(&mut local);
    }
    let mut stale = std::ptr::null();
    caught(|| leak(&raw mut stale));
    observe(unsafe { *stale }); //~ ERROR: use after scope
}

cases![
    write_after_catching,
    write_in_cleanup,
    thread_dies_holding_an_argument,
    catching_frame_stays_protected,
    cleanup_runs_under_its_frame,
    local_of_unwound_frame,
];
