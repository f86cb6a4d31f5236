//! C code obeys the permissions of the pointers that Rust gives it.
//@ checked: auxiliary/borrower.c -Wall -Werror
include!("../../support/cases.rs");

#[repr(C)]
struct Span(*mut i32, usize);

unsafe extern "C" {
    safe fn keep(pointer: *mut i32);
    safe fn write_kept();
    safe fn overwrite_kept();
    safe fn fill(span: Span);
    safe fn tail(span: Span) -> Span;
    fn zero_each(count: i32, ...);
    safe fn call_with_kept(callback: extern "C" fn(&mut i32));
    safe fn catch_jump(callback: extern "C" fn(&mut i32));
    safe fn jump() -> !;
}

extern "C" fn increment(value: &mut i32) { //~[callback_with_a_dead_local] ERROR: use after scope
    *value += 1;
}

fn raw_pointer_shared_with_c() {
    let mut value = 0;
    let raw = &raw mut value;
    keep(raw);
    unsafe { *raw = 5 };
    write_kept();
    call_with_kept(increment);
    assert_eq!(value, 2);
}

fn spans_and_unnamed_arguments() {
    let mut values = [1; 3];
    fill(tail(Span(values.as_mut_ptr(), 3)));
    let [first, second, _] = &mut values;
    unsafe { zero_each(2, first, second) };
    assert_eq!(values, [0, 0, 7]);
}

fn jump_ends_the_protector() {
    extern "C" fn write_and_jump(value: &mut i32) {
        *value = 5;
        jump()
    }
    let mut value = 0;
    keep(&raw mut value);
    catch_jump(write_and_jump);
    write_kept();
    assert_eq!(value, 1);
}

fn kept_pointer_after_the_owner_writes() {
    let mut value = 0;
    keep(&mut value);
    value = 5;
    write_kept();
}

fn kept_pointer_during_a_call() {
    extern "C" fn let_c_write(_value: &mut i32) {
        overwrite_kept();
    }
    let mut value = 0;
    keep(&raw mut value);
    call_with_kept(let_c_write);
}

fn span_of_a_shared_slice() {
    let values = [1; 3];
    fill(tail(Span(values.as_ptr().cast_mut(), 3)));
}

fn unnamed_shared_reference() {
    let (mut first, second) = (1, 2);
    unsafe { zero_each(2, &mut first, &second) };
}

fn callback_with_a_dead_local() {
    {
        let mut value = 0;
        keep(&raw mut value);
    }
    call_with_kept(increment);
}

cases![
    raw_pointer_shared_with_c,
    spans_and_unnamed_arguments,
    jump_ends_the_protector,
    kept_pointer_after_the_owner_writes,
    kept_pointer_during_a_call,
    span_of_a_shared_slice,
    unnamed_shared_reference,
    callback_with_a_dead_local,
];
