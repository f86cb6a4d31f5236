//! Mutable references that are used after another pointer took their permission away.

include!("../../support/cases.rs");

struct Meter {
    reading: u32,
}

impl Meter {
    fn peek(&self) -> u32 {
        self.reading
    }

    fn advance(&mut self, by: u32) { //~[two_phase_write] ERROR: invalidated
        self.reading += by;
    }
}

/// Covers mut-4: directly.
fn frozen_write() {
    let mut stock = 5u32;
    let raw = &raw mut stock;
    let shelf = unsafe { &mut *raw };
    *shelf = 6;
    observe(stock);
    *shelf = 7; //~ ERROR: become read-only
}

/// Covers mut-4: through a raw pointer.
fn frozen_raw_write() {
    let mut stock = 5u32;
    let shelf = &mut stock as *mut u32;
    unsafe { shelf.write(6) };
    observe(stock);
    unsafe { shelf.write(7) }; //~ ERROR: become read-only
}

/// Covers mut-4: after passing it.
fn frozen_then_passed() {
    fn restock(shelf: &mut u32) {
        *shelf = 20; //~ ERROR: become read-only
    }
    let mut stock = 5u32;
    let raw = &raw mut stock;
    let shelf = unsafe { &mut *raw };
    *shelf = 6;
    observe(stock);
    restock(shelf);
}

/// Covers mut-4: after returning it.
fn frozen_then_returned() {
    fn reset<'a>(meter: *mut Meter) -> &'a mut u32 {
        let reading = unsafe { &mut (*meter).reading };
        *reading = 0;
        observe(unsafe { (*meter).reading });
        reading
    }
    let mut meter = Meter { reading: 8 };
    let reading = reset(&raw mut meter);
    *reading = 1; //~ ERROR: become read-only
}

/// Covers mut-5: a sibling reborrow.
fn frozen_by_sibling_reborrow() {
    let mut stock = 5u32;
    let raw = &raw mut stock;
    let first = unsafe { &mut *raw };
    *first = 6;
    let _second = unsafe { &mut *raw };
    *first = 7; //~ ERROR: become read-only
}

/// Covers mut-5: a method call.
fn frozen_by_method_call() {
    let mut meter = Meter { reading: 8 };
    let reading = &mut meter.reading as *mut u32;
    unsafe { *reading = 9 };
    meter.peek();
    unsafe { *reading = 10 }; //~ ERROR: become read-only
}

/// Covers mut-6: a read after the parent's write.
fn read_after_parent_write() {
    let mut stock = 5u32;
    let parent = &mut stock;
    let child = unsafe { &mut *(parent as *mut u32) };
    *parent = 0;
    observe(*child); //~ ERROR: invalidated
}

/// Covers mut-6: a write after a sibling's write.
fn write_after_sibling_write() {
    let raw = Box::into_raw(Box::new(5u32));
    let first = unsafe { &mut *raw };
    let second = unsafe { &mut *raw };
    *first = 6;
    *second = 7; //~ ERROR: invalidated
}

/// Covers mut-6: a reborrow, after a write to a single byte.
fn reborrow_after_partial_write() {
    let mut stock = 5u64;
    let raw = &raw mut stock;
    let whole = unsafe { &mut *raw };
    unsafe { *raw.cast::<u8>().add(7) = 1 };
    let _again = &mut *whole; //~ ERROR: invalidated
}

/// Covers mut-6: the write reaches every descendant.
fn grandchild_after_owner_write() {
    let mut stock = 5u32;
    let child = &mut stock;
    let grandchild = &mut *child as *mut u32;
    unsafe { *grandchild = 6 };
    stock = 7;
    observe(unsafe { *grandchild }); //~ ERROR: invalidated
}

/// Covers mut-7.
fn overlapping_slices() {
    let mut samples = [0i16; 10];
    let start = samples.as_mut_ptr();
    let early = unsafe { std::slice::from_raw_parts_mut(start, 6) };
    let late = unsafe { std::slice::from_raw_parts_mut(start.add(5), 5) };
    early[5] = 1;
    late[0] = 2; //~ ERROR: invalidated
}

/// Covers mut-10: the borrow's first use is the retag on entry to the method.
fn two_phase_write() {
    let mut meter = Meter { reading: 8 };
    let raw = &raw mut meter.reading;
    meter.advance(unsafe { raw.replace(0) });
}

cases![
    frozen_write,
    frozen_raw_write,
    frozen_then_passed,
    frozen_then_returned,
    frozen_by_sibling_reborrow,
    frozen_by_method_call,
    read_after_parent_write,
    write_after_sibling_write,
    reborrow_after_partial_write,
    grandchild_after_owner_write,
    overlapping_slices,
    two_phase_write,
];
