//! Mutable references that alias without breaking a rule.

include!("../../support/cases.rs");

use std::cell::Cell;

/// Covers mut-1.
fn aliases_only_read() {
    let mut level = 12u32;
    let raw = &raw mut level;
    let (left, middle, right) = unsafe { (&mut *raw, &mut *raw, &mut *raw) };
    assert_eq!(*right + *left + *middle + *left, 48);
}

/// Covers mut-2.
fn first_write_after_parent_read() {
    let mut level = 3u32;
    let parent = &mut level;
    let child = unsafe { &mut *(parent as *mut u32) };
    let before = *parent;
    *child = before + 1;
    assert_eq!(level, 4);
}

/// Covers mut-3.
fn read_after_foreign_read() {
    let mut level = 3u32;
    let raw = &raw mut level;
    let gauge = unsafe { &mut *raw };
    *gauge = 9;
    let seen = level;
    assert_eq!(*gauge + seen, 18);
}

/// Covers mut-8.
fn disjoint_fields() {
    struct Traffic {
        sent: u16,
        received: u16,
    }
    let mut traffic = Traffic { sent: 0, received: 0 };
    let raw = &raw mut traffic;
    let (sent, received) = unsafe { (&mut (*raw).sent, &mut (*raw).received) };
    for packet in 1..=4 {
        *sent += packet;
        *received += *sent;
    }
    assert_eq!((traffic.sent, traffic.received), (10, 20));
}

/// Covers mut-8: neighbouring bytes of one word.
fn disjoint_bytes() {
    let mut pixel = [0u8; 4];
    let [red, green, blue, _] = &mut pixel;
    for _ in 0..3 {
        *green += 2;
        *red += 1;
        *blue += 3;
    }
    assert_eq!(pixel, [3, 6, 9, 0]);
}

/// Covers mut-9.
fn two_phase_read() {
    let mut lengths = vec![5usize];
    lengths.push(lengths.len() + lengths[0]);
    lengths.truncate(lengths.capacity());
    assert_eq!(lengths, [5, 6]);
}

/// Covers mut-11.
fn two_phase_write_to_cell() {
    struct Tally(Cell<u32>);
    impl Tally {
        fn add(&mut self, amount: u32) {
            *self.0.get_mut() += amount;
        }
    }
    let mut tally = Tally(Cell::new(1));
    tally.add(tally.0.replace(20));
    assert_eq!(tally.0.get(), 21);
}

cases![
    aliases_only_read,
    first_write_after_parent_read,
    read_after_foreign_read,
    disjoint_fields,
    disjoint_bytes,
    two_phase_read,
    two_phase_write_to_cell,
];
