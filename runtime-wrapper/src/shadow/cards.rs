//! Which pages have shadow, and an index that finds them.
//!
//! Cards are grouped in chunks. A bitmap says which chunks ever had a card set, and a second one
//! says which words of the first are in use. Their bits are only ever set, so they need no lock.
//! Each chunk also says which of its groups may have a card set now, so that a large block with few
//! pointers is quick to clear again and again.

use core::ops::Range;
use core::sync::atomic::Ordering::{Relaxed, SeqCst};
use core::sync::atomic::{AtomicU8, AtomicU16, AtomicU64};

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
const GROUP: usize = CHUNK / u16::BITS as usize;
const BITS: usize = u64::BITS as usize;

static USED_GROUPS: [AtomicU16; CHUNKS] = [const { AtomicU16::new(0) }; _];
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
    index(address..address + 1);
    // A thread may have made the page its stack meanwhile.
    let _ = card(address).compare_exchange(CLEAR, SET, SeqCst, SeqCst);
    // Or have found its group empty.
    index(address..address + 1);
}

/// Gives the cards of these whole pages a value.
pub fn fill(pages: Range<usize>, value: u8) {
    for part in chunks(pages) {
        index(part.clone());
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

/// The groups that hold some bytes of one chunk.
fn groups_of(bytes: &Range<usize>) -> u16 {
    let [first, last] = [bytes.start, bytes.end - 1].map(|address| address % CHUNK / GROUP);
    (u16::MAX << first) & (u16::MAX >> (u16::BITS as usize - 1 - last))
}

/// The bytes lie in one chunk.
fn index(bytes: Range<usize>) {
    let (chunk, groups) = (chunk_of(bytes.start), groups_of(&bytes));
    if USED_GROUPS[chunk].load(SeqCst) & groups != groups {
        USED_GROUPS[chunk].fetch_or(groups, SeqCst);
    }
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

/// The parts of these whole pages, all in one chunk, that lie in a group which is in use.
#[inline(always)]
fn used_groups(pages: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    let mut used = USED_GROUPS[chunk_of(pages.start)].load(Relaxed) & groups_of(&pages);
    core::iter::from_fn(move || {
        let start = (used != 0)
            .then(|| pages.start / CHUNK * CHUNK + used.trailing_zeros() as usize * GROUP)?;
        used &= used - 1;
        Some(start.max(pages.start)..(start + GROUP).min(pages.end))
    })
}

/// Visits each of these whole pages, all in one chunk, whose card is not clear.
#[inline]
pub fn for_each_set(pages: Range<usize>, mut visit: impl FnMut(usize, u8)) {
    used_groups(pages).for_each(|part| for_each_set_in_group(part, &mut visit));
}

/// Likewise, and clears the card first unless it is a stack's. A store that races with this then sets
/// the card again.
#[inline]
pub fn take_each_set(pages: Range<usize>, mut visit: impl FnMut(usize)) {
    for part in used_groups(pages) {
        let mut is_empty = part.len() == GROUP;
        for_each_set_in_group(part.clone(), |page, value| {
            is_empty = false;
            if value == SET {
                card(page).store(CLEAR, Relaxed);
            }
            visit(page);
        });
        if is_empty {
            USED_GROUPS[chunk_of(part.start)].fetch_and(!groups_of(&part), SeqCst);
            for_each_set_in_group(part.clone(), |_, _| index(part.clone()));
        }
    }
}

#[inline(always)]
fn for_each_set_in_group(pages: Range<usize>, mut visit: impl FnMut(usize, u8)) {
    const EIGHT: usize = size_of::<u64>() * PAGE;
    for first in (pages.start / EIGHT * EIGHT..pages.end).step_by(EIGHT) {
        // SAFETY: eight cards are one aligned word, which is loaded whole.
        let values = unsafe { (card_of(first) as *const u64).read_volatile() };
        if values != 0 {
            for (position, value) in values.to_le_bytes().into_iter().enumerate() {
                let page = first + position * PAGE;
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
