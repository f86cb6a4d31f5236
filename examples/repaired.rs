//! The repair of `faulty.rs`.

fn main() {
    let mut scores = [10, 20, 30];

    // Copies of one raw pointer share one borrow, so they may take turns.
    let first = scores.as_mut_ptr();
    let second = first;

    // SAFETY: both pointers reach the first element, through the same borrow.
    unsafe {
        *first += 1;
        *second += 1;
    }
    println!("{scores:?}");
}
