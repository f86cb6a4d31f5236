use std::collections::BTreeSet;

use bsan_abi::intercept::FUNCTIONS;

#[test]
fn the_pass_redirects_exactly_the_functions_that_have_interceptors() {
    unsafe extern "C" {
        static __start_bsan_interceptors: u8;
        static __stop_bsan_interceptors: u8;
    }
    let start = (&raw const __start_bsan_interceptors).cast::<&str>();
    let size = (&raw const __stop_bsan_interceptors).addr() - start.addr();
    // SAFETY: the linker puts these symbols around the section, which holds only names.
    let defined = unsafe { std::slice::from_raw_parts(start, size / size_of::<&str>()) };
    let defined = BTreeSet::from_iter(defined);
    let listed = BTreeSet::from_iter(FUNCTIONS);
    assert_eq!(Vec::from_iter(defined.symmetric_difference(&listed)), [] as [&&&str; 0]);
}
