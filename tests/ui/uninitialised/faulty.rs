//@ checked: auxiliary/fillers.c
//@ flags: -Ainvalid_value -Adead_code -Aimproper_ctypes

include!("../../support/cases.rs");

use std::alloc::{Layout, alloc};
use std::hint::black_box;
use std::mem::MaybeUninit;

#[derive(Clone, Copy)]
#[repr(C)]
struct Status {
    code: i32,
    detail: i32,
}

unsafe extern "C" {
    fn fill_code(status: *mut Status);
    fn fill_low_half(number: *mut u64);
    fn copy_status(to: *mut Status, from: *const Status);
    fn copy_bytes(to: *mut u8, from: *const u8, count: usize);
    fn half_a_table() -> [i32; 8];
    fn new_status() -> *mut Status;
    fn lend_status(callback: extern "C" fn(&Status));
    fn lend_statuses(callback: extern "C" fn(&Status), count: i32);
}

fn fresh_block() {
    observe(unsafe { *alloc(Layout::new::<u8>()) }); //~ ERROR: byte 0 of the heap block was never written
}

fn spare_capacity() {
    let mut text = Vec::<u8>::with_capacity(10);
    text.extend_from_slice(b"hello");
    unsafe { text.set_len(6) };
    black_box(text.iter().map(|&byte| u32::from(byte)).sum::<u32>()); //~ ERROR: byte 5 of the heap block
}

fn grown_block() {
    let mut numbers = vec![1.0_f64; 2];
    numbers.reserve(100);
    unsafe { numbers.set_len(3) };
    observe(numbers[2]); //~ ERROR: bytes 16 to 23 of the heap block
}

fn moved_by_growing() {
    let mut numbers = Vec::<u16>::with_capacity(3);
    numbers.push(1);
    numbers.reserve(1000);
    observe(unsafe { numbers.as_ptr().add(1).read() }); //~ ERROR: bytes 2 to 3 of the heap block
}

fn end_of_a_large_block() {
    let mut numbers = Vec::<u32>::with_capacity(1 << 20);
    unsafe { numbers.set_len(1 << 20) };
    black_box(numbers.pop()); //~ ERROR: uninitialised memory
}

fn at_once() {
    observe(unsafe { MaybeUninit::<u32>::uninit().assume_init() }); //~ ERROR: uninitialised memory
}

fn on_one_path() {
    let mut number = MaybeUninit::<u64>::uninit();
    if black_box(false) {
        number.write(1);
    }
    observe(unsafe { number.assume_init() }); //~ ERROR: uninitialised memory
}

fn element_of_an_array() {
    let mut slots = [MaybeUninit::<u32>::uninit(); 6];
    slots[..5].fill(MaybeUninit::new(1));
    observe(unsafe { slots[black_box(5)].assume_init_read() }); //~ ERROR: uninitialised memory
}

fn after_a_move() {
    let mut array = MaybeUninit::<[u32; 8]>::uninit();
    unsafe { array.as_mut_ptr().cast::<[u32; 7]>().write([1; 7]) };
    let array = unsafe { array.assume_init() };
    observe(array[7]); //~ ERROR: uninitialised memory
}

fn pointer() {
    let place = Box::<&u32>::new_uninit();
    observe(unsafe { *place.as_ptr() }); //~ ERROR: bytes 0 to 7 of the heap block
}

fn volatile_read() {
    observe(unsafe { Box::<u16>::new_uninit().as_ptr().read_volatile() }); //~ ERROR: bytes 0 to 1
}

fn unaligned_read() {
    let mut bytes = Vec::<u8>::with_capacity(8);
    bytes.extend([1, 2, 3]);
    observe(unsafe { bytes.as_ptr().add(1).cast::<u32>().read_unaligned() }); //~ ERROR: uninitialised memory
}

fn short_copy() {
    let (mut from, mut to) = (Box::<[u8; 3]>::new_uninit(), Box::new([0u8; 3]));
    unsafe { from.as_mut_ptr().cast::<u16>().write_unaligned(7) };
    unsafe { black_box(from.as_ptr()).copy_to(black_box(&raw mut *to), 1) };
    observe([to[0], to[1]]);
    observe(to[2]); //~ ERROR: byte 2 of the heap block
}

fn large_result_of_c() {
    observe(unsafe { half_a_table() }[5]); //~ ERROR: uninitialised memory
}

fn printed() {
    let flag = Box::<bool>::new_uninit();
    observe(format!("{}", unsafe { flag.assume_init_ref() })); //~ ERROR: uninitialised memory
}

#[repr(C)]
struct Padded(u8, u32);

fn padding() {
    let padded = Padded(1, black_box(2));
    let bytes = black_box(&raw const padded).cast::<u8>();
    observe(unsafe { *bytes.add(1) }); //~ ERROR: byte 1 of `padded`
}

