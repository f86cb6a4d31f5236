//! A pointer that the environment hands back still belongs to its allocation.
//@ cause: The pointer passes through the C library, which is not checked, and returns with unknown
//@ cause: provenance.

include!("../../support/cases.rs");

use std::ffi::{CString, c_char, c_int};

unsafe extern "C" {
    fn getenv(name: *const c_char) -> *mut c_char;
    fn putenv(entry: *mut c_char) -> c_int;
}

fn entry_freed_while_listed() {
    let entry = CString::new("SAMPLE=a value that is long enough").unwrap().into_raw();
    unsafe {
        putenv(entry);
        let value = getenv(c"SAMPLE".as_ptr());
        drop(CString::from_raw(entry));
        observe(*value); //~ ERROR: use after free
    }
}

cases![entry_freed_while_listed];
