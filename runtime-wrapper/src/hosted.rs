//! The wrapper's part in checking an interpreter's buffers by address: padding and quarantine.

use core::ffi::c_char;
use core::sync::atomic::{AtomicBool, Ordering::Relaxed};

use bsan_abi::entry::{self, HOSTED_VARIABLE};

static IS_ON: AtomicBool = AtomicBool::new(false);

/// # Safety
/// `environment` is an array of C strings that ends with null, and nothing has been allocated yet.
pub unsafe fn decide(environment: *const *const c_char) {
    // SAFETY: the caller's promise.
    let entries = (0..).map(|index| unsafe { *environment.add(index) });
    let is_the_variable = |entry| {
        // SAFETY: the caller's promise.
        let entry = unsafe { core::ffi::CStr::from_ptr(entry) }.to_bytes();
        entry.strip_prefix(HOSTED_VARIABLE.as_bytes()).is_some_and(|rest| rest.starts_with(b"="))
    };
    IS_ON.store(entries.take_while(|entry| !entry.is_null()).any(is_the_variable), Relaxed);
}

#[inline(always)]
pub fn is_on() -> bool {
    IS_ON.load(Relaxed)
}

/// Puts a block in quarantine, and frees those that have been there long enough.
pub fn quarantine(mut address: usize, free: impl Fn(usize)) {
    // SAFETY: the core accepts any address.
    while let released @ 1.. = unsafe { entry::__bsan_quarantine(address) } {
        free(released);
        address = 0;
    }
}
