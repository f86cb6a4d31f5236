//! A reference to an unsized value covers all of it, and no more.

include!("../../support/cases.rs");

use std::any::Any;
use std::cell::{Cell, RefCell, UnsafeCell};
use std::fmt::{Debug, Write};
use std::rc::Rc;
use std::sync::{Arc, Mutex, RwLock};

/// The data starts inside the struct's static size.
fn mutex_of_slice() {
    fn stamp(bytes: &Mutex<[u8]>) {
        bytes.lock().unwrap().iter_mut().for_each(|byte| *byte += 1);
    }
    let bytes: Arc<Mutex<[u8]>> = Arc::new(Mutex::new([0; 11]));
    stamp(&bytes);
    stamp(&bytes);
    assert_eq!(*bytes.lock().unwrap(), [2; 11]);
}

fn locks_of_trait_objects() {
    let text: Arc<Mutex<dyn Write + Send>> = Arc::new(Mutex::new(String::new()));
    write!(text.lock().unwrap(), "{}", 12).unwrap();
    let flag: Box<RwLock<dyn Any>> = Box::new(RwLock::new(false));
    *flag.write().unwrap().downcast_mut().unwrap() = true;
    assert_eq!(flag.read().unwrap().downcast_ref(), Some(&true));
    let counter: Rc<RefCell<dyn Iterator<Item = u8>>> = Rc::new(RefCell::new(1..4));
    assert_eq!(counter.borrow_mut().nth(1), Some(2));
}

fn trait_object_with_a_cell() {
    trait Tick {
        fn tick(&self) -> u32;
    }
    impl Tick for (u64, Cell<u32>) {
        fn tick(&self) -> u32 {
            self.1.replace(self.1.get() + 1)
        }
    }
    fn twice(one: &dyn Tick, two: &dyn Tick) -> u32 {
        one.tick() + two.tick()
    }
    let clock = (0, Cell::new(5));
    assert_eq!(twice(&clock, &clock), 11);
}

fn slices_of_partly_cell_elements() {
    fn visit(pages: &[(u8, Cell<u16>, u32)], again: &[(u8, Cell<u16>, u32)]) {
        for (page, same) in pages.iter().zip(again) {
            page.1.set(same.1.get() + u16::from(page.0));
        }
    }
    let pages = vec![(2, Cell::new(1), 0); 9];
    visit(&pages, &pages);
    assert_eq!(pages[8].1.get(), 3);
    let mut plain = [1, 2, 3];
    let cells = Cell::from_mut(&mut plain[..]).as_slice_of_cells();
    cells[0].swap(&cells[2]);
    assert_eq!(plain, [3, 2, 1]);
}

fn tail_of_cells_after_plain_fields() {
    struct Ring<Slots: ?Sized> {
        capacity: u64,
        head: u8,
        slots: Slots,
    }
    fn fill(ring: &Ring<[UnsafeCell<u8>]>) {
        ring.slots.iter().for_each(|slot| unsafe { *slot.get() = ring.head });
    }
    let ring = Ring { capacity: 5, head: 7, slots: [0; 5].map(UnsafeCell::new) };
    fill(&ring);
    assert_eq!(ring.slots.map(UnsafeCell::into_inner), [7; 5]);
}

fn arguments_end_where_they_end() {
    fn poke(_wide: &[u32], _text: &str, _object: &dyn Debug, gaps: [*mut u8; 3]) {
        gaps.into_iter().for_each(|gap| unsafe { *gap = 1 });
    }
    let mut words = [0u32; 8];
    let start = words.as_mut_ptr().cast::<u8>();
    unsafe {
        let wide = std::slice::from_raw_parts(start.cast(), 2);
        let text = str::from_utf8_unchecked(std::slice::from_raw_parts(start.add(9), 6));
        poke(wide, text, &*start.add(16).cast::<[u16; 3]>(), [8, 15, 22].map(|at| start.add(at)));
    }
    assert_eq!(words.iter().map(|word| word.count_ones()).sum::<u32>(), 3);
}

/// A reference that travels beside an unrelated integer is not a slice.
fn pairs_that_are_not_slices() {
    #[inline(never)]
    fn scaled(pair: (&u8, usize), empty: &[u64; 0], count: usize) -> usize {
        usize::from(*pair.0) * pair.1 + empty.len() + count
    }
    #[inline(never)]
    fn count(units: &[()], marker: (&(), usize)) -> usize {
        units.len() - marker.1
    }
    assert_eq!(scaled((&Box::new(2), 1000), &[], 500), 2500);
    assert_eq!(count(&[(); 1 << 40], (&(), 1 << 39)), 1 << 39);
}

fn library_types_with_unsized_insides() {
    let path: Rc<std::path::Path> = std::path::Path::new("a/b.txt").into();
    let name: Box<std::ffi::CStr> = c"name".into();
    let shared: Arc<[String]> = ["x", "y"].map(String::from).into();
    let text: Arc<str> = "text".into();
    assert_eq!(path.clone().extension().unwrap(), "txt");
    assert_eq!(name.count_bytes() + shared.clone().concat().len() + text.clone().len(), 10);
}

cases![
    mutex_of_slice,
    locks_of_trait_objects,
    trait_object_with_a_cell,
    slices_of_partly_cell_elements,
    tail_of_cells_after_plain_fields,
    arguments_end_where_they_end,
    pairs_that_are_not_slices,
    library_types_with_unsized_insides,
];
