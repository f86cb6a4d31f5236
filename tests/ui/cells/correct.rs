//! Interior mutability, and the types that retags leave alone.
#![feature(maybe_dangling, unsafe_pinned)]

include!("../../support/cases.rs");

use std::cell::{Cell, Ref, RefCell, RefMut, UnsafeCell};
use std::marker::PhantomPinned;
use std::mem::{ManuallyDrop, MaybeDangling, forget, transmute};
use std::pin::UnsafePinned;

/// Covers cell-1.
fn alternating_with_parent() {
    let mut hits = Cell::new(0u32);
    let parent = &raw mut hits;
    let (left, right) = unsafe { (&*parent, &*parent) };
    for _ in 0..2 {
        left.set(right.get() + 1);
        unsafe { *parent.cast::<u32>() *= 2 };
        right.set(left.get() + 1);
    }
    assert_eq!(hits.get(), 9);
}

/// Covers cell-2.
fn cell_field() {
    struct Page {
        number: u32,
        hits: UnsafeCell<u32>,
    }
    fn visit(page: &Page) {
        let whole = page as *const Page as *mut Page;
        unsafe { *(&raw mut (*whole).hits).cast::<u32>() += page.number };
    }
    let page = Page { number: 4, hits: UnsafeCell::new(1) };
    visit(&page);
    assert_eq!(page.hits.into_inner(), 5);
}

/// Covers cell-4.
fn beside_a_cell() {
    let counts = [Cell::new(0u32), Cell::new(0)];
    unsafe { *counts[0].as_ptr().add(1) = 3 };
    assert_eq!(counts[1].get(), 3);
}

/// Covers cell-4: zero-sized.
fn beside_an_empty_cell() {
    let mut state = 0u64;
    let handle = unsafe { &*(&raw mut state).cast::<UnsafeCell<()>>() };
    unsafe { *handle.get().cast::<u64>() = 3 };
    assert_eq!(state, 3);
}

/// Covers cell-5: a mutable reference.
fn foreign_write_to_reserved_cell() {
    let mut hits = Cell::new(0u32);
    let raw = &raw mut hits;
    let exclusive = unsafe { &mut *raw };
    unsafe { (*raw).set(5) };
    *exclusive.get_mut() += 1;
    assert_eq!(hits.get(), 6);
}

/// Covers cell-5: a box.
fn foreign_write_to_boxed_cell() {
    let raw = Box::into_raw(Box::new(Cell::new(0u32)));
    let boxed = unsafe { Box::from_raw(raw) };
    unsafe { (*raw).set(5) };
    assert_eq!(boxed.get(), 5);
}

/// Covers cell-6.
fn reborrow_borrowed_ref_cell() {
    fn is_busy(log: &RefCell<[u8; 3]>) -> bool {
        log.try_borrow().is_err()
    }
    let log = RefCell::new([0; 3]);
    let mut guard = log.borrow_mut();
    let entries = &mut *guard;
    entries[0] = 1;
    assert!(is_busy(&log));
    entries[0] += 1;
    drop(guard);
    assert_eq!(*log.borrow(), [2, 0, 0]);
}

/// Covers cell-7.
fn guard_argument_dropped() {
    fn upgrade(log: &RefCell<u32>, guard: Ref<u32>) {
        let seen = *guard;
        drop(guard);
        *log.borrow_mut() = seen + 1;
    }
    fn renew(log: &RefCell<u32>, mut guard: RefMut<u32>) {
        *guard += 1;
        drop(guard);
        *log.borrow_mut() += 1;
    }
    let log = RefCell::new(1);
    upgrade(&log, log.borrow());
    renew(&log, log.borrow_mut());
    assert_eq!(log.into_inner(), 4);
}

/// Covers cell-8: every byte of such a union is a cell byte.
fn cell_in_union() {
    #[repr(C)]
    union Register {
        low: ManuallyDrop<Cell<u8>>,
        whole: u32,
    }
    let register = Register { whole: 0 };
    let shared = &register;
    unsafe {
        shared.low.set(1);
        *(shared as *const Register as *mut u32) += 0x100;
        assert_eq!(shared.whole, 0x101);
    }
}

/// Covers cell-8: so is the discriminant of such an option.
fn cell_in_option() {
    let mut slot = Some(Cell::new(1u32));
    let shared = &slot;
    shared.as_ref().unwrap().set(2);
    assert_eq!(shared.as_ref().map(Cell::get), Some(2));
    unsafe { (shared as *const Option<Cell<u32>>).cast_mut().write(None) };
    assert!(shared.is_none());
}

