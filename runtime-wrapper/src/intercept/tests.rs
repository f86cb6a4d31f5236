use std::collections::BTreeSet;

use bsan_abi::intercept::FUNCTIONS;

/// Adds an interceptor's name to a section that the test below reads.
macro_rules! register {
    ($name:ident) => {
        const _: () = {
            #[used]
            #[unsafe(link_section = "bsan_interceptors")]
            static NAME: &str = stringify!($name);
        };
    };
}
pub(crate) use register;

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
