//! The nodes of blocks that no pointer names are reused for references into their arena.

use std::hint::black_box;

unsafe extern "C" {
    fn __bsan_block_begin(start: *mut u8, size: usize) -> *mut u8;
}

fn main() {
    // Locks are taken only once there has been a second thread.
    std::thread::spawn(|| ()).join().unwrap();
    let mut arena = vec![0_u8; 1 << 20];
    let base = arena.as_mut_ptr();
    for index in 0..5000 {
        unsafe { __bsan_block_begin(base.add(index * 16), 16).write(1) };
    }
    let borrow = |index| unsafe { &mut *base.add(index) };
    assert_eq!(black_box((500_000..700_000).map(borrow).collect::<Vec<_>>()).len(), 200_000);
}
