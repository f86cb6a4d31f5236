//@ cause: A retag does not say how its pointee is aligned, and no variable has this reference's type.
//@ flags: -Zub-checks=no

fn main() {
    let words = [0_u32; 2];
    let odd = unsafe { words.as_ptr().byte_add(1) };
    std::hint::black_box(unsafe { &*odd as *const u32 }); //~ ERROR: misaligned reference
}
