//! Recovers what rustc's retags leave out: a pointee's dynamic size, and whether it has one.

use bsan_abi::rustc;
use hashbrown::{HashMap, HashSet};

use super::Body;
use super::cells::Layouts;
use super::retag_calls::{IN_MEMORY, IN_REGISTER, IN_TREE, is_call_of};
use crate::ir::{Builder, DebugType, Opcode, Type, Value, Variable};

/// How the size of a pointee follows from the second half of a wide pointer.
#[derive(Clone, Copy)]
pub enum Shape {
    /// A slice that starts `offset` bytes in.
    Slice {
        offset: u64,
        element: DebugType,
        /// It is no struct's tail. That struct could be a cell.
        is_bare: bool,
    },
    Object,
}

/// What is known about rustc's retag calls.
#[derive(Default)]
pub struct Pointees {
    /// With the second half of the pointer, unless that follows it in memory.
    wide: HashMap<Value, (Shape, Option<Value>)>,
    sized: HashSet<Value>,
    alignments: HashMap<Value, u64>,
    /// The first variable that holds each.
    pub declared: HashMap<Value, Variable>,
    pub captured: HashMap<Value, String>,
}

pub fn recover(body: &Body, variables: &[Variable]) -> Pointees {
    let mut found = Pointees::default();
    if !body.is_rust {
        return found;
    }
    let order: HashMap<Value, usize> = body.instructions.iter().copied().zip(0..).collect();
    let mut note = |retag: Value, ty: DebugType, extra: Option<Value>| {
        found.alignments.extend(pointee_alignment(ty).map(|alignment| (retag, alignment)));
        if ty.is_pointer() {
            found.sized.extend((!ty.name().starts_with('*')).then_some(retag));
        } else if let Some(shape) = shape_of(ty) {
            // Both halves reach their common use, so the earlier one dominates the later.
            let is_ready = |extra: Value| order.get(&extra) < order.get(&retag);
            if extra.map_or(is_call_of(retag, IN_MEMORY), is_ready) {
                found.wide.insert(retag, (shape, extra));
            }
        }
    };
    let mut declared = HashMap::new();
    for variable in variables {
        let Some(ty) = variable.ty().filter(|_| !variable.address.is_constant()) else { continue };
        let fields = variable.address.users().filter(|user| user.is(Opcode::LLVMGetElementPtr));
        let mut places: Vec<Value> = fields.chain([variable.address]).collect();
        while let Some(place) = places.pop() {
            let (base, offset) = body.module.base_and_offset(place);
            for user in place.users().filter(|_| base == variable.address) {
                let is_stored =
                    user.is(Opcode::LLVMStore) && is_call_of(user.operand(0), IN_REGISTER);
                let retag = if is_stored { user.operand(0) } else { user };
                if is_stored || is_call_of(user, IN_MEMORY) {
                    let extra = is_stored.then(|| second_half_stored(body, user)).flatten();
                    field_at(ty, offset as u64).into_iter().for_each(|ty| note(retag, ty, extra));
                    declared.entry(retag).or_insert(*variable);
                } else if is_call_of(user, IN_TREE) {
                    declared.entry(user).or_insert(*variable);
                } else if user.is(Opcode::LLVMGetElementPtr) && place != variable.address {
                    places.push(user);
                }
            }
        }
    }
    if let Some(ty) = body.function.result_debug_type() {
        for at in body.instructions.iter().filter(|at| at.is(Opcode::LLVMRet)) {
            let (pointer, extra) = at.operands().next().map_or((*at, None), halves);
            if let Some(ty) = field_at(ty, 0).filter(|_| is_call_of(pointer, IN_REGISTER)) {
                note(pointer, ty, extra);
            }
        }
    }
    found.declared = declared;
    found.captured = super::captures::find(body, variables);
    spread_sized(body, &mut found.sized);
    found
}

fn second_half_stored(body: &Body, first: Value) -> Option<Value> {
    let second = first.next()?.next().filter(|at| at.is(Opcode::LLVMStore))?;
    let is_beside = body.module.base_and_offset(second.operand(1)) == (first.operand(1), 8);
    is_beside.then(|| second.operand(0))
}

fn halves(value: Value) -> (Value, Option<Value>) {
    let inserts = |at: Value, index| at.is(Opcode::LLVMInsertValue) && at.indices() == [index];
    if inserts(value, 1) && inserts(value.operand(0), 0) {
        (value.operand(0).operand(1), Some(value.operand(1)))
    } else {
        (value, None)
    }
}

/// A pointee is sized if it is a whole variable, or is reborrowed unchanged from or as a sized one.
fn spread_sized(body: &Body, sized: &mut HashSet<Value>) {
    let retags: Vec<Value> =
        body.instructions.iter().copied().filter(|&at| is_call_of(at, IN_REGISTER)).collect();
    for &retag in retags.iter().chain(retags.iter().rev()) {
        let source = retag.operand(0);
        let is_alike = |index| source.operand(index) == retag.operand(index);
        if is_call_of(source, IN_REGISTER) && is_alike(1) && is_alike(3) {
            if sized.contains(&source) || sized.contains(&retag) {
                sized.extend([source, retag]);
            }
        } else if source.is_alloca() || source.is_global_variable() {
            let size = if source.is_alloca() {
                body.module.fixed_size(source)
            } else {
                Some(source.value_type())
                    .filter(|ty| ty.is_sized())
                    .map(|ty| body.module.size_of(ty))
            };
            if size == retag.operand(1).integer().map(|size| size as u64) {
                sized.insert(retag);
            }
        }
    }
}

