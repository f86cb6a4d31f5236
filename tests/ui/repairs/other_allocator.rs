// Shown in docs/reports.md.
include!("../../support/cases.rs");

use std::ffi::{CStr, CString, c_char};

unsafe extern "C" {
    fn strdup(text: *const c_char) -> *mut c_char;
    fn free(block: *mut c_char);
}

fn faulty() {
    let copy = unsafe { strdup(c"bsan".as_ptr()) };
    drop(unsafe { CString::from_raw(copy) }); //~ ERROR: memory from `malloc` is freed with Rust's global allocator
}

fn repaired() {
    let copy = unsafe { strdup(c"bsan".as_ptr()) };
    let owned = unsafe { CStr::from_ptr(copy) }.to_owned();
    unsafe { free(copy) };
    assert_eq!(owned, c"bsan");
}

cases![faulty, repaired];
