//! Where the test harness hands over its tests.

use std::ffi::c_char;

use crate::{crash, journal, test_output, test_program};

/// # Safety
/// As for [`test_program::begin`].
#[unsafe(no_mangle)]
unsafe extern "C" fn __bsan_tests_begin(
    mode: u8,
    names: *const c_char,
    name_count: usize,
    arguments: *const c_char,
    argument_count: usize,
    read_output: test_output::Reader,
) {
    // SAFETY: the caller's promise.
    unsafe { test_program::begin(mode, names, name_count, arguments, argument_count, read_output) };
    // A test may start a test program in order to see it abort.
    if mode == test_program::ALONE || journal::is_started_by_cargo() {
        crash::watch();
    }
}
