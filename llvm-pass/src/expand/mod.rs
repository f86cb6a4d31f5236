//! The last stage: decides how much each function's code is worth, and supplies the fast paths.
//!
//! | Where | Fast paths |
//! |---|---|
//! | A [small loop](loops) | Inlined |
//! | Elsewhere in a function that gets the [quick] code generator | Called |
//! | Elsewhere in any other | Called if they branch, with a convention that spares the registers |

mod loops;
mod quick;
mod slots;
mod source;
mod thread_block;

use hashbrown::HashMap;

use crate::ir::{Block, Builder, Linkage, Module, Position, Value};
use crate::mark;
use crate::markers::OUTLINED_PREFIX;

pub const PREFIX: &str = "bsan.fast.";

/// The fast paths that are no longer than a call.
const TRIVIAL: [&str; 6] = ["shadow", "frame_origin", "store_at", "erase_at", "root", "is_checked"];
/// The others that have no branch.
const STRAIGHT: [&str; 5] = ["load", "load_at", "clear_at", "copy_at", "within"];

/// On a call of a fast path: it is to be inlined.
const HOT: &str = "bsan-hot";

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Convention {
    Preserving,
    /// The quick code generator knows no other.
    C,
}

fn is_fast_path(function: Value) -> bool {
    function.name().starts_with(PREFIX)
}

pub fn run(module: Module) {
    let functions = module.functions();
    if !functions.iter().copied().any(is_fast_path) {
        return;
    }
    let mut outlined = Outlined::default();
    for function in functions.into_iter().filter(|&it| mark::is_checked(it)) {
        outline_cold_paths(function, &mut outlined);
    }
    module.link(&source::text());
    for function in module.functions().into_iter().filter(|&function| is_fast_path(function)) {
        function.add(Position::Function, "alwaysinline");
        function.set_linkage(Linkage::LLVMInternalLinkage);
    }
}

fn needs_choice(at: Value) -> bool {
    let name = at.is_call().then(|| at.callee().name_after(PREFIX)).flatten();
    name.is_some_and(|name| !TRIVIAL.iter().any(|trivial| trivial.as_bytes() == name))
}

/// Decides where the code is worth inlining, and which functions get the quick code generator.
pub fn choose_effort(module: Module) {
    let functions: Vec<Value> =
        module.functions().into_iter().filter(|&it| mark::is_checked(it)).collect();
    let paths = |block: Block| block.instructions().filter(|&at| needs_choice(at));
    let hot = loops::hot_blocks(&functions, |block| {
        paths(block).filter(|&it| !source::is_light(it)).count()
    });
    hot.iter().copied().flat_map(paths).for_each(|call| call.add(Position::Function, HOT));
    functions.into_iter().for_each(|function| quick::consider(function, &hot));
}

fn outline_cold_paths(function: Value, outlined: &mut Outlined) {
    let is_cold = |&at: &Value| needs_choice(at) && !at.has(Position::Function, HOT);
    for call in function.blocks().flat_map(Block::instructions).filter(is_cold) {
        if !function.may_be_optimised() {
            outlined.redirect(call, Convention::C);
        } else if !STRAIGHT.contains(&&call.callee().name()[PREFIX.len()..]) {
            outlined.redirect(call, Convention::Preserving);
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
