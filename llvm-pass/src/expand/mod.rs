//! The last stage: supplies the bodies of the fast paths, and decides how much each function's code is
//! worth to the back end.
//!
//! | Where | Fast paths | Code generator |
//! |---|---|---|
//! | A small loop | Inlined | LLVM's usual one |
//! | Elsewhere in a function with such a loop, or in a short one | Called if they branch, with a convention that spares the registers | The usual one |
//! | Any other function | Called | The quick one |

mod loops;
mod quick;
mod source;

use hashbrown::HashMap;

use crate::ir::{Block, Builder, Linkage, Module, Position, Value};
use crate::{budget, names};

pub const PREFIX: &str = "bsan.fast.";
/// Reports leave out frames whose names start like this.
pub const OUTLINED_PREFIX: &str = "__bsan_fast_";

/// The fast paths that are no longer than a call.
const TRIVIAL: [&str; 6] = ["shadow", "frame_origin", "store_at", "erase_at", "root", "is_checked"];
/// The others that have no branch.
const STRAIGHT: [&str; 5] = ["load", "load_at", "clear_at", "copy_at", "within"];

/// How many fast paths are inlined in one function.
const MAX_INLINED: usize = 64;
/// A function gets the quick code generator if it has more instructions than this, and this many more for
/// each that is in a small loop.
const SHORT: usize = 30;
const COLD_FOR_EACH_HOT: usize = 6;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Convention {
    Preserving,
    /// The quick code generator knows no other.
    C,
}

fn is_fast_path(function: Value) -> bool {
    function.name().starts_with(PREFIX)
}

pub fn knob(name: &str, default: usize) -> usize {
    std::env::var(name).map_or(default, |it| it.parse().unwrap())
}

pub fn run(module: Module) {
    let functions = module.functions();
    if !functions.iter().copied().any(is_fast_path) {
        return;
    }
    let (mut outlined, is_rust) = (Outlined::default(), names::is_rust(module));
    for function in functions.into_iter().filter(|&it| crate::mark::is_checked(it)) {
        choose_effort(function, is_rust, &mut outlined);
    }
    module.link(&source::text());
    for function in module.functions().into_iter().filter(|&function| is_fast_path(function)) {
        function.add(Position::Function, "alwaysinline");
        function.set_linkage(Linkage::LLVMInternalLinkage);
    }
}

fn choose_effort(function: Value, is_rust: bool, outlined: &mut Outlined) {
    let blocks = function.reverse_postorder();
    let is_fast_call = |at: &Value| {
        at.is_call()
            && at.callee().name().strip_prefix(PREFIX).is_some_and(|it| !TRIVIAL.contains(&it))
    };
    let calls: HashMap<Block, Vec<Value>> = blocks
        .iter()
        .map(|&block| (block, block.instructions().filter(is_fast_call).collect()))
        .collect();
    // C has few functions for its length, and spends its time in their loops rather than in the runtime.
    let is_thrifty = !budget::is_generous() && (is_rust || function.looping_blocks().is_empty());
    let allowance = if is_thrifty { knob("X_INL", MAX_INLINED) } else { usize::MAX };
    let hot = loops::small_loops(&blocks, |block| calls[&block].len(), allowance);
    let in_loops = hot.iter().flat_map(|block| block.instructions()).count();
    let is_mostly_cold =
        function.size() > knob("X_SHORT", SHORT) + in_loops * knob("X_SHARE", COLD_FOR_EACH_HOT);
    let is_quick = ((is_thrifty && is_mostly_cold) || !function.may_be_optimised())
        && quick::request(function);
    for block in blocks.iter().filter(|block| !hot.contains(*block)) {
        for &call in &calls[block] {
            if is_quick {
                outlined.redirect(call, Convention::C);
            } else if !STRAIGHT.contains(&&call.callee().name()[PREFIX.len()..]) {
                outlined.redirect(call, Convention::Preserving);
            }
        }
    }
}

/// The functions that each hold one fast path.
#[derive(Default)]
struct Outlined(HashMap<(Value, Convention), Value>);

impl Outlined {
    fn redirect(&mut self, call: Value, convention: Convention) {
        let path = call.callee();
        call.set_callee(
            *self.0.entry((path, convention)).or_insert_with(|| outline(path, convention)),
        );
        if convention == Convention::Preserving {
            call.preserve_most_registers();
        }
        call.add(Position::Function, "nomerge");
    }
}

fn outline(path: Value, convention: Convention) -> Value {
    let suffix = if convention == Convention::C { "_plain" } else { "" };
    let name = format!("{OUTLINED_PREFIX}{}{suffix}", &path.name()[PREFIX.len()..]);
    let function = path.module().add_helper(&name, path.value_type());
    if convention == Convention::Preserving {
        function.preserve_most_registers();
    }
    let builder = Builder::at_end(function.add_block());
    let result =
        builder.call_with_type(path.value_type(), path, &function.parameters().collect::<Vec<_>>());
    builder.return_with(result);
    function
}
