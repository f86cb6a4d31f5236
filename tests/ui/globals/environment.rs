//! The environment holds pointers on the program's behalf.

include!("../../support/cases.rs");

use std::env;
use std::ffi::{CStr, CString, c_char, c_int};

unsafe extern "C" {
    static environ: *const *const c_char;
    fn getenv(name: *const c_char) -> *mut c_char;
    fn putenv(entry: *mut c_char) -> c_int;
}

fn set_read_and_remove() {
    for index in 0..40 {
        unsafe { env::set_var(format!("SAMPLE_{index}"), "x".repeat(index)) };
    }
    unsafe { env::remove_var("SAMPLE_7") };
    assert_eq!(env::var("SAMPLE_3").unwrap(), "xxx");
    assert_eq!(env::vars().filter(|(name, _)| name.starts_with("SAMPLE_")).count(), 39);
    let entries = (0..).take_while(|&index| unsafe { !(*environ.add(index)).is_null() });
    assert_eq!(entries.count(), env::vars_os().count());
}

fn entry_edited_in_place() {
    let entry = CString::new("SAMPLE=old").unwrap().into_raw();
    unsafe {
        putenv(entry);
        *entry.add(7) = b'O' as c_char;
        assert_eq!(CStr::from_ptr(getenv(c"SAMPLE".as_ptr())), c"Old");
    }
    assert_eq!(env::var("SAMPLE").unwrap(), "Old");
}

fn value_of_dropped_variable() {
    unsafe { env::set_var("SAMPLE", "value") };
    let value = env::var("SAMPLE").unwrap().as_ptr();
    observe(unsafe { *value }); //~ ERROR: use after free
}

cases![set_read_and_remove, entry_edited_in_place, value_of_dropped_variable];
