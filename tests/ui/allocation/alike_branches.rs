//! Calls that the optimiser could merge keep their own lines.

use std::alloc::{Layout, alloc, dealloc};
use std::hint::black_box;

const WORD: Layout = Layout::new::<u32>();

fn main() {
    let is_early = black_box(false);
    unsafe {
        let block = alloc(WORD);
        dealloc(block, WORD);
        if is_early {
            dealloc(block, WORD);
        } else {
            dealloc(block, WORD); //~ ERROR: double free
        }
    }
}
