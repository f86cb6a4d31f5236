// Shown in docs/reports.md.
include!("../../support/cases.rs");

/// As a C library would call it.
extern "C" fn on_event(context: *mut u32) {
    unsafe { *context += 1 }; //~[faulty] ERROR: write to memory that a running call holds
}

fn faulty() {
    fn run(_events: &mut u32, context: *mut u32) {
        on_event(context);
    }
    let mut events = 0;
    let context = &raw mut events;
    run(unsafe { &mut *context }, context);
}

fn repaired() {
    fn run(events: &mut u32) {
        on_event(events);
    }
    let mut events = 0;
    run(&mut events);
    assert_eq!(events, 1);
}

cases![faulty, repaired];
