//! A word of a local that has ended is read through an integer.
//@ cause: In a function that is given the address, such a read may be one step of a walk over the
//@ cause: stack, as a conservative garbage collector makes.

#[inline(never)]
fn depth() -> usize {
    let marker = 0_usize;
    std::hint::black_box(&raw const marker as usize)
}

#[inline(never)]
fn peek(address: usize) -> usize {
    unsafe { *(address as *const usize) } //~ ERROR: use after scope
}

fn main() {
    std::hint::black_box(peek(depth()));
}
