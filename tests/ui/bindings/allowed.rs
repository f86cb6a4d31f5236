//@ checked: auxiliary/library.c

include!("../../support/cases.rs");

#[repr(C)]
struct Mixed(f64, i8);
#[repr(C)]
struct Floats(f32, f32, f32);
#[repr(C)]
struct Bytes([u8; 3]);
#[repr(transparent)]
struct Handle(u32);

unsafe extern "C" {
    fn add(left: Handle, right: u32);
    fn widen(number: Option<&u8>) -> *const u8;
    fn make_large(result: *mut [i64; 4]);
    fn regrade(mixed: Mixed, floats: Floats, bytes: Bytes) -> Mixed;
    fn crowded(a: i64, b: i64, c: i64, d: i64, e: i64, f: i64, bytes: Bytes, mixed: Mixed) -> i64;
    fn twice(number: i128, is_wanted: u8) -> i128;
    fn sum(count: i32, ...) -> i64;
    fn call_with_two(callback: extern "C" fn(u32, Handle) -> u32) -> i32;
}

fn signedness_wrappers_and_an_ignored_result() {
    unsafe { add(Handle(1), 2) };
    assert!(unsafe { widen(None) }.is_null());
}

fn a_result_by_its_address() {
    let mut large = [0; 4];
    unsafe { make_large(&mut large) };
    assert_eq!(large[0], 5);
}

fn structs_in_registers() {
    let mixed = unsafe { regrade(Mixed(1.0, 2), Floats(0.0, 0.0, 3.0), Bytes([0, 0, 4])) };
    assert_eq!((mixed.0, mixed.1), (4.0, 6));
    assert_eq!(unsafe { crowded(1, 0, 0, 0, 0, 2, Bytes([3; 3]), Mixed(0.0, 4)) }, 10);
    assert_eq!(unsafe { twice(1 << 70, 1) }, 1 << 71);
}

fn variadic() {
    assert_eq!(unsafe { sum(2, 5_i64, 6_i64) + sum(0) }, 11);
}

extern "C" fn multiply(left: u32, right: Handle) -> u32 {
    left * right.0
}

fn matching_callback() {
    assert_eq!(unsafe { call_with_two(multiply) }, 12);
}

cases![
    signedness_wrappers_and_an_ignored_result,
    a_result_by_its_address,
    structs_in_registers,
    variadic,
    matching_callback,
];