fn shape_of(wide: DebugType) -> Option<Shape> {
    if !wide.name().starts_with('&') && !wide.name().starts_with(rustc::BOX) {
        return None;
    }
    let [data, extra] = wide.members()[..] else { return None };
    let pointee = data.base().filter(|ty| ty.is_pointer())?.base()?;
    if extra.name() == rustc::VTABLE_FIELD {
        return pointee
            .name()
            .trim_start_matches('(')
            .starts_with(rustc::TRAIT_OBJECT)
            .then_some(Shape::Object);
    }
    if extra.name() != rustc::LENGTH_FIELD {
        return None;
    }
    let name = ["&mut ", "&", rustc::BOX].iter().find_map(|p| wide.name().strip_prefix(p))?;
    if name.starts_with('[') || name == "str" || name.starts_with("str,") {
        return Some(Shape::Slice { offset: 0, element: pointee, is_bare: true });
    }
    // A slice at the end of a struct is described as an array with no size. So is an empty array,
    // but a pointer to a struct that ends in one is not wide.
    let (mut outer, mut offset) = (pointee, 0);
    loop {
        let last = outer.members().pop()?;
        outer = last.base()?;
        offset += last.offset();
        if outer.is_array() && outer.size() == 0 {
            return Some(Shape::Slice { offset, element: outer.base()?, is_bare: false });
        }
    }
}

/// None unless the type is a reference or a box. A trait object's is not known.
pub fn pointee_alignment(ty: DebugType) -> Option<u64> {
    if !ty.name().starts_with('&') && !ty.name().starts_with(rustc::BOX) {
        return None;
    }
    let thin = if ty.is_pointer() { ty } else { ty.members().first()?.base()? };
    thin.is_pointer().then(|| Some(thin.base()?.alignment()))?
}

/// The reference or box that starts at an offset in a struct, or is the whole of it.
pub fn field_at(mut ty: DebugType, mut offset: u64) -> Option<DebugType> {
    while !(offset == 0 && (ty.is_pointer() || shape_of(ty).is_some())) {
        let holds = |member: &DebugType| {
            (member.offset()..member.offset() + member.size()).contains(&offset)
        };
        // The first half of a wide pointer would pass for a thin one.
        let is_pointer = ["*", "&", rustc::BOX].iter().any(|p| ty.name().starts_with(p));
        let members = ty.members();
        let is_wide = matches!(members[..], [_, last] if [rustc::VTABLE_FIELD, rustc::LENGTH_FIELD].contains(&last.name()));
        let member = members.into_iter().find(holds).filter(|_| !(is_pointer && is_wide))?;
        (ty, offset) = (member.base()?, offset - member.offset());
    }
    Some(ty)
}

impl Pointees {
    pub fn is_sized(&self, retag: Value) -> bool {
        self.sized.contains(&retag)
    }

    /// What the type of a retag's new reference asks for, if that is known.
    pub fn alignment(&self, retag: Value) -> Option<u64> {
        self.alignments.get(&retag).copied()
    }

    /// Computes the size of a retag's pointee. Padding after a struct's slice is left out.
    pub fn size(&self, builder: &Builder, retag: Value) -> Value {
        let module = builder.module;
        let Some(&(shape, extra)) = self.wide.get(&retag) else { return retag.operand(1) };
        let beside = |ty| second_half_in_memory(builder, retag, ty);
        match shape {
            Shape::Slice { offset, element, .. } => {
                let length = extra.unwrap_or_else(|| beside(module.int(64)));
                if !length.ty().is_i64() {
                    return retag.operand(1);
                }
                let bytes = builder.binary(Opcode::LLVMMul, length, module.word(element.size()));
                builder.binary(Opcode::LLVMAdd, bytes, module.word(offset))
            }
            Shape::Object => {
                let table = extra.unwrap_or_else(|| beside(module.pointer()));
                builder.load(module.int(64), builder.offset(table, 8))
            }
        }
    }

    /// The cell layout of a retag's pointee, if that is a whole slice or a trait object.
    pub fn cells(&self, builder: &Builder, layouts: &mut Layouts, retag: Value) -> Option<Value> {
        match *self.wide.get(&retag)? {
            (Shape::Slice { element, is_bare, .. }, _) => {
                is_bare.then(|| layouts.of_slice(element))
            }
            (Shape::Object, extra) => {
                let beside = || second_half_in_memory(builder, retag, builder.module.pointer());
                Some(layouts.of_object(builder, extra.unwrap_or_else(beside)))
            }
        }
    }
}

fn second_half_in_memory(builder: &Builder, retag: Value, ty: Type) -> Value {
    builder.load(ty, builder.offset(retag.operand(0), 8)).aligned(1)
}
