//! The last stage: supplies the bodies of the fast paths, for LLVM to inline.

use std::mem::offset_of;

use bsan_abi::entry::PRESERVING_SUFFIX;
use bsan_abi::memory::{
    ADDRESS_MASK, CARD_SHIFT, CARDS, NODE_SCALE, NODES, OWN_ALLOCATOR, SHADOW, ShadowSlot,
};
use bsan_abi::{Deferred, NodeHeader, Provenance, SIGNATURE, THREAD_SYMBOL, Thread};

use hashbrown::{HashMap, HashSet};

use crate::ir::{Block, Linkage, Module, Position, Value};

pub const PREFIX: &str = "bsan.fast.";
/// Reports leave out frames whose names start like this.
pub const OUTLINED_PREFIX: &str = "__bsan_fast_";

/// The fast paths with branches, which cost the code generator most, with their result and
/// parameters. Outside small loops they are called, with a convention that spares the registers.
const OUTLINED: [(&str, &str, &str); 18] = [
    ("read", "void", "i64 %0, i64 %1, i64 %2, ptr %3"),
    ("write", "void", "i64 %0, i64 %1, i64 %2, ptr %3"),
    ("read_any", "void", "i64 %0, i64 %1, i64 %2, ptr %3"),
    ("write_any", "void", "i64 %0, i64 %1, i64 %2, ptr %3"),
    ("offset", "void", "i64 %0, i64 %1, i64 %2, ptr %3"),
    ("store", "void", "i64 %0, i64 %1, i64 %2, i64 %3"),
    ("copy_byte", "void", "i64 %0, i64 %1, i64 %2"),
    ("reveal_loaded", "void", "i64 %0, i64 %1"),
    ("guard", "void", "ptr %0, i64 %1, i64 %2"),
    ("guard_allocator", "void", "ptr %0, i64 %1"),
    ("wake", "void", "ptr %0, i64 %1"),
    ("guard_range", "void", "ptr %0, i64 %1, i64 %2, i64 %3, i64 %4"),
    ("wake_if_wildcard", "void", "ptr %0, i64 %1, i64 %2"),
    ("leave_if", "void", "i1 %0, i64 %1, i32 %2, ptr %3"),
    ("clear_word", "void", "i64 %0"),
    ("clear_piece", "void", "i64 %0, i64 %1"),
    ("strip", "void", "i64 %0"),
    ("global", "i64", "ptr %0, i64 %1, i64 %2, i64 %3, ptr %4"),
];
/// A loop with more fast paths than this is not small.
const MAX_INLINED_IN_LOOP: usize = 48;

fn is_fast_path(function: Value) -> bool {
    function.name().starts_with(PREFIX)
}

pub fn run(module: Module) {
    let functions = module.functions();
    if !functions.iter().copied().any(is_fast_path) {
        return;
    }
    functions
        .into_iter()
        .filter(|function| !function.is_declaration())
        .for_each(outline_outside_loops);
    module.link(&source());
    for function in module.functions() {
        if is_fast_path(function) {
            function.add(Position::Function, "alwaysinline");
        }
        if is_fast_path(function) || function.name().starts_with(OUTLINED_PREFIX) {
            function.set_linkage(Linkage::LLVMInternalLinkage);
        }
    }
}

fn outline_outside_loops(function: Value) {
    let module = function.module();
    let blocks = function.reverse_postorder();
    let is_fast_call = |at: &Value| at.is_call() && is_fast_path(at.callee());
    let calls: HashMap<Block, Vec<Value>> = blocks
        .iter()
        .map(|&block| (block, block.instructions().filter(is_fast_call).collect()))
        .collect();
    let hot = small_loops(&blocks, |block| calls[&block].len());
    for &call in blocks.iter().filter(|block| !hot.contains(*block)).flat_map(|block| &calls[block])
    {
        let name = &call.callee().name()[PREFIX.len()..];
        if OUTLINED.iter().any(|(outlined, ..)| *outlined == name) {
            let name = format!("{OUTLINED_PREFIX}{name}");
            call.set_callee(
                module
                    .function(&name)
                    .unwrap_or_else(|| module.add_function(&name, call.signature())),
            );
            call.preserve_most_registers();
            call.add(Position::Function, "nomerge");
            call.add(Position::Function, "nounwind");
        }
    }
}

/// The blocks of the loops whose total weight is small.
fn small_loops(blocks: &[Block], weight: impl Fn(Block) -> usize) -> HashSet<Block> {
    let order: HashMap<Block, usize> = blocks.iter().copied().zip(0..).collect();
    let predecessors = |block: Block| {
        block.branches_here().map(Value::block).filter(|from| order.contains_key(from))
    };
    let mut found = HashSet::new();
    for &header in blocks {
        let mut pending: Vec<Block> =
            predecessors(header).filter(|from| order[from] >= order[&header]).collect();
        let (mut body, mut total) = (HashSet::<Block>::new(), 0);
        while let Some(block) = pending.pop().filter(|_| total <= MAX_INLINED_IN_LOOP) {
            if order[&block] >= order[&header] && body.insert(block) {
                total += weight(block);
                pending.extend(predecessors(block).filter(|_| block != header));
            }
        }
        found.extend(body.into_iter().filter(|_| total <= MAX_INLINED_IN_LOOP));
    }
    found
}

/// `fast_paths.ll`, with the ABI's constants filled in.
fn source() -> String {
    let numbers = [
        ("ADDRESS_MASK", ADDRESS_MASK),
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
    let mut text = text.replace("$PRESERVING$", PRESERVING_SUFFIX);
    for (name, result, parameters) in OUTLINED {
        let (keep, give) = if result == "void" { ("", "") } else { ("%result = ", " %result") };
        text += &format!(
            "define linkonce_odr preserve_mostcc {result} @{OUTLINED_PREFIX}{name}({parameters}) noinline nounwind uwtable {{
               {keep}call {result} @{PREFIX}{name}({parameters})
               ret {result}{give}
             }}\n"
        );
    }
    numbers.iter().fold(text, |text, (name, n)| text.replace(&format!("${name}$"), &n.to_string()))
}

// `fast_paths.ll` takes these for granted.
const _: () = assert!(offset_of!(NodeHeader, key) == 0 && offset_of!(ShadowSlot, value) == 0);
const _: () = assert!(offset_of!(NodeHeader, read_end) == offset_of!(NodeHeader, read_start) + 8);
const _: () = assert!(offset_of!(NodeHeader, write_end) == offset_of!(NodeHeader, write_start) + 8);
