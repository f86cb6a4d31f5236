//! The pointers stored in a block that an allocator may move.

use core::mem::MaybeUninit;

use super::Scratch;
use crate::shadow;
use crate::system::WORD;

/// Keeps a block's shadow elsewhere while `reallocate` runs. Afterwards would be too late: the
/// allocator may have overwritten it, or given the old address to another thread.
///
/// # Safety
/// `reallocate` must return a block of `size` bytes with the old contents, or zero if it fails.
pub unsafe fn carrying_shadow(
    old: usize,
    old_size: usize,
    size: usize,
    reallocate: impl FnOnce() -> usize,
) -> usize {
    if !shadow::holds_provenance(old, old_size) {
        return reallocate();
    }
    // Only the shadow of the spare memory is used.
    let small = MaybeUninit::<[usize; 64]>::uninit();
    let offset = old % WORD;
    let span = (offset + old_size).next_multiple_of(WORD);
    let large = if span > size_of_val(&small) { Some(Scratch::new(span)) } else { None };
    let spare = match &large {
        None => small.as_ptr().expose_provenance(),
        Some(Some(scratch)) => scratch.address,
        Some(None) => {
            shadow::clear(old, old_size);
            return reallocate();
        }
    };
    shadow::copy_words(spare, old - offset, span);
    shadow::clear(old, old_size);
    let new = reallocate();
    let (home, kept) = if new == 0 { (old, old_size) } else { (new, old_size.min(size)) };
    // The marks of part of a word are believed only with its bytes, which the spare memory lacks.
    let is_whole = offset == 0 && home.is_multiple_of(WORD) && new != 0 && span <= size;
    let kept = if is_whole { span } else { kept };
    // SAFETY: the caller's promise, and the spare memory is as long as the old block.
    unsafe { shadow::copy(home, spare + offset, kept) };
    match large.flatten() {
        Some(scratch) => scratch.free(),
        None => shadow::clear(spare, span),
    }
    new
}
