//! The text of the fast paths, with the ABI's constants and declarations filled in.

use std::mem::offset_of;

use bsan_abi::checks::{Claim, Rule, unwritten};
use bsan_abi::entry::PRESERVING_SUFFIX;
use bsan_abi::memory::{
    ADDRESS_MASK, CARD_SHIFT, CARDS, NODE_SCALE, NODES, OWN_ALLOCATOR, SHADOW, ShadowSlot,
};
use bsan_abi::{Deferred, NodeHeader, Provenance, SIGNATURE, THREAD_SYMBOL, Thread};

use crate::ir::Value;

/// Whether a call is of a fast path that mostly folds to one comparison, and so adds little to a loop.
pub fn is_light(call: Value) -> bool {
    const LIGHT: [&str; 7] =
        ["loaded", "valid", "marks", "carry", "aligned", "aligned_reference", "promise"];
    call.callee().name().rsplit('.').next().is_some_and(|name| LIGHT.contains(&name))
}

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
        ("FILL", unwritten::FILL.into()),
        ("UNWRITTEN", unwritten::TAG.0 as usize),
        ("ONES", unwritten::ones(8) as usize),
        ("CLAIM_MASK_SHIFT", Claim::MASK_SHIFT as usize),
        ("RULE_LOW", offset_of!(Rule, low)),
        ("RULE_SPAN", offset_of!(Rule, span)),
        ("RULE_GAP_START", offset_of!(Rule, gap_start)),
        ("RULE_GAP", offset_of!(Rule, gap)),
        ("RULE_CLEAR_BITS", offset_of!(Rule, clear_bits)),
        ("RULE_WATCHED", offset_of!(Rule, watched)),
    ];
    let sized = [1, 2, 4, 8].map(|size: u32| {
        let text = include_str!("sized.ll").replace("$SIZE$", &size.to_string());
        let text = text.replace("$MASK$", &(u64::MAX >> (64 - size * 8)).to_string());
        text.replace("$BITS$", &(size * 8).to_string())
    });
    let text = [include_str!("fast_paths.ll"), include_str!("checks.ll"), &sized.concat()].concat();
    let mut text =
        text.replace("$THREAD$", THREAD_SYMBOL).replace("$PRESERVING$", PRESERVING_SUFFIX);
    text += &crate::entries::missing_declarations(&text);
    numbers.iter().fold(text, |text, (name, n)| text.replace(&format!("${name}$"), &n.to_string()))
}

// `fast_paths.ll` takes these for granted.
const _: () = assert!(offset_of!(NodeHeader, key) == 0 && offset_of!(ShadowSlot, value) == 0);
const _: () = assert!(offset_of!(NodeHeader, read_end) == offset_of!(NodeHeader, read_start) + 8);
const _: () = assert!(offset_of!(NodeHeader, write_end) == offset_of!(NodeHeader, write_start) + 8);
