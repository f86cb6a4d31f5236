//! The first stage: makes the meaning of untouched IR explicit, before anything can optimise it
//! away, and removes whatever lets LLVM assume the rules that are under test.

mod accesses;
mod assumptions;
mod boxes;
mod captures;
mod casts;
mod cells;
mod checks;
mod enums;
mod exempt;
mod integers;
mod intrinsics;
mod layouts;
mod lending;
mod pointees;
mod retag_calls;
mod retags;
mod scope;
mod trees;
mod variables;

pub use intrinsics::{IntrinsicAccess, may_write_unknown_bytes};

use hashbrown::HashSet;

use crate::ir::{Builder, Module, Opcode, Position, Value};
use crate::markers::{Marker, PANICS, UNCHECKED};
use crate::names;

/// Named metadata of a module that has been instrumented, and may come past again as bitcode.
pub const DONE: &str = "bsan.lowered";

pub fn run(module: Module) {
    if module.has_named_metadata(DONE) {
        return;
    }
    keep_allocators_whole(module);
    let is_rust = names::is_rust(module);
    layouts::define_validity(module);
    exempt::apply(module);
    if is_rust {
        checks::widen_bool_parameters(module);
    }
    let mut paddings = checks::Paddings::default();
    let mut layouts = cells::Layouts::new(module);
    let functions = module.functions();
    let panics = functions.iter().filter(|&&function| names::is_panic(function));
    panics.for_each(|function| function.add(Position::Function, PANICS));
    let checked: Vec<Value> = functions.iter().copied().filter(|&it| is_checked(it)).collect();
    let (mut doubtful_sizes, mut in_trees) = (HashSet::new(), HashSet::new());
    let mut lookalikes = checks::CharLookalikes::default();
    if is_rust {
        let mut shapes = trees::Shapes::default();
        checked
            .iter()
            .for_each(|&function| in_trees.extend(shapes.outline(function, &mut layouts)));
        let types = module.debug_types();
        doubtful_sizes = enums::doubtful_sizes(&types);
        lookalikes = checks::CharLookalikes::find(module, &types, &checked);
        layouts.extend_vtables();
    }
    for function in checked {
        crate::budget::exempt_if_long(function);
        let variables = variables::collect(function);
        let mut body = Body::new(function, is_rust, &doubtful_sizes);
        if is_rust && body.is_in_scope && !body.is_library {
            boxes::add_retags(&mut body, &variables, &mut layouts);
        }
        let pointees = pointees::recover(&body, &variables);
        if is_rust && !body.is_library {
            paddings.note(&variables);
        }
        variables::name_slots(&mut body, &variables);
        if is_rust {
            casts::note_integers(&body);
            lending::mark_calls(&body);
        }
        if is_rust && !body.is_library {
            integers::mark_stores(&body);
        }
        accesses::mark(&body, &in_trees);
        casts::mark(&body);
        checks::mark(&body, &pointees);
        lookalikes.spare(&body, &variables);
        lending::adopt_parameters(&body);
        body.instructions.iter().for_each(|&at| assumptions::strip_instruction(at));
        mark_scope(&mut body, &pointees, &mut layouts);
    }
    // Calls were read above together with the attributes of their callees.
    functions.iter().copied().filter(|_| is_rust).for_each(checks::forget_claims);
    functions.into_iter().for_each(assumptions::strip_function);
}

/// An allocator that was inlined could no longer be intercepted.
fn keep_allocators_whole(module: Module) {
    for function in module.functions().into_iter().filter(|function| !function.is_declaration()) {
        let name = names::allocator_name(function);
        if bsan_abi::intercept::ALLOCATORS.iter().any(|(allocator, _)| *allocator == name) {
            function.remove(Position::Function, &["alwaysinline"]);
            function.add(Position::Function, "noinline");
        }
    }
}

/// Naked functions can hold no other code.
pub fn is_checked(function: Value) -> bool {
    !function.is_declaration()
        && !function.has(Position::Function, "naked")
        && !function.has(Position::Function, UNCHECKED)
}

/// A function, with the instructions that it had before any marker was added.
struct Body<'a> {
    function: Value,
    module: Module,
    instructions: Vec<Value>,
    is_rust: bool,
    is_library: bool,
    is_in_scope: bool,
    /// See [`enums`].
    doubtful_sizes: &'a HashSet<u64>,
}

impl<'a> Body<'a> {
    fn new(function: Value, is_rust: bool, doubtful_sizes: &'a HashSet<u64>) -> Self {
        let is_in_scope = !is_rust || scope::apply(function);
        Self {
            function,
            module: function.module(),
            instructions: function.instructions(),
            is_rust,
            is_library: function.first_line().is_some_and(names::is_in_library),
            is_in_scope,
            doubtful_sizes,
        }
    }

    /// Unwinding past a frame with no landing pad is left to whichever frame stops it.
    fn at_exits(&self, emit: impl Fn(&Builder)) {
        for block in self.function.blocks() {
            if let Some(exit) = block.terminator().exit_point() {
                emit(&Builder::before(exit));
            }
        }
    }
}

/// Replaces rustc's retags, and marks where the function's protectors and its callees' end.
fn mark_scope(body: &mut Body, pointees: &pointees::Pointees, layouts: &mut cells::Layouts) {
    let scope = Marker::Enter.emit(&Builder::before(body.function.body_start()), &[]);
    let returns_twice =
        |at: Value| at.is_call() && at.call_has(Position::Function, "returns_twice");
    for &at in &body.instructions {
        let aborts = || body.is_rust && at.has_filter();
        if (at.is(Opcode::LLVMLandingPad) && !aborts())
            || (returns_twice(at) && at.next().is_some())
        {
            Marker::Caught.emit(&Builder::after(at), &[scope]);
        }
    }
    if retags::replace(body, pointees, layouts, scope) {
        // Protectors end before the slots that they may cover.
        for block in body.function.blocks() {
            if let Some(mut exit) = block.terminator().exit_point() {
                while let Some(end) =
                    exit.previous().filter(|&at| Marker::of(at) == Some(Marker::SlotEnd))
                {
                    exit = end;
                }
                Marker::Leave.emit(&Builder::before(exit), &[scope]);
            }
        }
    }
    if scope.is_unused() {
        scope.erase();
    }
}
