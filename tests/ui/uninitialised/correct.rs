//@ checked: auxiliary/fillers.c
//@ unchecked: auxiliary/system.c
// Each case that writes tries every byte, since one of them is what new memory is filled with.

include!("../../support/cases.rs");

use std::alloc::{Layout, alloc, alloc_zeroed, dealloc};
use std::ffi::CStr;
use std::hint::black_box;
use std::io::{Read, Write};
use std::mem::MaybeUninit;

unsafe extern "C" {
    fn store_anywhere(place: *mut u8, number: u64);
    fn copy_bytes(to: *mut u8, from: *const u8, count: usize);
    fn copy_word(to: *mut u8, from: *const u8);
    fn fill_half(to: *mut u8, byte: i32);
    fn keep(place: *mut u8);
    fn fill_kept(byte: i32, count: usize);
    fn fill_by_address(address: usize, byte: i32, count: usize);
    fn fill_last(link: *mut *mut u8, depth: i32, byte: i32);
    fn fill_first(places: *const *mut u8, byte: i32);
    fn strdup(text: *const u8) -> *mut u8;
    fn sscanf(text: *const u8, format: *const u8, ...) -> i32;
    fn sigfillset(set: *mut [u8; 128]) -> i32;
}

/// `write` must write the bytes that it says, in new memory.
fn with_each_byte(write: impl Fn(*mut u8, u8) -> std::ops::Range<usize>) {
    let layout = Layout::new::<[u64; 4]>();
    for byte in 0..=u8::MAX {
        let block = unsafe { alloc(layout) };
        for index in write(block, byte) {
            assert_eq!(unsafe { *block.add(index) }, byte);
        }
        unsafe { dealloc(block, layout) };
    }
}

fn stores_of_each_size_and_place() {
    fn store<T>(offset: usize, of: fn(u8) -> T) {
        with_each_byte(|block, byte| {
            unsafe { block.add(offset).cast::<T>().write_unaligned(of(byte)) };
            offset..offset + size_of::<T>()
        });
    }
    for offset in 0..9 {
        store(offset, |byte| byte);
        store(offset, |byte| u16::from_ne_bytes([byte; _]));
        store(offset, |byte| [byte; 3]);
        store(offset, |byte| f32::from_ne_bytes([byte; _]));
        store(offset, |byte| u64::from_ne_bytes([byte; _]));
        store(offset, |byte| u128::from_ne_bytes([byte; _]));
        with_each_byte(|block, byte| {
            unsafe { store_anywhere(block.add(offset), u64::from_ne_bytes([byte; _])) };
            offset..offset + 8
        });
    }
}

fn fills_and_copies() {
    for (offset, count) in [(0, 1), (7, 2), (3, 5), (5, 11), (8, 16), (1, 30)] {
        with_each_byte(|block, byte| {
            unsafe { block.add(offset).write_bytes(byte, count) };
            offset..offset + count
        });
        with_each_byte(|block, byte| {
            unsafe { block.add(offset).copy_from([byte; 32].as_ptr(), count) };
            offset..offset + count
        });
        with_each_byte(|block, byte| {
            unsafe { copy_bytes(block.add(offset), [byte; 32].as_ptr(), count) };
            offset..offset + count
        });
    }
}

fn copies_of_c_that_claim_an_alignment() {
    for offset in 0..8 {
        with_each_byte(|block, byte| {
            unsafe { copy_word(block.add(offset), [byte; 8].as_ptr()) };
            offset..offset + 8
        });
        with_each_byte(|block, byte| {
            unsafe { fill_half(block.add(offset), byte.into()) };
            offset..offset + 4
        });
    }
}

fn unchecked_code_with_a_pointer_that_it_kept() {
    with_each_byte(|block, byte| unsafe {
        keep(block);
        block.copy_from(Box::<[u8; 8]>::new_uninit().as_ptr().cast(), black_box(8));
        fill_kept(byte.into(), 1);
        0..1
    });
}

fn unchecked_code_with_an_address() {
    with_each_byte(|block, byte| {
        unsafe { fill_by_address(block as usize, byte.into(), 4) };
        0..4
    });
}

fn unchecked_code_at_the_end_of_a_list() {
    with_each_byte(|block, byte| {
        let list = (0..6).fold(block, |next, _| Box::into_raw(Box::new(next)).cast());
        unsafe { fill_last(list.cast(), 6, byte.into()) };
        0..1
    });
}

fn the_kernel() {
    let (mut reader, mut writer) = std::io::pipe().unwrap();
    writer.write_all(&Vec::from_iter(0..=u8::MAX)).unwrap();
    drop(writer);
    let mut bytes = Vec::new();
    reader.read_to_end(&mut bytes).unwrap();
    assert!(bytes.into_iter().eq(0..=u8::MAX));
}

fn the_c_library() {
    for byte in 1..=u8::MAX {
        let text = [byte, byte, 0];
        let mut pair = MaybeUninit::<[u8; 2]>::uninit();
        unsafe {
            assert_eq!(*strdup(text.as_ptr()).add(1), byte);
            assert_eq!(sscanf(text.as_ptr(), c"%2c".as_ptr().cast(), pair.as_mut_ptr()), 1);
            assert_eq!(pair.assume_init()[1], byte);
        }
    }
    let mut set = MaybeUninit::uninit();
    assert_eq!(unsafe { sigfillset(set.as_mut_ptr()) }, 0);
    assert_eq!(unsafe { set.assume_init()[0] }, u8::MAX);
}

