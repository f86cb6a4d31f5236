//! Shared references that are written through, or used after a write.

include!("../../support/cases.rs");

/// Covers shared-1: directly.
fn write_through_shared() {
    let mut limit = 70u32;
    let view = &limit as *const u32;
    unsafe { *view.cast_mut() = 80 }; //~ ERROR: derived from a shared reference
}

/// Covers shared-1: through a mutable reference derived from it.
fn write_through_derived_mutable() {
    let limits = vec![30u32, 50];
    let last = unsafe { &mut *(&limits[1] as *const u32).cast_mut() };
    *last = 80; //~ ERROR: derived from a shared reference
}

/// Covers shared-2.
fn read_after_owner_write() {
    let mut limit = 70u32;
    let view = &limit as *const u32;
    limit = 80;
    observe(unsafe { *view }); //~ ERROR: invalidated
}

/// Covers shared-3: loading it.
fn load_invalidated() {
    let raw = Box::into_raw(Box::new(70u32));
    let holder = Box::new(unsafe { &*raw });
    unsafe { *raw = 80 };
    let _view = *holder; //~ ERROR: invalidated
}

/// Covers shared-3: loading it within a tuple.
fn load_in_tuple() {
    let raw = Box::into_raw(Box::new(70u32));
    let holder = Box::new((1u64, 2u64, unsafe { &*raw }));
    unsafe { *raw = 80 };
    let _entry = *holder; //~ ERROR: invalidated
}

/// Covers shared-3: loading it within an option.
fn load_in_option() {
    let raw = Box::into_raw(Box::new(70u32));
    let holder = Box::new(Some(unsafe { &*raw }));
    unsafe { *raw = 80 };
    let _entry = *holder; //~ ERROR: invalidated
}

/// Covers shared-3: passing it.
fn pass_invalidated() {
    let raw = Box::into_raw(Box::new(70u32));
    let view = unsafe { &*raw };
    unsafe { *raw = 80 };
    observe(view); //~ ERROR: invalidated
}

/// Covers shared-3: passing it within a tuple.
fn pass_in_tuple() {
    let raw = Box::into_raw(Box::new(70u32));
    let entry = (1u8, unsafe { &*raw });
    unsafe { *raw = 80 };
    observe(entry); //~ ERROR: invalidated
}

/// Covers shared-3: passing it within an option.
fn pass_in_option() {
    let raw = Box::into_raw(Box::new(70u32));
    let entry = Some(unsafe { &*raw });
    unsafe { *raw = 80 };
    observe(entry); //~ ERROR: invalidated
}

/// Covers shared-3: returning it.
fn return_invalidated() {
    fn raise<'a>(raw: *mut u32) -> &'a u32 {
        let view = unsafe { &*raw };
        unsafe { *raw = 80 };
        view //~ ERROR: invalidated
    }
    raise(&mut 70);
}

/// Covers shared-3: returning it within a tuple.
fn return_in_tuple() {
    fn raise<'a>(raw: *mut u32) -> (bool, &'a u32) {
        let entry = (true, unsafe { &*raw });
        unsafe { *raw = 80 };
        entry //~ ERROR: invalidated
    }
    raise(&mut 70);
}

/// Covers shared-3: returning it within an option.
fn return_in_option() {
    fn raise<'a>(raw: *mut u32) -> Option<&'a u32> {
        let entry = Some(unsafe { &*raw });
        unsafe { *raw = 80 };
        entry //~ ERROR: invalidated
    }
    raise(&mut 70);
}

cases![
    write_through_shared,
    write_through_derived_mutable,
    read_after_owner_write,
    load_invalidated,
    load_in_tuple,
    load_in_option,
    pass_invalidated,
    pass_in_tuple,
    pass_in_option,
    return_invalidated,
    return_in_tuple,
    return_in_option,
];
