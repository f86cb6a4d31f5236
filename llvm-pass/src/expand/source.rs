//! `fast_paths.ll`, with the ABI's constants filled in.

use std::mem::offset_of;

use bsan_abi::entry::PRESERVING_SUFFIX;
use bsan_abi::memory::{
    ADDRESS_MASK, CARD_SHIFT, CARDS, NODE_SCALE, NODES, OWN_ALLOCATOR, SHADOW, ShadowSlot,
};
use bsan_abi::{Deferred, NodeHeader, Provenance, SIGNATURE, THREAD_SYMBOL, Thread};

pub fn text() -> String {
    let numbers = [
        ("ADDRESS_MASK", ADDRESS_MASK),
        ("HIGH_BITS", !ADDRESS_MASK),
        ("WORD_MASK", ADDRESS_MASK & !7),
        ("CARD_SHIFT", CARD_SHIFT),
        ("CARDS", CARDS.start),
        ("NODE_SCALE", NODE_SCALE),
        ("NODES", NODES.start),
        ("SHADOW", SHADOW.start),
        ("SLOT_PROVENANCE", offset_of!(ShadowSlot, provenance)),
        ("READ_START", offset_of!(NodeHeader, read_start)),
        ("WRITE_START", offset_of!(NodeHeader, write_start)),
        ("SEEN", offset_of!(NodeHeader, seen)),
        ("OWN_ALLOCATOR", OWN_ALLOCATOR),
        ("AWAKE", Deferred::AWAKE as usize),
        ("ROOT", offset_of!(NodeHeader, root)),
        ("DEFERRED_ROOT", offset_of!(Deferred, root)),
        ("WILDCARD", Provenance::WILDCARD.0 as usize),
        ("STRIPPED", Provenance::STRIPPED.0 as usize),
        ("FIRST_NODE", Provenance::FIRST_NODE as usize),
        ("SIGNATURE", SIGNATURE as usize),
        ("STACK_START", offset_of!(Thread, stack_start)),
        ("STACK_SIZE", offset_of!(Thread, stack_size)),
        ("THREAD_SIZE", size_of::<Thread>()),
    ];
    let text = include_str!("fast_paths.ll").replace("$THREAD$", THREAD_SYMBOL);
    let text = text.replace("$PRESERVING$", PRESERVING_SUFFIX);
    numbers.iter().fold(text, |text, (name, n)| text.replace(&format!("${name}$"), &n.to_string()))
}

// `fast_paths.ll` takes these for granted.
const _: () = assert!(offset_of!(NodeHeader, key) == 0 && offset_of!(ShadowSlot, value) == 0);
const _: () = assert!(offset_of!(NodeHeader, read_end) == offset_of!(NodeHeader, read_start) + 8);
const _: () = assert!(offset_of!(NodeHeader, write_end) == offset_of!(NodeHeader, write_start) + 8);
