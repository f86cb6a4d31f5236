//! A slice's first retag has size 0, which leaves a wildcard as it is. The second makes the node.

fn main() {
    let mut digits = [1u8, 2];
    let wildcard = &raw mut digits as usize as *mut u8;
    let view: &[u8] = unsafe { &*std::ptr::slice_from_raw_parts(wildcard, 2) };
    unsafe { *wildcard = 9 };
    let _first = view[0]; //~ ERROR: invalidated
}
