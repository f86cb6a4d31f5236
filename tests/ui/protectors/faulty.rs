//! Other pointers must leave a reference argument's bytes alone until the call ends.

include!("../../support/cases.rs");

use std::alloc::{Layout, dealloc};
use std::cell::Cell;

/// Covers protect-1: a shared argument.
fn write_under_shared() {
    fn audit(_balance: &u32, alias: *mut u32) {
        unsafe { *alias = 0 }; //~ ERROR: running call
    }
    let raw: *mut u32 = &mut 1;
    audit(unsafe { &*raw }, raw);
}

/// Covers protect-1: a mutable argument.
fn write_under_mutable() {
    fn audit(_balance: &mut u32, alias: *mut u32) {
        unsafe { *alias = 0 }; //~ ERROR: running call
    }
    let raw: *mut u32 = &mut 1;
    audit(unsafe { &mut *raw }, raw);
}

/// Covers protect-1: a mutable reference to a cell.
fn write_under_mutable_cell() {
    fn audit(_balance: &mut Cell<u32>, alias: *mut u32) {
        unsafe { *alias = 0 }; //~ ERROR: running call
    }
    let raw: *mut Cell<u32> = &mut Cell::new(1);
    audit(unsafe { &mut *raw }, raw.cast());
}

/// Covers protect-1: the protector belongs to a call further up the stack.
fn write_under_outer_call() {
    fn outer(_balance: &u32, work: impl Fn(u32)) {
        (0..3).for_each(work);
    }
    let raw: *mut u32 = &mut 1;
    outer(unsafe { &*raw }, |round| {
        if round == 2 {
            unsafe { *raw = 0 }; //~ ERROR: running call
        }
    });
}

/// Covers protect-4: a mutable reference.
fn write_after_foreign_read() {
    fn double(balance: &mut u32, alias: *const u32) {
        let amount = unsafe { *alias };
        *balance = 2 * amount; //~ ERROR: another pointer has read
    }
    let raw: *mut u32 = &mut 1;
    double(unsafe { &mut *raw }, raw);
}

/// Covers protect-4: a box.
fn box_write_after_foreign_read() {
    fn double(mut balance: Box<u32>, alias: *const u32) {
        let amount = unsafe { *alias };
        *balance = 2 * amount; //~ ERROR: another pointer has read
    }
    let raw = Box::into_raw(Box::new(1));
    double(unsafe { Box::from_raw(raw) }, raw);
}

/// Covers protect-4: outside the argument's range.
fn write_outside_after_foreign_read() {
    fn double_next(first: &mut u32, second: *const u32) {
        let amount = unsafe { *second };
        unsafe { *(first as *mut u32).add(1) = 2 * amount }; //~ ERROR: another pointer has read
    }
    let mut row = [1u32, 2];
    let start = row.as_mut_ptr();
    unsafe { double_next(&mut *start, start.add(1)) };
}

/// Covers protect-5.
fn read_under_activated_box() {
    fn settle(mut balance: Box<u32>, alias: *const u32) {
        *balance = 0;
        observe(unsafe { *alias }); //~ ERROR: running call
    }
    let raw = Box::into_raw(Box::new(1));
    settle(unsafe { Box::from_raw(raw) }, raw);
}

/// Covers protect-5: once forgotten.
fn read_under_forgotten_box() {
    fn settle(mut balance: Box<u32>, alias: *const u32) {
        *balance = 0;
        std::mem::forget(balance);
        observe(unsafe { *alias }); //~ ERROR: running call
    }
    let raw = Box::into_raw(Box::new(1));
    settle(unsafe { Box::from_raw(raw) }, raw);
}

/// Covers protect-6: two mutable arguments. Either one's protector forbids the write.
fn two_mutable_arguments() {
    fn transfer(from: &mut u32, _to: &mut u32) {
        *from = 0; //~ ERROR: argument
    }
    let raw: *mut u32 = &mut 1;
    unsafe { transfer(&mut *raw, &mut *raw) };
}

/// Covers protect-6: a shared argument, then a mutable one.
fn shared_and_mutable_arguments() {
    fn transfer(_from: &u32, to: &mut u32) {
        *to = 0; //~ ERROR: running call
    }
    let raw: *mut u32 = &mut 1;
    unsafe { transfer(&*raw, &mut *raw) };
}

/// Covers protect-6: a plain argument and a cell.
fn shared_and_cell_arguments() {
    fn transfer(from: &u32, to: &Cell<u32>) {
        to.set(*from + 1); //~ ERROR: running call
    }
    let raw: *mut u32 = &mut 1;
    unsafe { transfer(&*raw, &*raw.cast()) };
}

