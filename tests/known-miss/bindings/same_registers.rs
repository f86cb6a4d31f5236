//@ cause: clang leaves out the padding at the end of a small struct, so a field that C lacks looks like that.
//@ checked: auxiliary/pairs.c

#[repr(C)]
struct Pair {
    first: i32,
    second: i32,
}

unsafe extern "C" {
    fn first_of(pair: Pair) -> i32;
}

fn main() {
    unsafe { first_of(Pair { first: 1, second: 2 }) }; //~ ERROR: mismatched binding
}
