//! The collector keeps the node of a reference into a block that has ended.
//@ env: BSAN_OPTIONS=collect_interval=1

static mut KEPT: *const u32 = std::ptr::null();

#[inline(never)]
fn keep(value: &u32) {
    unsafe { KEPT = value };
}

fn main() {
    let block = Box::new(1);
    keep(&block);
    drop(block);
    (0..10).for_each(|round| drop(std::hint::black_box(vec![round; 50])));
    assert_eq!(unsafe { *KEPT }, 1); //~ ERROR: use after free
}
