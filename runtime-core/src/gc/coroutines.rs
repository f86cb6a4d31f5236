//! The stacks of coroutines, whose words are roots like those of a thread's.
//!
//! Nothing says when one is freed, so they are read through the kernel, which survives that.

use std::collections::BTreeMap;
use std::ops::Range;

use super::roots;
use crate::sys::lock::Lock;

/// How much of a stack that nothing has announced is taken to be in use.
const UNKNOWN_DEPTH: usize = 32 << 10;

pub struct Stack {
    start: usize,
    /// Where it was last left.
    in_use_from: usize,
    /// The nursery that was told of that.
    nursery: u32,
}

/// By their ends. None overlap.
pub static STACKS: Lock<BTreeMap<usize, Stack>> = Lock::new(BTreeMap::new());

pub fn add_stack(bytes: Range<usize>) {
    let mut stacks = STACKS.lock();
    while let Some((&end, _)) = stacks
        .range(bytes.start.saturating_add(1)..)
        .next()
        .filter(|(_, old)| old.start < bytes.end)
    {
        stacks.remove(&end);
    }
    stacks.insert(bytes.end, Stack { start: bytes.start, in_use_from: bytes.end, nursery: 0 });
}

/// Returns the stack's end, unless it is unknown or this nursery has been given it already.
pub fn note_left(stack_pointer: usize, nursery: u32) -> Option<usize> {
    let mut stacks = STACKS.lock();
    let (&end, stack) = stacks.range_mut(stack_pointer..).next()?;
    (stack.start <= stack_pointer).then(|| stack.in_use_from = stack_pointer)?;
    (std::mem::replace(&mut stack.nursery, nursery) != nursery).then_some(end)
}

/// Each of these returns the number of words that it has scanned.
pub fn mark_running(stack_pointer: usize) -> usize {
    let stacks = STACKS.lock();
    let known = stacks.range(stack_pointer..).next().filter(|(_, it)| it.start <= stack_pointer);
    let end = known.map_or(stack_pointer + UNKNOWN_DEPTH, |(&end, _)| end);
    roots::mark_if_mapped(stack_pointer..end)
}

pub fn mark_left(ends: impl Iterator<Item = usize>) -> usize {
    let stacks = STACKS.lock();
    ends.filter_map(|end| Some(roots::mark_if_mapped(stacks.get(&end)?.in_use_from..end))).sum()
}

/// Forgets those that prove to be gone.
pub fn mark_all() -> usize {
    let mut total = 0;
    STACKS.lock().retain(|&end, stack| {
        let words = roots::mark_if_mapped(stack.in_use_from..end);
        total += words;
        words != 0 || stack.in_use_from == end
    });
    total
}
