//! Many references into one block, and writes that fragment its history.

use std::hint::black_box;

/// A short-lived reference for each element.
pub fn iter_mut(n: usize) -> u64 {
    let mut values = vec![1u64; n];
    for (index, value) in values.iter_mut().enumerate() {
        *black_box(value) += index as u64;
    }
    values.iter().sum()
}

/// A shared reference to each element, all alive at once.
pub fn live_shared(n: usize) -> u64 {
    let values: Vec<_> = (0..n as u64).collect();
    let references: Vec<&u64> = values.iter().map(black_box).collect();
    black_box(&references).iter().rev().map(|value| **value).sum()
}

/// A mutable reference to each element, all alive at once, and each written twice.
pub fn live_mutable(n: usize) -> u64 {
    let mut values = vec![0u64; n];
    let mut references: Vec<&mut u64> = values.iter_mut().map(black_box).collect();
    for (index, value) in black_box(&mut references).iter_mut().enumerate() {
        **value += index as u64;
    }
    for value in references.into_iter().rev() {
        *value += 1;
    }
    values.iter().sum()
}

/// Each pass leaves gaps that a later one fills.
pub fn strided(n: usize) -> u64 {
    const STRIDE: usize = 7;
    let mut bytes = vec![0u8; n];
    for first in 0..STRIDE {
        let pass = black_box(&mut bytes[..]);
        for index in (first..n).step_by(STRIDE) {
            pass[index] = index as u8;
        }
    }
    bytes.iter().map(|&byte| u64::from(byte)).sum()
}

/// The whole block is reborrowed for each write, however fragmented its history is.
pub fn strided_reborrow(n: usize) -> u64 {
    #[inline(never)]
    fn set(values: &mut [u32], index: usize) {
        values[index] = index as u32;
    }
    let mut values = vec![0; n];
    for index in (0..3).flat_map(|first| (first..n).step_by(3)) {
        set(black_box(&mut values), index);
    }
    values.iter().map(|&value| u64::from(value)).sum()
}

/// Two references into one block take turns.
pub fn alternating(n: usize) -> u64 {
    let mut values = vec![1u32; n];
    let (left, right) = black_box(values.split_at_mut(n / 2));
    for index in 0..left.len() {
        left[index] += right[index];
        right[index] += left[index];
    }
    values.iter().map(|&value| u64::from(value)).sum()
}

/// The large arrays of one struct are lent in turn.
pub fn large_fields(n: usize) -> u64 {
    const LENGTH: usize = 30_000;
    #[inline(never)]
    fn count(table: &mut [u32], index: usize) {
        black_box(table)[index * 7919 % LENGTH] += 1;
    }
    let mut tables = Box::new(([0; LENGTH], [0; LENGTH]));
    let tables = black_box(&mut *tables);
    for index in 0..n {
        count(&mut tables.0, index);
        count(&mut tables.1, index);
    }
    tables.0.iter().chain(&tables.1).map(|&it| u64::from(it)).sum()
}

/// Fields with others between them are written in turn.
pub fn struct_fields(n: usize) -> u64 {
    let mut fields = [1; 5];
    let fields = black_box(&mut fields);
    for index in 0..n as u64 {
        fields[0] ^= index;
        fields[2] += fields[1];
        fields[4] ^= fields[3];
        black_box(());
    }
    fields.iter().sum()
}

/// A raw pointer reads here and there what many references have written.
pub fn scattered_reads(n: usize) -> u64 {
    const LENGTH: usize = 4096;
    let mut values = vec![0; LENGTH];
    let start = black_box(values.as_mut_ptr());
    for index in 0..LENGTH {
        // SAFETY: it is in bounds, and no other reference is live.
        *black_box(unsafe { &mut *start.add(index) }) += 1;
    }
    // SAFETY: it is in bounds, and nothing is written from here on.
    let first = black_box(unsafe { &*start });
    // SAFETY: likewise.
    (0..n).map(|index| unsafe { *start.add(index * 7919 % LENGTH) }).sum::<u64>() + *first
}
