//@ checked: auxiliary/givers.c
//@ flags: -Aclashing_extern_declarations -Aimproper_ctypes -Aimproper_ctypes_definitions -Adead_code

include!("../../support/cases.rs");

use std::num::NonZeroU32;
use std::ptr::null_mut;

#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(C)]
enum Mode {
    Idle,
    Busy,
    Done,
}

#[derive(Clone, Copy)]
#[repr(C)]
enum Sparse {
    Low = 1,
    Middle = 4,
    High = 9,
}

#[repr(C)]
struct Reply([u64; 3], Mode);

unsafe extern "C" {
    #[link_name = "give_byte"]
    fn give_bool(byte: u8) -> bool;
    #[link_name = "give_number"]
    fn give_mode(number: u32) -> Mode;
    #[link_name = "give_pointer"]
    fn give_function(pointer: *mut u8) -> extern "C" fn();
    fn store_number(place: *mut u32, number: u32);
    fn give_reply(number: u32) -> Reply;
    fn call_with_byte(callback: extern "C" fn(bool), byte: u8);
    fn call_with_number(callback: extern "C" fn(Mode), number: u32);
}

fn stored<T>(mut value: T, number: u32) -> Box<T> {
    unsafe { store_number((&raw mut value).cast(), number) };
    let mut place = Box::<T>::new_uninit();
    unsafe { place.as_mut_ptr().copy_from(&raw const value, 1) };
    unsafe { place.assume_init() }
}

fn returned_bool() {
    observe(unsafe { give_bool(2) }); //~ ERROR: invalid value: 2, where only 0 and 1
}

fn returned_enum() {
    unsafe { give_mode(3) }; //~ ERROR: invalid value: 3, where only 0 to 2
}

fn returned_function() {
    observe(unsafe { give_function(null_mut()) }); //~ ERROR: invalid value: null
}

fn returned_in_a_struct() {
    let reply = unsafe { give_reply(7) };
    observe(reply.1); //~ ERROR: invalid value: 7
}

extern "C" fn take_bool(_: bool) {} //~[received_bool] ERROR: invalid value: 255

extern "C" fn take_mode(_: Mode) {} //~[received_enum] ERROR: invalid value: 40

fn received_bool() {
    unsafe { call_with_byte(take_bool, 255) };
}

fn received_enum() {
    unsafe { call_with_number(take_mode, 40) };
}

fn stored_surrogate() {
    observe(*stored('a', 0xd800)); //~ ERROR: is no `char`
}

fn stored_zero() {
    observe(*stored(NonZeroU32::MIN, 0)); //~ ERROR: never zero
}

fn read_by_the_library() {
    observe(format!("{}", stored('a', 0x11_0000))); //~ ERROR: is no `char`
}

fn surrogate_read_by_the_library() {
    observe(format!("{}", stored('a', 0xdc00))); //~ ERROR: is no `char`
}

fn stored_in_a_gap() {
    observe(match *stored(Sparse::Low, 5) { //~ ERROR: 5 is the tag of no variant
        Sparse::Low => 10,
        Sparse::Middle => 7,
        Sparse::High => 30,
    });
}

fn valid_values() {
    unsafe {
        assert!(give_bool(1) && !give_bool(0));
        assert_eq!((give_mode(2), give_reply(1).1), (Mode::Done, Mode::Busy));
        call_with_byte(take_bool, 1);
        call_with_number(take_mode, 2);
    }
    assert_eq!([*stored('a', 0xd7ff), *stored('a', 0xe000)], ['\u{d7ff}', '\u{e000}']);
    assert_eq!(*stored(Some(NonZeroU32::MIN), 0), None);
}

fn an_invalid_value_that_is_never_read() {
    let mut mode = stored(Mode::Idle, 77);
    *mode = Mode::Done;
    assert_eq!(*mode, Mode::Done);
}

cases![
    returned_bool,
    returned_enum,
    returned_function,
    returned_in_a_struct,
    received_bool,
    received_enum,
    stored_surrogate,
    stored_zero,
    read_by_the_library,
    surrogate_read_by_the_library,
    stored_in_a_gap,
    valid_values,
    an_invalid_value_that_is_never_read,
];
