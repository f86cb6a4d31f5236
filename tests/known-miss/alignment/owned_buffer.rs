//@ cause: The standard library's own accesses are trusted to be aligned.
//@ flags: -Zub-checks=no

fn main() {
    let mut words = [0_u32; 4];
    let misaligned = unsafe { words.as_mut_ptr().byte_add(1) };
    let vector = unsafe { Vec::from_raw_parts(misaligned, 0, 2) }; //~ ERROR: misaligned
    std::mem::forget(vector);
}
