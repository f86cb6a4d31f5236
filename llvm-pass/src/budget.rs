//! Keeps the time that a function takes to compile in proportion to its length in the source.
//!
//! Sizes are in instructions, markers included. None of this changes a verdict: it only leaves checks
//! that could have been removed.

use std::sync::LazyLock;

use hashbrown::HashMap;

use crate::ir::{Block, Position, Value};
use crate::names;

/// A longer function is neither optimised nor inlined into.
const MAX_OPTIMISED: usize = 5000;
/// The same for one that may be hot, since it loops or calls itself.
const MAX_OPTIMISED_IF_HOT: usize = 25_000;
/// A `switch` with this many ways out, inside a loop, is taken for an interpreter's.
const DISPATCH_WIDTH: usize = 24;

/// What inlining may add to one function.
const MAX_GROWTH: usize = 3000;
/// A callee of this size is no larger than the call that it replaces.
const FREE: usize = 8;
/// A callee of this size may be inlined anywhere.
const SMALL: usize = 40;
/// What the copies of a larger one may add up to, outside loops.
const MAX_COPIED: usize = 600;

/// Whether the program is built for speed, so that its run is worth a longer build.
pub fn is_generous() -> bool {
    static IS_GENEROUS: LazyLock<bool> =
        LazyLock::new(|| std::env::var_os("BSAN_OPTIMISED").is_some_and(|it| it == "1"));
    *IS_GENEROUS
}

/// Whether the user's functions are to keep their variables for a debugger, and go unoptimised.
pub fn keeps_locals() -> bool {
    static KEEPS_LOCALS: LazyLock<bool> =
        LazyLock::new(|| std::env::var_os("BSAN_LOCALS").is_some_and(|it| it == "1"));
    *KEEPS_LOCALS
}

/// For a block in a loop.
pub fn is_dispatch(block: Block) -> bool {
    block.successors().count() >= DISPATCH_WIDTH
}

/// Leaves a very long function to `simplify` alone. Several of LLVM's passes take quadratic time, and
/// such a function is mostly a test or a table, which runs once.
pub fn exempt_if_long(function: Value) {
    let size = function.size();
    if size <= MAX_OPTIMISED || function.has(Position::Function, "alwaysinline") {
        return;
    }
    let looping = function.looping_blocks();
    let is_recursion = |user: Value| user.is_call() && user.block().function() == function;
    let may_be_hot = !looping.is_empty() || function.users().any(is_recursion);
    let is_worth_it = may_be_hot && (size <= MAX_OPTIMISED_IF_HOT || is_generous());
    if !is_worth_it && !looping.iter().copied().any(is_dispatch) {
        function.forbid_optimisation();
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Heat {
    InLoop,
    Ordinary,
    /// It runs only on the way to a panic, or while unwinding.
    Failing,
}

/// Bars the inliner from the calls that are not worth their code. Their callees have been simplified.
pub fn limit_inlining(function: Value) {
    let calls: Vec<Value> =
        function.blocks().flat_map(Block::instructions).filter(|&at| is_open(at)).collect();
    let mut sizes = HashMap::new();
    let sized = calls
        .into_iter()
        .map(|call| (*sizes.entry(call.callee()).or_insert_with(|| call.callee().size()), call));
    let costly: Vec<(usize, Value)> = sized.filter(|&(size, _)| size > FREE).collect();
    if costly.is_empty() {
        return;
    }
    let (looping, returning) = (function.looping_blocks(), function.returning_blocks());
    let heat = |call: Value| match call.block() {
        block if looping.contains(&block) => Heat::InLoop,
        block if returning.contains(&block) => Heat::Ordinary,
        _ => Heat::Failing,
    };
    let mut ranked: Vec<_> =
        costly.into_iter().map(|(size, call)| (heat(call), size, call)).collect();
    ranked.sort_by_key(|&(heat, size, _)| (heat, size));
    let mut left = MAX_GROWTH;
    for (heat, size, call) in ranked {
        match left.checked_sub(size - FREE).filter(|_| is_worth_a_copy(call.callee(), size, heat)) {
            Some(rest) => left = rest,
            None => call.add(Position::Function, "noinline"),
        }
    }
}

/// Whether it is a call that the inliner is free to decide on.
fn is_open(at: Value) -> bool {
    at.is_call()
        && at.callee().is_function()
        && !at.callee().is_declaration()
        && !at.call_has(Position::Function, "alwaysinline")
        && !at.call_has(Position::Function, "noinline")
}

fn is_worth_a_copy(callee: Value, size: usize, heat: Heat) -> bool {
    let is_called_at_most = |times| callee.users().nth(times).is_none();
    // It is retags that inlining saves, and C makes none.
    let may_save_nodes = || names::is_rust_symbol(callee);
    size <= SMALL
        || match heat {
            Heat::InLoop => true,
            Heat::Ordinary => {
                is_generous() || (may_save_nodes() && is_called_at_most(MAX_COPIED / size))
            }
            Heat::Failing => callee.is_local() && is_called_at_most(1) && size <= MAX_COPIED,
        }
}
