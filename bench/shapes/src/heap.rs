//! Many objects, in one block or in a block each.

use std::cell::Cell;
use std::hint::black_box;
use std::mem::MaybeUninit;

/// A bump allocator hands out linked objects from one block, and all of them stay alive.
pub fn arena(n: usize) -> u64 {
    struct Object<'a> {
        value: u64,
        previous: Option<&'a mut Object<'a>>,
    }
    struct Arena<T> {
        next: Cell<*mut MaybeUninit<T>>,
        end: *mut MaybeUninit<T>,
    }
    impl<T> Arena<T> {
        #[allow(clippy::mut_from_ref)]
        fn allocate(&self, value: T) -> &mut T {
            let slot = self.next.get();
            assert!(slot < self.end);
            self.next.set(slot.wrapping_add(1));
            // SAFETY: the slot is in the block, which outlives the arena, and is handed out once.
            unsafe { (*slot).write(value) }
        }
    }

    let mut block = Box::new_uninit_slice(n);
    let slots = block.as_mut_ptr_range();
    let arena = Arena { next: Cell::new(slots.start), end: slots.end };
    let mut latest = None;
    for value in 0..n as u64 {
        latest = Some(black_box(&arena).allocate(Object { value, previous: latest }));
    }
    let mut sum = 0;
    while let Some(object) = latest {
        object.value += 1;
        sum += black_box(object.value);
        latest = object.previous.as_deref_mut();
    }
    sum
}

/// The number of live blocks grows with the run.
pub fn linked_list(n: usize) -> u64 {
    struct Link {
        value: u64,
        next: Option<Box<Link>>,
    }
    let mut head = None;
    let mut end = &mut head;
    for value in 0..n as u64 {
        end = &mut black_box(end).insert(Box::new(Link { value, next: None })).next;
    }
    let mut sum = 0;
    while let Some(link) = head {
        sum += link.value;
        head = link.next;
    }
    sum
}

/// The number of live blocks stays the same, so memory should too.
pub fn churn(n: usize) -> u64 {
    let mut recent: Vec<Vec<u8>> = vec![Vec::new(); 256];
    let mut sum = 0;
    for turn in 0..n {
        let slot = black_box(&mut recent[turn % 256]);
        sum += slot.last().map_or(0, |&byte| u64::from(byte));
        *slot = vec![turn as u8; 1 + turn % 100];
    }
    sum
}

/// Pointers are moved in bulk, and their provenance with them.
pub fn pointer_copies(n: usize) -> u64 {
    let values: Vec<u64> = (0..1000).collect();
    let mut references: Vec<&u64> = values.iter().collect();
    let mut sum = 0;
    for _ in 0..n {
        black_box(&mut references).rotate_left(1);
        sum += *references[0];
    }
    sum
}
