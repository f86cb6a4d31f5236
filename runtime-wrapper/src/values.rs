//! The second look at a value or an address, when inline code has found it doubtful.

use bsan_abi::checks::{Claim, Purpose, Rule};
use bsan_abi::{Site, entry};

use crate::shadow::marks;
use crate::switches;

/// Marks new memory as never written. Of a large block it marks both ends, where most mistakes are, so
/// that the rest needs no shadow and no pages.
///
/// # Safety
/// As for [`marks::fill`].
#[inline(always)]
pub unsafe fn begin_unwritten(address: usize, size: usize) {
    let limit = switches::marked_bytes();
    if limit != 0 && address != 0 {
        let tail = size.saturating_sub(limit).min(limit);
        // SAFETY: the caller's promise.
        unsafe {
            marks::fill(address, size.min(limit));
            if tail != 0 {
                marks::fill(address + size - tail, tail);
            }
        }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __bsan_unwritten(address: usize, size: usize) {
    // SAFETY: the bytes are a slot's, and have just become uninitialised.
    unsafe { begin_unwritten(address, size) }
}

#[unsafe(no_mangle)]
extern "C" fn __bsan_written(address: usize, size: usize) {
    marks::erase(address, size);
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __bsan_marks(address: usize, size: usize) -> u64 {
    // SAFETY: checked code has just loaded these bytes.
    unsafe { marks::of(address, size) }
}

#[unsafe(no_mangle)]
extern "C" fn __bsan_carry_marks(address: usize, bits: u64) {
    marks::set(address, bits);
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __bsan_loaded(
    address: usize,
    value: u64,
    rule: &Rule,
    origin: u64,
    site: *const Site,
) {
    // SAFETY: checked code has just loaded these bytes.
    let bits = unsafe { marks::of(address, rule.size.into()) };
    if bits != 0 || !rule.allows(value) {
        // SAFETY: the arguments are the checked caller's own.
        unsafe { entry::__bsan_bad_value(address, value, rule, origin, site, bits) };
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __bsan_tolerated(
    address: usize,
    size: usize,
    claim: Claim,
    site: *const Site,
) {
    // Inline code believes the claim, and so sees only to the first word.
    if claim.purpose() == Purpose::Write {
        marks::erase(address, size);
    }
    if switches::is_strict_about_c() {
        // SAFETY: the arguments are the checked caller's own.
        unsafe { entry::__bsan_misaligned(address, claim, site) };
    }
}
