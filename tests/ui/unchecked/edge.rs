//! What unchecked code can see or overwrite counts from the moment that it has the pointer.
//@ unchecked: auxiliary/edge.c

include!("../../support/cases.rs");

use std::ptr::null_mut;

#[repr(C)]
struct Request {
    buffer: *mut i64,
}

#[repr(C)]
struct Large {
    target: *mut i64,
    padding: [i64; 3],
}

type Done = extern "C" fn(*mut Request);

unsafe extern "C" {
    static mut library_current: *mut i64;
    static mut library_next: *mut i64;
    fn submit(request: *mut Request, buffer: *mut i64, done: Done);
    fn submit_on_a_thread(request: *mut Request, buffer: *mut i64, done: Done);
    fn visit(context: *mut i64, each: extern "C" fn(usize));
    fn handle_of_result(make: extern "C" fn() -> *mut i64) -> usize;
    fn handle_of_struct(large: Large) -> usize;
    fn handle_of_returned_struct(make: extern "C" fn() -> Large) -> usize;
    fn handle_of_output(make: extern "C" fn(*mut *mut i64)) -> usize;
    fn handle_of_current() -> usize;
    fn handle_of_remembered() -> usize;
    fn set_current(pointer: *mut i64);
    fn set_programs(pointer: *mut i64);
    fn advance();
    fn remember(place: *mut *mut i64);
    fn set_remembered(pointer: *mut i64);
    fn mmap(at: usize, size: usize, access: i32, flags: i32, file: i32, from: i64) -> *mut *mut i64;
}

#[unsafe(export_name = "program_current")]
static mut PROGRAM_CURRENT: *mut i64 = null_mut();

extern "C" fn new_number() -> *mut i64 {
    Box::into_raw(Box::new(1))
}

extern "C" fn use_handle(handle: usize) {
    unsafe { *(handle as *mut i64) += 1 };
}

/// Puts an invalidated pointer in a place, and returns a good one with the same address.
unsafe fn put_stale(place: *mut *mut i64) -> *mut i64 {
    let owner = new_number();
    unsafe {
        *place = &mut *owner;
        *owner = 2;
    }
    owner
}

/// By the time of the write, the place no longer shows where the pointer came from.
unsafe fn take_and_write(place: *mut *mut i64) {
    unsafe { *place.replace(null_mut()) = 3 };
}

extern "C" fn finish(request: *mut Request) {
    unsafe { take_and_write(&raw mut (*request).buffer) };
}

fn overwritten_before_a_callback() {
    let mut request = Request { buffer: null_mut() };
    for submit in [submit, submit_on_a_thread] {
        unsafe {
            let owner = put_stale(&raw mut request.buffer);
            submit(&raw mut request, owner, finish);
        }
    }
}

fn argument_comes_to_a_callback_as_an_integer() {
    unsafe { visit(new_number(), use_handle) };
}

fn results_of_callbacks_come_back_as_integers() {
    extern "C" fn in_struct() -> Large {
        Large { target: new_number(), padding: [0; 3] }
    }
    extern "C" fn as_output(place: *mut *mut i64) {
        unsafe { *place = new_number() };
    }
    unsafe {
        use_handle(handle_of_result(new_number));
        use_handle(handle_of_returned_struct(in_struct));
        use_handle(handle_of_output(as_output));
    }
}

fn field_of_a_struct_by_value_comes_back_as_an_integer() {
    use_handle(unsafe { handle_of_struct(Large { target: new_number(), padding: [0; 3] }) });
}

fn pointer_in_its_variable_comes_back_as_an_integer() {
    unsafe {
        library_current = new_number();
        let handle = handle_of_current();
        library_current = null_mut();
        use_handle(handle);
    }
}

fn pointer_in_a_place_that_it_knows_comes_back_as_an_integer() {
    let place = Box::into_raw(Box::new(null_mut()));
    unsafe {
        remember(place);
        *place = new_number();
        use_handle(handle_of_remembered());
    }
}

fn overwritten_in_its_variable() {
    unsafe {
        set_current(put_stale(&raw mut library_current));
        take_and_write(&raw mut library_current);
        library_next = put_stale(&raw mut library_current);
        advance();
        take_and_write(&raw mut library_current);
    }
}

fn overwritten_in_an_exported_variable() {
    unsafe {
        set_programs(put_stale(&raw mut PROGRAM_CURRENT));
        *PROGRAM_CURRENT = 3;
    }
}

fn overwritten_in_a_mapping() {
    const PRIVATE_AND_ANONYMOUS: i32 = 0x22;
    unsafe {
        let place = mmap(0, 4096, 3, PRIVATE_AND_ANONYMOUS, -1, 0);
        remember(place);
        set_remembered(put_stale(place));
        take_and_write(place);
    }
}

/// The library has no other pointer to the number that it could have put there.
fn pointer_in_its_variable_is_still_checked() {
    unsafe {
        put_stale(&raw mut library_current);
        handle_of_current();
        *library_current = 3; //~ ERROR: invalidated
    }
}

cases![
    overwritten_before_a_callback,
    argument_comes_to_a_callback_as_an_integer,
    results_of_callbacks_come_back_as_integers,
    field_of_a_struct_by_value_comes_back_as_an_integer,
    pointer_in_its_variable_comes_back_as_an_integer,
    pointer_in_a_place_that_it_knows_comes_back_as_an_integer,
    overwritten_in_its_variable,
    overwritten_in_an_exported_variable,
    overwritten_in_a_mapping,
    pointer_in_its_variable_is_still_checked,
];
