//! The plain bytes of a slice or a trait object are read-only, even if others are cell bytes.

include!("../../support/cases.rs");

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::fmt::Debug;
use std::sync::{Mutex, atomic::AtomicU8, atomic::Ordering::Relaxed};

fn write_under_dyn_argument() {
    fn scan(_object: &dyn Debug, last: *mut u16) {
        unsafe { *last = 1 }; //~[write_under_dyn_argument] ERROR: running call
    }
    let object: *mut [u16; 3] = &mut [0; 3];
    unsafe { scan(&*object, &raw mut (*object)[2]) };
}

#[repr(C)]
#[derive(Debug, Clone, Default)]
struct Page {
    uses: Cell<u32>,
    number: u32,
}

fn plain_field_of_a_dyn() {
    fn renumber(object: &dyn Debug) {
        let page = (object as *const dyn Debug).cast::<Page>().cast_mut();
        unsafe { (*page).uses.set(1) };
        unsafe { (*page).number = 1 }; //~[plain_field_of_a_dyn] ERROR: derived from a shared reference
    }
    let page: *mut Page = &mut Page::default();
    let object: *mut dyn Debug = page;
    renumber(unsafe { &*object });
}

fn plain_field_in_slice_of_cells() {
    let pages = vec![Page::default(); 1000];
    let view = &pages[..];
    let raw = (view as *const [Page]).cast_mut();
    unsafe { (*raw)[998].uses.set(1) };
    unsafe { (*raw)[999].number = 1 }; //~ ERROR: derived from a shared reference
}

fn write_under_slice_of_cells() {
    fn scan(pages: &[Page], raw: *mut [Page]) {
        pages[500].uses.set(1);
        unsafe { (*raw)[500].uses = Cell::new(2) };
        unsafe { (*raw)[500].number = 1 }; //~[write_under_slice_of_cells] ERROR: running call
    }
    let raw = Box::into_raw(vec![Page::default(); 1000].into_boxed_slice());
    scan(unsafe { &*raw }, raw);
}

/// Each kind of type that can hold a cell, behind a vtable and as an element.
fn cells_stay_writable() {
    union Either {
        _plain: u64,
        cell: std::mem::ManuallyDrop<Cell<u8>>,
    }
    enum Choice {
        _Plain(u64),
        _Nothing,
        Cell(u8, AtomicU8),
    }
    fn both<T: Any>(make: impl Fn() -> T, change: impl Fn(&T)) {
        let as_object = |object: &dyn Any| change(object.downcast_ref().unwrap());
        let as_slice = |items: &[(u8, T, u16)]| items.iter().for_each(|item| change(&item.1));
        as_object(&make());
        as_slice(&Vec::from_iter((0..40).map(|_| (1, make(), 2))));
    }
    both(|| Mutex::new(vec![1]), |it| it.lock().unwrap().push(2));
    both(|| (7_u8, RefCell::new(1), 8_u64), |it| *it.1.borrow_mut() = 2);
    both(|| Some(Cell::new(std::num::NonZeroU8::MIN)), |it| it.as_ref().unwrap().update(|it| it));
    both(|| [const { (1_u8, Cell::new(2_u8)) }; 100], |it| it[99].1.set(3));
    both(|| Either { _plain: 0 }, |it| unsafe { it.cell.set(1) });
    both(
        || Choice::Cell(0, AtomicU8::new(0)),
        |it| {
            let Choice::Cell(plain, cell) = it else { unreachable!() };
            cell.store(*plain, Relaxed);
        },
    );
    let count = Cell::new(0);
    let call = |function: &dyn Fn()| function();
    call(&move || count.set(count.get() + 1));
}

fn slice_inside_a_cell() {
    let mut pages = vec![Page::default(); 3];
    let whole = Cell::from_mut(&mut pages[..]);
    whole.as_slice_of_cells()[1].set(Page { uses: Cell::new(1), number: 2 });
    assert_eq!(pages[1].number, 2);
}

cases![
    slice_inside_a_cell,
    write_under_dyn_argument,
    plain_field_of_a_dyn,
    plain_field_in_slice_of_cells,
    write_under_slice_of_cells,
    cells_stay_writable,
];
