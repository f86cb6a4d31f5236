// The traces that reports end with. Their output is what is tested.
//@checked: auxiliary/fill.c
//@env: BSAN_OPTIONS=trace=1
include!("../../support/cases.rs");

unsafe extern "C" {
    fn fill(bytes: *mut u8, count: i32);
    fn show(pointer: *const u8);
}

#[inline(never)]
fn first(bytes: &[u8; 8]) -> *const u8 {
    &bytes[0]
}

fn across_languages() {
    let mut buffer = [0u8; 8];
    let raw = &raw mut buffer;
    let head = first(unsafe { &*raw });
    observe(unsafe { *head });
    unsafe { fill(raw.cast(), 6) };
    observe(unsafe { *head }); //~ ERROR: invalidated
}

fn after_free() {
    let block = unsafe { std::alloc::alloc(std::alloc::Layout::new::<u32>()) };
    unsafe { fill(block, 4) };
    unsafe { std::alloc::dealloc(block, std::alloc::Layout::new::<u32>()) };
    observe(unsafe { *block }); //~ ERROR: use after free
}

fn on_two_threads() {
    let mut flag = 0u8;
    let pointer = std::sync::atomic::AtomicPtr::new(&raw mut flag);
    unsafe { fill(&raw mut flag, 1) };
    std::thread::spawn(move || unsafe { fill(pointer.into_inner(), 1) }).join().unwrap();
    unsafe { show(&raw const flag) };
}

/// The retag of `level` is put off until the call.
fn reference_made_late() {
    #[inline(never)]
    fn reset(level: &mut u8, refill: bool) {
        *level = 0;
        if refill {
            unsafe { fill(level, 1) };
        }
    }
    let mut level = 1u8;
    reset(&mut level, std::env::args().len() > 0);
    unsafe { show(&raw const level) };
}

fn every_repeated_reborrow() {
    type Pair = (u32, std::cell::Cell<u32>);
    let mut pair: Pair = Default::default();
    let raw = &raw mut pair;
    let mut last = raw.cast_const();
    for _ in 0..std::hint::black_box(4) {
        last = std::hint::black_box(unsafe { &*raw });
        unsafe { (*raw).1.as_ptr().write(1) };
    }
    unsafe { (*raw).0 = 1 };
    observe(unsafe { (*last).0 }); //~ ERROR: invalidated
}

cases![across_languages, after_free, on_two_threads, reference_made_late, every_repeated_reborrow];