fn scanned_by_unusual_formats() {
    let scan = |text: String, format: &CStr, first: *mut u8, second: *mut u8| unsafe {
        assert_ne!(sscanf((text + "\0").as_ptr(), format.as_ptr().cast(), first, second), 0);
        0..1
    };
    let other = Box::into_raw(Box::new(0_u64)).cast::<u8>();
    with_each_byte(|block, byte| match usize::from(byte) {
        0 => 0..0,
        width => scan(format!("{:0width$}", 1), c"%d%hhn", other, block),
    });
    with_each_byte(|block, byte| scan(format!("{byte} 1"), c"%2$hhu %1$d", other, block));
    with_each_byte(|block, byte| scan(format!("1.5 {byte}"), c"%la %hhu", other, block));
    with_each_byte(|block, byte| scan(format!("x {byte}"), c"%lc %hhu", other, block));
}

fn repeated_pairs() {
    let slots = [(MaybeUninit::<u64>::uninit(), false); 10];
    assert!(slots.iter().all(|slot| !slot.1));
}

fn variants_of_different_sizes() {
    #[repr(u32)]
    enum Number {
        Short(u8),
        #[allow(dead_code)]
        Long(u32),
    }
    for byte in 0..=u8::MAX {
        let number = Number::Short(byte);
        let wide = match number {
            Number::Short(short) => short.into(),
            Number::Long(long) => long,
        };
        assert_eq!(wide, byte.into());
    }
}

fn comparisons() {
    for byte in 0..=u8::MAX {
        let mut bytes = Vec::with_capacity(40);
        bytes.resize(black_box(19), byte);
        assert!(bytes == [byte; 19] && bytes[..] < [byte; 20][..]);
    }
}

fn zeroed_memory_after_a_block_that_was_never_written() {
    let layout = Layout::new::<[u8; 21]>();
    unsafe {
        dealloc(alloc(layout), layout);
        assert_eq!(*alloc_zeroed(layout).add(20), 0);
    }
}

#[derive(Clone, Copy)]
#[repr(C)]
struct Padded(u8, u32);

#[derive(Clone, Copy)]
union Either {
    short: u8,
    _long: u64,
}

fn moving_what_may_be_uninitialised() {
    let mut items = vec![(Padded(1, 2), Either { short: 3 }, None::<u32>, MaybeUninit::<u16>::uninit()); 9];
    items.rotate_left(2);
    items.swap(0, 8);
    items.sort_by_key(|item| item.0.1);
    let copy = black_box(items.clone())[4];
    assert_eq!((copy.0.0, unsafe { copy.1.short }, copy.2), (1, 3, None));
    observe(unsafe { MaybeUninit::<[MaybeUninit<u8>; 4]>::uninit().assume_init() });
    observe(unsafe { MaybeUninit::<(MaybeUninit<u32>, MaybeUninit<u32>)>::uninit().assume_init() });
}

fn short_copies_that_overlap() {
    for byte in 0..=u8::MAX {
        let mut bytes = Box::<[u8]>::new_uninit_slice(16);
        bytes[5..8].fill(MaybeUninit::new(byte));
        let start = black_box(bytes.as_mut_ptr());
        unsafe { start.add(5).copy_to(start.add(7), 5) };
        assert_eq!(unsafe { start.add(5).cast::<[u8; 5]>().read() }, [byte; 5]);
    }
}

fn threads_that_write_neighbouring_bytes() {
    for byte in 0..=u8::MAX {
        let mut bytes = Box::<[u8]>::new_uninit_slice(8);
        std::thread::scope(|scope| {
            for half in bytes.chunks_mut(4) {
                scope.spawn(move || half.iter_mut().for_each(|place| _ = place.write(byte)));
            }
        });
        assert!(unsafe { bytes.assume_init() }.iter().all(|&found| found == byte));
    }
}

/// The block is then moved, so nothing says any more that unchecked code knew it.
fn grown_after(write: impl Fn(*mut u8, i32)) {
    for byte in 0..=u8::MAX {
        let mut bytes = Vec::<u8>::with_capacity(8);
        write(bytes.as_mut_ptr(), byte.into());
        unsafe { bytes.set_len(1) };
        assert!(bytes.clone().iter().all(|&found| found == byte));
        bytes.reserve(100);
        assert!(bytes.iter().all(|&found| found == byte));
    }
}

fn copy_of_what_was_written_by_address() {
    grown_after(|place, byte| unsafe { fill_by_address(place as usize, byte, 1) });
}

fn copy_of_what_was_written_behind_a_shared_reference() {
    #[inline(never)]
    fn show(places: &[*mut u8], byte: i32) {
        unsafe { fill_first(places.as_ptr(), byte) }
    }
    grown_after(|place, byte| show(&[place], byte));
}

cases![
    copy_of_what_was_written_by_address,
    copy_of_what_was_written_behind_a_shared_reference,
    stores_of_each_size_and_place,
    fills_and_copies,
    copies_of_c_that_claim_an_alignment,
    unchecked_code_with_a_pointer_that_it_kept,
    unchecked_code_with_an_address,
    unchecked_code_at_the_end_of_a_list,
    the_kernel,
    the_c_library,
    scanned_by_unusual_formats,
    repeated_pairs,
    variants_of_different_sizes,
    comparisons,
    zeroed_memory_after_a_block_that_was_never_written,
    moving_what_may_be_uninitialised,
    short_copies_that_overlap,
    threads_that_write_neighbouring_bytes,
];
