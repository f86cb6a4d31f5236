//! The second look at a value or an address, when inline code has found it doubtful.

use core::ptr::with_exposed_provenance;

use bsan_abi::checks::unwritten::{FILL, ones};
use bsan_abi::checks::{Claim, Purpose, Rule};
use bsan_abi::{Site, entry};

use crate::shadow::marks;
use crate::switches;
use crate::system::WORD;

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

/// Only the bytes up to the first difference decide the result, and the others may be many.
#[unsafe(no_mangle)]
unsafe extern "C" fn __bsan_compared(
    size: usize,
    site: *const Site,
    left: usize,
    left_rule: &Rule,
    left_origin: u64,
    right: usize,
    right_rule: &Rule,
    right_origin: u64,
) {
    // SAFETY: checked code is about to compare these bytes.
    if unsafe { !may_meet_fill([left, right], size) } || switches::marked_bytes() == 0 {
        return;
    }
    let sides = [(left, left_rule, left_origin), (right, right_rule, right_origin)];
    for offset in 0..size {
        // SAFETY: as above, and the other arguments are the checked caller's own.
        unsafe {
            let bytes = [left, right].map(|start| read::<u8>(start + offset));
            for (byte, (start, rule, origin)) in bytes.into_iter().zip(sides) {
                if byte == FILL && marks::of(start + offset, 1) != 0 {
                    return entry::__bsan_bad_value(start + offset, 0, rule, origin, site, 1);
                }
            }
            if bytes[0] != bytes[1] {
                return;
            }
        }
    }
}

/// Whether a comparison of two ranges may come to a byte with the fill.
///
/// # Safety
/// Both must be readable.
#[inline(always)]
unsafe fn may_meet_fill([left, right]: [usize; 2], size: usize) -> bool {
    // SAFETY: the caller's promise.
    unsafe {
        if size < WORD {
            return (0..size)
                .any(|at| read::<u8>(left + at) == FILL || read::<u8>(right + at) == FILL);
        }
        let mut at = 0;
        loop {
            let (one, other) = (read::<u64>(left + at), read::<u64>(right + at));
            let is_met = has_fill(one) | has_fill(other);
            if is_met || one != other || at == size - WORD {
                return is_met;
            }
            at = (at + WORD).min(size - WORD);
        }
    }
}

/// # Safety
/// A `T` must be readable there.
#[inline(always)]
unsafe fn read<T>(address: usize) -> T {
    // SAFETY: the caller's promise.
    unsafe { with_exposed_provenance::<T>(address).read_unaligned() }
}

#[inline(always)]
fn has_fill(word: u64) -> bool {
    let zeros = word ^ (ones(8) * u64::from(FILL));
    zeros.wrapping_sub(ones(8)) & !zeros & (ones(8) << 7) != 0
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
