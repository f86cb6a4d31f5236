//! A global allocator that carves blocks from a static, and keeps its free lists inside them.

include!("../../support/cases.rs");

use std::alloc::{GlobalAlloc, Layout, alloc, dealloc};
use std::collections::BTreeMap;
use std::sync::Mutex;

const ARENA_SIZE: usize = 1 << 24;

#[repr(align(4096))]
struct Arena([u8; ARENA_SIZE]);

static mut ARENA: Arena = Arena([0; ARENA_SIZE]);

/// The bytes in use, and for each power of two the offset of a free block.
struct Pool(Mutex<(usize, [usize; 25])>);

#[global_allocator]
static POOL: Pool = Pool(Mutex::new((8, [0; 25])));

fn class_of(layout: Layout) -> usize {
    layout.size().max(layout.align()).max(8).next_power_of_two().ilog2() as usize
}

unsafe impl GlobalAlloc for Pool {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let (start, class) = ((&raw mut ARENA).cast::<u8>(), class_of(layout));
        let (used, free) = &mut *self.0.lock().unwrap();
        if free[class] != 0 {
            let block = unsafe { start.add(free[class]) };
            free[class] = unsafe { *block.cast() };
            return block;
        }
        let offset = used.next_multiple_of(1 << class);
        *used = offset + (1 << class);
        unsafe { start.add(offset) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        let free = &mut self.0.lock().unwrap().1[class_of(layout)];
        unsafe { *block.cast() = *free };
        *free = block.addr() - (&raw const ARENA).addr();
    }
}

fn maps_on_two_threads() {
    let fill = || {
        let mut index = BTreeMap::<u32, String>::new();
        for key in 0..500 {
            index.entry(key % 37).or_default().push_str("ab");
            index.remove(&(key * 7 % 41));
        }
        index.insert(99, "end".to_owned());
        index
    };
    let other = std::thread::spawn(fill);
    assert_eq!(fill(), other.join().unwrap());
}

/// The allocator's link is longer than the block that it reuses.
fn blocks_smaller_than_a_link() {
    let bytes: Vec<_> = (0..100u8).map(Box::new).filter(|byte| **byte % 2 == 0).collect();
    assert_eq!(*bytes[49], 98);
}

fn use_after_free() {
    let stale = Box::into_raw(Box::new(1u64));
    drop(unsafe { Box::from_raw(stale) });
    let _tenant = Box::new(2u64);
    observe(unsafe { *stale }); //~ ERROR: use after free
}

fn overflow_within_the_arena() {
    let mut row = vec![0u8; 5];
    unsafe { *row.as_mut_ptr().add(5) = 1 }; //~ ERROR: out-of-bounds
}

fn double_free() {
    unsafe {
        let block = alloc(Layout::new::<u64>());
        dealloc(block, Layout::new::<u64>());
        dealloc(block, Layout::new::<u64>()); //~ ERROR: double free
    }
}

cases![
    maps_on_two_threads,
    blocks_smaller_than_a_link,
    use_after_free,
    overflow_within_the_arena,
    double_free,
];
