//@ checked: auxiliary/library.c

include!("../../support/cases.rs");

#[repr(C)]
struct Smaller([i64; 3]);

#[repr(C)]
struct Single(i32);

unsafe extern "C" {
    fn second_of(pair: Single) -> i32;
    fn add(left: i32, right: i32, carry: i32) -> i32;
    fn widen(number: i32) -> i64;
    fn halve(number: f32) -> f64;
    fn ignore(number: i32) -> i32;
    fn first_of(large: Smaller) -> i64;
    fn make_large() -> Smaller;
    fn adder() -> unsafe extern "C" fn(i32, f64) -> i32;
    fn call_with_two(callback: extern "C" fn(i32) -> i32) -> i32;
}

fn count() {
    unsafe { add(1, 2, 3) }; //~ ERROR: `add` takes 2 arguments, but is called with 3
}

fn integer_size() {
    unsafe { widen(1) }; //~ ERROR: is passed as a 32-bit integer
}

fn float_size() {
    unsafe { halve(1.0) }; //~ ERROR: is a 64-bit float
}

fn missing_result() {
    unsafe { ignore(1) }; //~ ERROR: `ignore` returns nothing
}

fn struct_argument() {
    unsafe { first_of(Smaller([1; 3])) }; //~ ERROR: is a struct of 32 bytes
}

fn small_struct() {
    unsafe { second_of(Single(1)) }; //~ ERROR: is passed as a 4-byte struct
}

fn struct_result() {
    unsafe { make_large() }; //~ ERROR: returns a struct of 32 bytes
}

fn function_pointer() {
    unsafe { adder()(1, 2.0) }; //~ ERROR: argument 2 of `add`
}

extern "C" fn negate(number: i32) -> i32 {
    -number
}

fn callback() {
    unsafe { call_with_two(negate) };
}

cases![
    count,
    integer_size,
    float_size,
    missing_result,
    struct_argument,
    small_struct,
    struct_result,
    function_pointer,
    callback,
];
