//! The caller retags a value that it receives.
//@ cause: rustc emits no retag for a value returned through `sret`, and the IR does not say which
//@ cause: of its bytes are references.

include!("../../support/cases.rs");

fn received_reference_is_read() {
    struct Spoiler(*mut u32);
    impl Drop for Spoiler {
        fn drop(&mut self) {
            unsafe { *self.0 = 80 };
        }
    }
    fn raise<'a>(raw: *mut u32) -> ([u64; 3], &'a u32) {
        let _spoiler = Spoiler(raw);
        ([0; 3], unsafe { &*raw })
    }
    let _entry = raise(&mut 70); //~ ERROR: invalidated
}

cases![received_reference_is_read];
