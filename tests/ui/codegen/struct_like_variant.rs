//! A small number and then a pointer look like an enum's variant, unless they go to C.
//@ unchecked: auxiliary/requests.c

include!("../../support/cases.rs");

#[repr(C)]
struct Small(i64, *const i32);
#[repr(C)]
struct Large(i64, *const i32, i64);

unsafe extern "C" {
    fn small_kind(request: Small) -> i64;
    fn large_kind(request: Large) -> i64;
}

fn freed() -> *const i32 {
    let block = Box::into_raw(Box::new(4));
    drop(unsafe { Box::from_raw(block) });
    block
}

fn in_registers() {
    let data = freed();
    observe(unsafe { small_kind(Small(1, &*data)) }); //~ ERROR: use after free
}

fn in_memory() {
    let data = freed();
    observe(unsafe { large_kind(Large(1, &*data, 0)) }); //~ ERROR: use after free
}

cases![in_registers, in_memory];
