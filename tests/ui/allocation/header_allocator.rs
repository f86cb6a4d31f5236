//! A global allocator whose blocks nest inside those of `malloc`, behind a header.

include!("../../support/cases.rs");

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

struct Accounting(AtomicUsize);

#[global_allocator]
static ACCOUNTS: Accounting = Accounting(AtomicUsize::new(0));

fn with_header(layout: Layout) -> (Layout, usize) {
    Layout::new::<[usize; 2]>().extend(layout).unwrap()
}

unsafe impl GlobalAlloc for Accounting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let (outer, offset) = with_header(layout);
        self.0.fetch_add(layout.size(), SeqCst);
        unsafe {
            let header = System.alloc(outer);
            *header.cast() = layout.size();
            header.add(offset)
        }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        let (outer, offset) = with_header(layout);
        unsafe {
            let header = block.sub(offset);
            self.0.fetch_sub(*header.cast(), SeqCst);
            System.dealloc(header, outer);
        }
    }
}

fn accounts_balance() {
    let before = ACCOUNTS.0.load(SeqCst);
    let mut lines: Vec<String> = (0..300).map(|number| number.to_string()).collect();
    lines.shrink_to_fit();
    lines[7].push_str(" and more than it had room for");
    assert!(ACCOUNTS.0.load(SeqCst) > before);
    drop(lines);
    assert_eq!(ACCOUNTS.0.load(SeqCst), before);
}

fn read_the_header() {
    let row = vec![0usize; 2];
    observe(unsafe { *row.as_ptr().wrapping_sub(2) }); //~ ERROR: out-of-bounds
}

fn old_buffer_after_growth() {
    let mut row = vec![0u8; 2];
    let stale = row.as_ptr();
    row.reserve(100);
    observe(unsafe { *stale }); //~ ERROR: use after free
}

cases![accounts_balance, read_the_header, old_buffer_after_growth];
