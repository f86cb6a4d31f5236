//! Adds the retags that rustc leaves out for a `Box` with an allocator of its own. Debug information
//! tells where a variable or a parameter is given one.

use bsan_abi::{RetagInfo, rustc};
use hashbrown::HashSet;

use super::Body;
use super::cells::Layouts;
use super::retag_calls::{IN_MEMORY, IN_REGISTER};
use crate::ir::{Builder, DebugType, Opcode, Value, Variable};

pub fn add_retags(body: &mut Body, variables: &[Variable], layouts: &mut Layouts) {
    let module = body.module;
    let mut has_added = false;
    for variable in variables.iter().filter(|variable| variable.address.is_alloca()) {
        let Some((offset, contents)) = variable.ty().and_then(contents_of) else { continue };
        let freeze = if layouts.has_cells(contents) { 0 } else { RetagInfo::FREEZE };
        // Only the end of an allocation would end the protector, and a pool reuses its memory without.
        let frees = variable.ty().is_some_and(|ty| ty.name().ends_with(rustc::SYSTEM_ALLOCATOR));
        let protection = if frees { RetagInfo::PROTECTED } else { 0 };
        let retag = |builder: &Builder, name, result, pointer, protected| {
            let flags =
                module.int(8).constant(RetagInfo::MUTABLE | RetagInfo::BOX | freeze | protected);
            let none = module.pointer().zero();
            builder.call_named(
                name,
                result,
                &[pointer, module.word(contents.size()), flags, none, none],
                |_| {},
            )
        };
        let is_assignment = |at: &&Value| {
            at.is(Opcode::LLVMStore)
                && at.operand(0).ty().is_pointer()
                && module.base_and_offset(at.operand(1)) == (variable.address, offset as i64)
        };
        for &store in body.instructions.iter().filter(is_assignment) {
            let value = store.operand(0);
            let is_result = |it: Value| it.is_call() && it.callee().name() != IN_REGISTER;
            let (builder, protected) = if value.is_argument() && variable.is_parameter() {
                (Builder::before(body.function.body_start()), protection)
            } else if value.is(Opcode::LLVMCall) && is_result(value)
                || value.is(Opcode::LLVMExtractValue) && is_result(value.operand(0))
            {
                (Builder::after(value), 0)
            } else {
                // This reaches only a variable that lives in memory.
                retag(&Builder::after(store), IN_MEMORY, module.void(), store.operand(1), 0);
                has_added = true;
                continue;
            };
            let new = retag(&builder, IN_REGISTER, module.pointer(), value, protected);
            value.replace_with(new);
            new.set_operand(0, value);
            has_added = true;
        }
    }
    if has_added {
        body.instructions = body.function.instructions();
    }
}

/// For such a box of a sized type that may be moved: where its pointer is, and what that points to.
fn contents_of(ty: DebugType) -> Option<(u64, DebugType)> {
    // If its allocator has no size, it is described as a pointer.
    let (offset, mut inner) = if ty.is_pointer() {
        let name = ty.name().strip_prefix(rustc::BOX)?;
        (!name.ends_with(rustc::GLOBAL_ALLOCATOR)).then_some((0, ty))?
    } else {
        let is_box = ty.name().starts_with("Box<") && ty.scope_names() == ["boxed", "alloc"];
        let field = is_box.then(|| ty.members())?.into_iter().find(|it| it.name() == "__0")?;
        (field.offset(), field.base()?)
    };
    while !inner.is_pointer() {
        inner = inner.members().into_iter().find(|member| member.name() == "pointer")?.base()?;
    }
    let contents =
        inner.base().filter(|it| it.size() != 0 && !may_be_pinned(*it, &mut HashSet::new()))?;
    Some((offset, contents))
}

fn may_be_pinned(ty: DebugType, seen: &mut HashSet<DebugType>) -> bool {
    let is_marked = [rustc::PINNED, rustc::ASYNC, rustc::TRAIT_OBJECT]
        .iter()
        .chain(&rustc::UNSTABLE_COROUTINES)
        .any(|it| ty.name().contains(it));
    let fields =
        ty.members().into_iter().chain(ty.alternatives()).chain(ty.is_array().then_some(ty));
    seen.insert(ty)
        && (is_marked || fields.filter_map(DebugType::base).any(|it| may_be_pinned(it, seen)))
}
