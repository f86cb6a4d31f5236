//! A slice's first retag has size 0 and makes no node of a wildcard, so it cannot answer for the second.

fn main() {
    let mut digits = [1u8, 2];
    let wildcard = &raw mut digits as usize as *mut u8;
    let view: &mut [u8] = unsafe { &mut *std::ptr::slice_from_raw_parts_mut(wildcard, 2) };
    unsafe { *wildcard = 9 };
    view[0] = 3; //~ ERROR: invalidated
}
