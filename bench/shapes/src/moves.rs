//! A few unique pointers that are moved through the heap again and again.

use std::collections::VecDeque;
use std::hint::black_box;

/// A boxed buffer is taken from a pool, changed in one byte and put back.
pub fn buffer_pool(n: usize) -> u64 {
    const SIZE: usize = 4096;
    let mut pool: Vec<Box<[u8]>> = vec![vec![0; SIZE].into()];
    for turn in 0..n {
        let mut buffer = black_box(&mut pool).pop().unwrap();
        buffer[turn * 2039 % SIZE] ^= 1;
        pool.push(buffer);
    }
    pool[0].iter().zip(1..).map(|(&byte, weight)| u64::from(byte) * weight).sum()
}

/// Mutable references go round between an intrusive free list and a queue.
pub fn free_list(n: usize) -> u64 {
    struct Slot<'a> {
        uses: u64,
        next: Option<&'a mut Slot<'a>>,
    }
    let mut slots: Vec<Slot> = (0..64).map(|_| Slot { uses: 0, next: None }).collect();
    let mut free = None;
    for slot in &mut slots {
        slot.next = free;
        free = Some(slot);
    }
    let mut held = VecDeque::new();
    for _ in 0..n {
        let slot = free.take().unwrap();
        free = slot.next.take();
        slot.uses += 1;
        held.push_back(slot);
        if held.len() > 20 {
            let slot = held.pop_front().unwrap();
            slot.next = free.take();
            free = Some(slot);
        }
    }
    held.iter().map(|slot| slot.uses).sum()
}
