//! Prints the right answer, and has undefined behaviour. `repaired.rs` mends it.

fn main() {
    let mut scores = [10, 20, 30];

    // Each call borrows the whole array anew, so the two pointers are rivals.
    let first = scores.as_mut_ptr();
    let second = scores.as_mut_ptr();

    unsafe {
        *first += 1;
        *second += 1;
    }
    println!("{scores:?}");
}
