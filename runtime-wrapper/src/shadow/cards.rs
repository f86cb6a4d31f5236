//! Which pages have shadow, and an index that finds them.
//!
//! Cards are grouped in chunks. A bitmap says which chunks ever had a card set, and a second one
//! says which words of the first are in use. Bits are only ever set, so the index needs no lock.

use core::ops::Range;
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicU8, AtomicU64};

use bsan_abi::memory::{ADDRESS_MASK, CARD_SHIFT, card_of};

use crate::system::PAGE;

const _: () = assert!(PAGE == 1 << CARD_SHIFT);

pub const CLEAR: u8 = 0;
pub const SET: u8 = 1;
/// The page belongs to a thread's stack or a coroutine's. Its owner stores pointers without looking at the card.
pub const STACK: u8 = 2;

/// The program memory that one chunk of cards stands for.
const CHUNK: usize = 1024 * PAGE;
const CHUNKS: usize = (ADDRESS_MASK + 1) / CHUNK;
const BITS: usize = u64::BITS as usize;

static USED_CHUNKS: [AtomicU64; CHUNKS / BITS] = [const { AtomicU64::new(0) }; _];
static USED_WORDS: [AtomicU64; CHUNKS / BITS / BITS] = [const { AtomicU64::new(0) }; _];

#[inline(always)]
pub fn card(address: usize) -> &'static AtomicU8 {
    // SAFETY: every address has a card, mapped from start-up on.
    unsafe { &*(card_of(address) as *const AtomicU8) }
}

#[inline(always)]
pub fn is_set(address: usize) -> bool {
    card(address).load(Relaxed) != CLEAR
}

#[cold]
pub fn set(address: usize) {
    index(address);
    // A thread may have made the page its stack meanwhile.
    let _ = card(address).compare_exchange(CLEAR, SET, Relaxed, Relaxed);
}

/// Gives the cards of these whole pages a value.
pub fn fill(pages: Range<usize>, value: u8) {
    for part in chunks(pages) {
        index(part.start);
        let first = card(part.start).as_ptr().expose_provenance() as *mut u8;
        // SAFETY: the cards of one chunk are contiguous, and only their thread writes a stack's.
        unsafe { first.write_bytes(value, part.len() / PAGE) };
    }
}

fn chunk_of(address: usize) -> usize {
    (address & ADDRESS_MASK) / CHUNK
}

fn has_bit(bitmap: &[AtomicU64], bit: usize) -> bool {
    bitmap[bit / BITS].load(Relaxed) & 1 << (bit % BITS) != 0
}

fn index(address: usize) {
    let chunk = chunk_of(address);
    for (bitmap, bit) in [(&USED_WORDS[..], chunk / BITS), (&USED_CHUNKS[..], chunk)] {
        if !has_bit(bitmap, bit) {
            bitmap[bit / BITS].fetch_or(1 << (bit % BITS), Relaxed);
        }
    }
}

/// Cuts a range where chunks meet. The cards of each part are contiguous, and so is its shadow.
pub fn chunks(mut range: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    core::iter::from_fn(move || {
        let start = range.start;
        range.start = (start | (CHUNK - 1)).saturating_add(1).min(range.end);
        (start < range.end).then_some(start..range.start)
    })
}

/// Visits each of these whole pages, all in one chunk, whose card is not clear.
#[inline]
pub fn for_each_set(pages: Range<usize>, mut visit: impl FnMut(usize, u8)) {
    const GROUP: usize = size_of::<u64>() * PAGE;
    if !has_bit(&USED_CHUNKS, chunk_of(pages.start)) {
        return;
    }
    for group in (pages.start / GROUP * GROUP..pages.end).step_by(GROUP) {
        // SAFETY: a group's cards are one aligned word, which x86 loads whole.
        let values = unsafe { (card_of(group) as *const u64).read_volatile() };
        if values != 0 {
            for (position, value) in values.to_le_bytes().into_iter().enumerate() {
                let page = group + position * PAGE;
                if value != CLEAR && pages.contains(&page) {
                    visit(page, value);
                }
            }
        }
    }
}

/// The numbers of the bits that are set in one word of a bitmap.
fn bits_in(bitmap: &[AtomicU64], word: usize) -> impl Iterator<Item = usize> {
    let mut bits = bitmap[word].load(Relaxed);
    core::iter::from_fn(move || {
        let lowest = (bits != 0).then(|| word * BITS + bits.trailing_zeros() as usize);
        bits &= bits.wrapping_sub(1);
        lowest
    })
}

pub fn for_each_page_outside_stacks(mut visit: impl FnMut(usize)) {
    let words = (0..USED_WORDS.len()).flat_map(|word| bits_in(&USED_WORDS, word));
    for chunk in words.flat_map(|word| bits_in(&USED_CHUNKS, word)) {
        for_each_set(chunk * CHUNK..(chunk + 1) * CHUNK, |page, value| {
            if value == SET {
                visit(page);
            }
        });
    }
}
