//! A report names the capture of a closure that holds a reference.

include!("../../support/cases.rs");

struct Node {
    id: u32,
}

fn passed_to_the_library() {
    let owner = Box::into_raw(Box::new(Node { id: 1 }));
    let node = unsafe { &*owner };
    observe(None::<u32>.unwrap_or_else(|| {
        let id = node.id;
        drop(unsafe { Box::from_raw(owner) }); //~ ERROR: running call
        id
    }));
}

#[inline(never)]
fn call(work: impl FnOnce()) {
    work()
}

fn passed_to_own_code() {
    let mut totals = (0, 0);
    let raw = &raw mut totals;
    let totals = unsafe { &mut *raw };
    call(|| {
        totals.1 += 1;
        unsafe { (*raw).1 = 5 }; //~ ERROR: running call
    });
}

cases![passed_to_the_library, passed_to_own_code];