fn padding_in_a_checksum() {
    let padded = Padded(1, black_box(2));
    let bytes = unsafe { std::slice::from_raw_parts((&raw const padded).cast::<u8>(), 8) };
    black_box(bytes.iter().map(|&byte| u32::from(byte)).sum::<u32>()); //~ ERROR: uninitialised memory
}

union Either {
    short: u8,
    long: u32,
}

fn longer_field_of_a_union() {
    let either = Either { short: black_box(1) };
    observe(unsafe { black_box(&either).long }); //~ ERROR: bytes 1 to 3 of `either`
}

fn longer_field_of_a_local_union() {
    let either = Either { short: black_box(1) };
    observe(unsafe { either.long }); //~ ERROR: uninitialised memory
}

fn padding_in_a_number() {
    observe(unsafe { std::mem::transmute::<_, u64>(Padded(1, black_box(2))) }); //~ ERROR: uninitialised memory
}

fn padding_in_a_borrowed_array() {
    let bytes: [u8; 8] = unsafe { std::mem::transmute(Padded(1, black_box(2))) };
    observe(format!("{bytes:?}")); //~ ERROR: byte 1 of `bytes`
}

fn padding_in_an_array() {
    #[repr(C)]
    struct Header(u8, u32, u16);
    let header = Header(1, black_box(2), 3);
    let bytes: [u8; 12] = unsafe { std::mem::transmute(header) };
    observe(bytes[4]);
    observe(bytes[10]); //~ ERROR: uninitialised memory
}

fn half_of_a_repeated_pair() {
    let slots = [(MaybeUninit::<u64>::uninit(), false); 10];
    observe(unsafe { slots[black_box(9)].0.assume_init_read() }); //~ ERROR: uninitialised memory
}

fn compared() {
    let mut text = Vec::<u8>::with_capacity(20);
    text.extend_from_slice(b"hello world");
    unsafe { text.set_len(12) };
    black_box(b"hello world!"[..] == text); //~ ERROR: byte 11 of the heap block
}

fn end_of_a_long_copy() {
    let (from, mut to) = (Vec::<u8>::with_capacity(6001), vec![0_u8; 6001]);
    unsafe { to.as_mut_ptr().copy_from(from.as_ptr(), black_box(6001)) };
    observe(to[6000]); //~ ERROR: byte 6000 of the heap block
}

fn field_that_c_left() {
    let mut status = MaybeUninit::<Status>::uninit();
    unsafe { fill_code(status.as_mut_ptr()) };
    observe(unsafe { status.assume_init() }); //~ ERROR: bytes 4 to 7 of `status`
}

fn half_of_a_number() {
    let mut number = MaybeUninit::<u64>::uninit();
    unsafe { fill_low_half(number.as_mut_ptr()) };
    observe(unsafe { number.assume_init() }); //~ ERROR: bytes 4 to 7 of `number`
}

fn block_of_c() {
    observe(unsafe { (*new_status()).detail }); //~ ERROR: bytes 4 to 7 of the heap block
}

extern "C" fn read_detail(status: &Status) {
    observe(status.detail); //~[local_of_c] ERROR: bytes 4 to 7 of `status`
}

fn local_of_c() {
    unsafe { lend_status(read_detail) };
}

fn variable_length_array_of_c() {
    extern "C" fn read(status: &Status) {
        observe(status.detail); //~[variable_length_array_of_c] ERROR: bytes 4 to 7 of
    }
    unsafe { lend_statuses(read, 3) };
}

fn assigned_by_c() {
    let mut copy = Status { code: 0, detail: 0 };
    unsafe { copy_status(&raw mut copy, new_status()) };
    observe(copy.detail); //~ ERROR: bytes 4 to 7 of `copy`
}

fn copied_bytewise_by_c() {
    let mut copy = [0_u8; 8];
    unsafe { copy_bytes(copy.as_mut_ptr(), new_status().cast(), 8) };
    observe(copy[6]); //~ ERROR: byte 6 of `copy`
}

fn copied_at_an_offset() {
    let mut copy = vec![0_u8; 20];
    unsafe { copy.as_mut_ptr().add(3).copy_from(new_status().cast(), black_box(8)) };
    observe(copy[6]);
    observe(copy[7]); //~ ERROR: byte 7 of the heap block
}

cases![
    fresh_block,
    spare_capacity,
    grown_block,
    moved_by_growing,
    end_of_a_large_block,
    at_once,
    on_one_path,
    element_of_an_array,
    after_a_move,
    pointer,
    volatile_read,
    unaligned_read,
    short_copy,
    large_result_of_c,
    printed,
    padding,
    padding_in_a_checksum,
    longer_field_of_a_union,
    longer_field_of_a_local_union,
    padding_in_a_number,
    padding_in_a_borrowed_array,
    padding_in_an_array,
    half_of_a_repeated_pair,
    compared,
    end_of_a_long_copy,
    field_that_c_left,
    half_of_a_number,
    block_of_c,
    local_of_c,
    variable_length_array_of_c,
    assigned_by_c,
    copied_bytewise_by_c,
    copied_at_an_offset,
];
