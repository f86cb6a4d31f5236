//! Reads the environment, before anything is checked.

use std::ffi::{CStr, c_char};
use std::sync::atomic::Ordering::Relaxed;

use crate::{journal, limits, options, output, suppressions, test_program};

/// The exit code for a `BSAN_OPTIONS` that cannot be understood.
const USAGE_EXIT_CODE: i32 = 2;

/// # Safety
///
/// `environment` is null, or an array of C strings that ends with a null pointer.
pub unsafe fn start(environment: *const *const c_char) {
    if environment.is_null() {
        return;
    }
    let entries = (0..)
        // SAFETY: the walk stops at the array's null pointer.
        .map(|index| unsafe { *environment.add(index) })
        .take_while(|entry| !entry.is_null())
        // SAFETY: each entry before the null pointer is a C string.
        .map(|entry| unsafe { CStr::from_ptr(entry) }.to_bytes());
    let variable = |name: &str| options::value_in(entries.clone(), name);
    match variable("BSAN_OPTIONS").map(options::parse) {
        None => {}
        Some(Ok(options)) => {
            let options = options::OPTIONS.get_or_init(|| options);
            if options.help {
                output::to_stderr(&options::help());
            }
        }
        Some(Err(message)) => {
            output::to_stderr(&format!(
                "error: invalid BSAN_OPTIONS: {message}\n\
                 help: BSAN_OPTIONS=help=1 lists the options\n"
            ));
            output::exit(USAGE_EXIT_CODE);
        }
    }
    if variable(bsan_abi::entry::HOSTED_VARIABLE).is_some() {
        options::IS_HOSTED.store(true, Relaxed);
    }
    _ = limits::LISTENER.set(journal::append_line);
    suppressions::start(variable);
    journal::start(variable);
    if options::get().halt_on_error == Some(false) {
        test_program::watch_exit();
    }
}
