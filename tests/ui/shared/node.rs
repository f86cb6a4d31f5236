//! A node with a plain key and a count in a cell, as a concurrent list has.

include!("../../support/cases.rs");

use std::alloc::{Layout, dealloc};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

struct Node {
    key: u64,
    count: AtomicUsize,
}

fn new_node() -> *mut Node {
    Box::into_raw(Box::new(Node { key: 3, count: AtomicUsize::new(1) }))
}

fn free(node: *const Node) {
    unsafe { dealloc(node.cast_mut().cast(), Layout::new::<Node>()) }; //~[freed_through_reference] ERROR: derived from a shared reference
}

fn freed_through_reference() {
    let node = unsafe { &*new_node() };
    assert_eq!((node.key, node.count.fetch_sub(1, Relaxed)), (3, 1));
    free(node);
}

fn freed_through_its_own_pointer() {
    let raw = new_node();
    let node = unsafe { &*raw };
    assert_eq!((node.key, node.count.fetch_sub(1, Relaxed)), (3, 1));
    free(raw);
}

cases![freed_through_reference, freed_through_its_own_pointer];