/// Covers cell-9.
fn transmuted_for_reading() {
    let plain = 8u32;
    let as_cell: &Cell<u32> = unsafe { transmute(&plain) };
    let cell = Cell::new(9u32);
    let as_plain: &u32 = unsafe { transmute(&cell) };
    assert_eq!(as_cell.get() + *as_plain + cell.get(), 26);
}

/// Covers cell-10: shared.
fn shared_unsafe_pinned() {
    fn bump(one: &UnsafePinned<u32>, two: &UnsafePinned<u32>) {
        unsafe {
            *one.get() += 1;
            *two.get() += 1;
            *one.get() += 1;
        }
    }
    let pinned = UnsafePinned::new(0);
    bump(&pinned, &pinned);
    assert_eq!(pinned.into_inner(), 3);
}

/// Covers cell-10: aliasing mutable references.
fn aliasing_unsafe_pinned() {
    fn bump(one: &mut UnsafePinned<u32>, two: &mut UnsafePinned<u32>) {
        unsafe {
            *one.get_mut_unchecked() += 1;
            *two.get_mut_unchecked() += 1;
            *one.get_mut_unchecked() += 1;
        }
    }
    let mut pinned = UnsafePinned::new(0);
    let raw = &raw mut pinned;
    unsafe { bump(&mut *raw, &mut *raw) };
    assert_eq!(pinned.into_inner(), 3);
}

/// Covers cell-10: under an `Unpin` wrapper.
fn unsafe_pinned_in_unpin_wrapper() {
    struct Movable(UnsafePinned<u32>);
    impl Unpin for Movable {}
    fn bump(one: &mut Movable, two: &mut Movable) {
        unsafe {
            *one.0.get_mut_unchecked() += 1;
            *two.0.get_mut_unchecked() += 1;
            *one.0.get_mut_unchecked() += 1;
        }
    }
    let mut movable = Movable(UnsafePinned::new(0));
    let raw = &raw mut movable;
    unsafe { bump(&mut *raw, &mut *raw) };
    assert_eq!(movable.0.into_inner(), 3);
}

/// Covers cell-11.
fn free_pinned_argument() {
    struct Task(u32, PhantomPinned);
    fn finish(task: &mut Task) -> u32 {
        let result = task.0;
        drop(unsafe { Box::from_raw(task) });
        result
    }
    assert_eq!(finish(Box::leak(Box::new(Task(7, PhantomPinned)))), 7);
}

/// Covers cell-12: moving a dangling reference and a dangling box.
fn move_maybe_dangling() {
    fn relay<T>(value: T) -> (T, u8) {
        (value, 1)
    }
    let raw = Box::into_raw(Box::new(5u32));
    let reference = MaybeDangling::new(unsafe { &*raw });
    let boxed = MaybeDangling::new(unsafe { Box::from_raw(raw) });
    drop(unsafe { Box::from_raw(raw) });
    let (reference, boxed) = (relay(reference), relay(boxed));
    assert_eq!(reference.1 + boxed.1, 2);
    forget(boxed);
}

/// Covers cell-12: writing through a shared one.
fn write_through_maybe_dangling() {
    fn store(target: MaybeDangling<&u32>) {
        unsafe { *transmute::<MaybeDangling<&u32>, *mut u32>(target) = 6 };
    }
    let mut value = 5u32;
    store(unsafe { transmute(&raw mut value) });
    assert_eq!(value, 6);
}

/// Covers cell-13.
fn variadic_argument() {
    unsafe extern "C" fn overwrite(target: *mut u32, _unused: ...) {
        unsafe { *target = 6 };
    }
    let mut value = 5u32;
    let raw = &raw mut value;
    unsafe { overwrite(raw, &*raw) };
    assert_eq!(value, 6);
}

cases![
    alternating_with_parent,
    cell_field,
    beside_a_cell,
    beside_an_empty_cell,
    foreign_write_to_reserved_cell,
    foreign_write_to_boxed_cell,
    reborrow_borrowed_ref_cell,
    guard_argument_dropped,
    cell_in_union,
    cell_in_option,
    transmuted_for_reading,
    shared_unsafe_pinned,
    aliasing_unsafe_pinned,
    unsafe_pinned_in_unpin_wrapper,
    free_pinned_argument,
    move_maybe_dangling,
    write_through_maybe_dangling,
    variadic_argument,
];
