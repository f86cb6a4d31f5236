//! Protectors of calls that do not return on the thread's own stack, and of a reference's twin.

include!("../../support/cases.rs");

use std::cell::Cell;
use std::ffi::c_void;

unsafe extern "C-unwind" {
    fn pthread_create(thread: *mut usize, attributes: usize, start: Start, value: *mut u32) -> i32;
    fn pthread_join(thread: usize, result: usize) -> i32;
    fn pthread_exit(result: usize) -> !;
    fn getpid() -> i32;
}

type Start = extern "C-unwind" fn(&mut u32) -> *mut c_void;

#[inline(never)]
fn set(value: &mut u32) {
    *value = 1;
    unsafe { getpid() };
}

extern "C" fn set_and_overwrite(owner: *mut u32) {
    unsafe {
        set(&mut *owner);
        *owner = 2;
    }
}

fn call_on_another_stack() {
    let (mut stack, owner) = (vec![0u128; 1 << 16], Box::into_raw(Box::new(0)));
    static mut OWNER: *mut u32 = std::ptr::null_mut();
    extern "C" fn start() {
        set_and_overwrite(unsafe { OWNER });
    }
    unsafe {
        OWNER = owner;
        std::arch::asm!(
            "xchg rsp, r12", "call {start}", "mov rsp, r12",
            start = sym start, inout("r12") stack.as_mut_ptr_range().end => _, clobber_abi("C"),
        );
        assert_eq!(*owner, 2);
    }
}

fn thread_exits_inside_a_call() {
    extern "C-unwind" fn hold_and_exit(value: &mut u32) -> *mut c_void {
        *value = 1;
        unsafe { pthread_exit(0) }
    }
    let (mut thread, owner) = (0, Box::into_raw(Box::new(0)));
    unsafe {
        assert_eq!(pthread_create(&mut thread, 0, hold_and_exit, owner), 0);
        assert_eq!(pthread_join(thread, 0), 0);
        *owner += 1;
        assert_eq!(*owner, 2);
    }
}

/// The plain byte comes first: all that follows a cell may be an unsized tail.
#[repr(C)]
struct Mixed(u8, Cell<u8>);

static mut KEPT: *const Mixed = std::ptr::null();

#[inline(never)]
fn overwrite_beside(_held: &Mixed, owner: *mut Mixed) {
    unsafe { (*owner).0 = 1 }; //~[twin_of_an_unprotected_reference] ERROR: a running call holds
}

#[inline(never)]
fn pass_on_kept(owner: *mut Mixed) {
    overwrite_beside(unsafe { &*KEPT }, owner);
}

fn twin_of_an_unprotected_reference() {
    let owner = Box::into_raw(Box::new(Mixed(0, Cell::new(0))));
    unsafe { KEPT = &*owner };
    pass_on_kept(owner);
}

cases![call_on_another_stack, thread_exits_inside_a_call, twin_of_an_unprotected_reference];