/// Covers protect-9.
fn write_where_argument_has_read() {
    fn scan(first: &u32, second: *mut u32) {
        observe(unsafe { *(first as *const u32).add(1) });
        unsafe { *second = 0 }; //~ ERROR: running call
    }
    let mut row = [1u32, 2];
    let start = row.as_mut_ptr();
    unsafe { scan(&*start, start.add(1)) };
}

/// Covers protect-12: returning repeats the argument's write, which the new pointer had not seen.
fn pointer_made_during_the_call() {
    fn mark(first: &mut u32, second: *mut u32) -> *mut u32 {
        *first = 0;
        unsafe { &mut *second }
    }
    let mut row = [1u32, 2];
    let start = row.as_mut_ptr();
    let second = unsafe { mark(&mut *start, start.add(1)) };
    observe(unsafe { *second.sub(1) }); //~ ERROR: invalidated
}

/// Covers protect-13: the value's own `drop` has returned by the time of the write.
fn write_to_value_being_dropped() {
    struct Notifier(*mut bool);
    impl Drop for Notifier {
        fn drop(&mut self) {
            unsafe { *self.0 = true }; //~ ERROR: running call
        }
    }
    struct Session {
        closed: bool,
        notifier: Notifier,
    }
    let notifier = Notifier(std::ptr::null_mut());
    let session = Box::into_raw(Box::new(Session { closed: false, notifier }));
    unsafe {
        (*session).notifier.0 = &raw mut (*session).closed;
        session.drop_in_place();
    }
}

/// Covers protect-14: through the argument itself.
fn free_through_argument() {
    fn retire(entry: &mut u32) {
        unsafe { dealloc((entry as *mut u32).cast(), Layout::new::<u32>()) }; //~ ERROR: running call
    }
    retire(Box::leak(Box::new(1)));
}

/// Covers protect-14: through its owner.
fn free_through_owner() {
    fn retire(_entry: &u32, owner: *mut u32) {
        unsafe { dealloc(owner.cast(), Layout::new::<u32>()) }; //~ ERROR: running call
    }
    let owner = Box::into_raw(Box::new(1));
    retire(unsafe { &*owner }, owner);
}

/// Covers protect-14: wrapped in a struct that is passed in registers.
fn free_under_small_struct() {
    struct Cursor<'a>(&'a u32, usize);
    fn retire(_cursor: Cursor, owner: *mut u32) {
        unsafe { dealloc(owner.cast(), Layout::new::<u32>()) }; //~ ERROR: running call
    }
    let owner = Box::into_raw(Box::new(1));
    retire(Cursor(unsafe { &*owner }, 0), owner);
}

/// Covers protect-14: wrapped in a struct that is passed in memory.
fn free_under_large_struct() {
    struct Cursor<'a>([usize; 4], Option<&'a mut u32>);
    fn retire(_cursor: Cursor, owner: *mut u32) {
        unsafe { dealloc(owner.cast(), Layout::new::<u32>()) }; //~ ERROR: running call
    }
    let owner = Box::into_raw(Box::new(1));
    retire(Cursor([0; 4], Some(unsafe { &mut *owner })), owner);
}

/// Covers protect-16: the free writes the plain field through a shared reference.
fn free_through_partly_cell_argument() {
    struct Counted {
        count: Cell<u32>,
        payload: u32,
    }
    fn release(counted: &Counted) {
        let block = counted as *const Counted as *mut u8;
        unsafe { dealloc(block, Layout::new::<Counted>()) }; //~ ERROR: derived from a shared reference
    }
    release(Box::leak(Box::new(Counted { count: Cell::new(1), payload: 2 })));
}

/// Covers protect-17.
fn free_through_empty_argument() {
    fn release(marker: &mut ()) {
        unsafe { dealloc((marker as *mut ()).cast(), Layout::new::<u64>()) }; //~ ERROR: running call
    }
    release(unsafe { &mut *Box::into_raw(Box::new(4u64)).cast() });
}

cases![
    write_under_shared,
    write_under_mutable,
    write_under_mutable_cell,
    write_under_outer_call,
    write_after_foreign_read,
    box_write_after_foreign_read,
    write_outside_after_foreign_read,
    read_under_activated_box,
    read_under_forgotten_box,
    two_mutable_arguments,
    shared_and_mutable_arguments,
    shared_and_cell_arguments,
    write_where_argument_has_read,
    pointer_made_during_the_call,
    write_to_value_being_dropped,
    free_through_argument,
    free_through_owner,
    free_under_small_struct,
    free_under_large_struct,
    free_through_partly_cell_argument,
    free_through_empty_argument,
];
