//! Using the allocator by hand.

include!("../../support/cases.rs");

use std::alloc::{GlobalAlloc, Layout, System, alloc, alloc_zeroed, dealloc, realloc};

fn bytes(size: usize) -> Layout {
    Layout::from_size_align(size, 8).unwrap()
}

/// Covers alloc-6: growing and shrinking keep the contents, pointers included.
fn grow_and_shrink() {
    let mut target = 0u32;
    unsafe {
        let (mut block, mut size) = (alloc(bytes(8)), 8);
        block.cast::<*mut u32>().write(&mut target);
        for new_size in [24, 300_000, 5000, 9, 9] {
            block = realloc(block, bytes(size), new_size);
            size = new_size;
            *block.add(size - 1) = 1;
            **block.cast::<*mut u32>() += 1;
        }
        dealloc(block, bytes(size));
    }
    assert_eq!(target, 5);
}

/// Covers alloc-6: a box, freed by hand.
fn box_freed_by_hand() {
    let raw = Box::into_raw(Box::new([3u16; 5]));
    assert_eq!(unsafe { (*raw)[4] }, 3);
    unsafe { dealloc(raw.cast(), Layout::new::<[u16; 5]>()) };
}

/// Covers alloc-6: a block, freed as a box.
fn block_freed_as_box() {
    let raw = unsafe { alloc_zeroed(Layout::new::<[u16; 5]>()) };
    assert_eq!(*unsafe { Box::from_raw(raw.cast::<[u16; 5]>()) }, [0; 5]);
}

fn over_aligned() {
    let layout = Layout::from_size_align(10, 4096).unwrap();
    unsafe {
        let block = alloc_zeroed(layout);
        *block.add(9) = 7;
        let block = realloc(block, layout, 9000);
        assert_eq!((block.addr() % 4096, *block.add(9)), (0, 7));
        dealloc(block, Layout::from_size_align(9000, 4096).unwrap());
    }
}

fn system_allocator() {
    unsafe {
        let block = System.alloc_zeroed(bytes(16));
        let block = System.realloc(block, bytes(16), 64);
        assert_eq!(*block.add(15), 0);
        System.dealloc(block, bytes(64));
    }
}

/// A request that fails leaves the old block alive.
fn failed_reallocation() {
    let mut queue = vec![1u8, 2, 3];
    assert!(queue.try_reserve_exact(1 << 62).is_err());
    queue[2] += 1;
    assert_eq!(queue, [1, 2, 4]);
}

cases![
    grow_and_shrink,
    box_freed_by_hand,
    block_freed_as_box,
    over_aligned,
    system_allocator,
    failed_reallocation,
];
