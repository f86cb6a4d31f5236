// Shown in docs/reports.md.
include!("../../support/cases.rs");

use std::ffi::{CString, c_char};

unsafe extern "C" {
    fn strlen(text: *const c_char) -> usize;
}

fn faulty() {
    let name = CString::new("bsan").unwrap().as_ptr();
    unsafe { strlen(name) }; //~ ERROR: use after free
}

fn repaired() {
    let name = CString::new("bsan").unwrap();
    assert_eq!(unsafe { strlen(name.as_ptr()) }, 4);
}

cases![faulty, repaired];
