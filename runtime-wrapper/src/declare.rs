//! The functions that `bsan.h` and the crate `bsan` declare, and one that the pass calls in the same way.

use bsan_abi::Provenance;
use bsan_abi::entry::{
    __bsan_declare_block, __bsan_declare_borrow, __bsan_declare_end, __bsan_declare_reset,
    __bsan_declare_vacant, __bsan_find_outer, __bsan_show_tree,
};

use crate::call::checked_function;
use crate::pointer::Pointer;

/// A null pointer stays as it is, so that an allocator can declare whatever it is about to return.
fn with(pointer: Pointer, provenance: impl FnOnce(usize, Provenance) -> Provenance) -> Pointer {
    if pointer.is_null() {
        return pointer;
    }
    Pointer { provenance: provenance(pointer.address, pointer.provenance), ..pointer }
}

macro_rules! exported {
    ($(fn $name:ident($($parameter:ident: $type:ty),*) -> $result:ty $body:block)*) => {$(
        checked_function! {
            #[unsafe(no_mangle)]
            fn $name($($parameter: $type),*) -> $result, known as $name, |call| $body
        }
    )*};
}

exported! {
    fn __bsan_block_begin(start: Pointer, size: usize) -> Pointer {
        with(start, |address, pool| __bsan_declare_block(address, size, pool))
    }
    fn __bsan_block_end(block: Pointer) -> Pointer {
        with(block, |address, word| __bsan_declare_end(address, word, false))
    }
    fn __bsan_blocks_end(start: Pointer, size: usize) -> () {
        __bsan_declare_reset(start.address, size, start.provenance);
    }
    fn __bsan_borrow_shared(start: Pointer, size: usize) -> Pointer {
        with(start, |address, lender| __bsan_declare_borrow(address, size, lender, false))
    }
    fn __bsan_borrow_unique(start: Pointer, size: usize) -> Pointer {
        with(start, |address, lender| __bsan_declare_borrow(address, size, lender, true))
    }
    fn __bsan_borrow_end(borrow: Pointer) -> () {
        with(borrow, |address, word| __bsan_declare_end(address, word, true));
    }
    fn __bsan_vacate(place: Pointer, size: usize) -> () {
        __bsan_declare_vacant(place.address, size, place.provenance);
    }
    fn __bsan_outer_pointer(pointer: Pointer) -> Pointer {
        with(pointer, |_, word| __bsan_find_outer(word))
    }
    fn __bsan_print_tree(pointer: Pointer) -> () {
        __bsan_show_tree(pointer.address, pointer.provenance);
    }
}
