//! Compares a call with the function that it reaches, if one is Rust's and the other C's.

use bsan_abi::checks::binding::{Class, Language, Piece, Shape};

use super::super::Lowering;
use super::super::callees::is_surely_checked;
use super::check;
use crate::arch::MAX_IN_REGISTERS;
use crate::ir::{Builder, Module, Position, Type, Value};
use crate::markers::FOREIGN;

/// What follows a public function's signature.
pub fn heading_of(function: Value, is_rust: bool) -> Vec<u64> {
    let (module, ty) = (function.module(), function.value_type());
    if is_rust && !function.has(Position::Function, FOREIGN) {
        return Vec::new();
    }
    let mut shape = shape_of(module, function, ty, is_rust);
    if function.has(Position::Function, "noreturn") {
        shape.flags |= Shape::ANY_RESULT;
    }
    shape.encode(if is_rust { Language::Rust } else { Language::C }).into()
}

impl Lowering<'_> {
    pub fn check_binding(&mut self, call: Value) {
        let (module, callee, is_rust) = (self.module, call.callee(), self.shared.is_rust);
        let may_cross = match is_rust {
            true => call.has(Position::Function, FOREIGN),
            false => !callee.is_assembly() && !callee.name().starts_with("_Z"),
        };
        let is_in_sight = callee.is_function() && !callee.is_declaration();
        if !may_cross || is_in_sight || is_surely_checked(call) {
            return;
        }
        let shape = shape_of(module, call, call.signature(), is_rust);
        let constant = *self.shared.constants.shapes.entry(shape).or_insert_with(|| {
            let words = shape.words().map(|word| module.int(32).constant(word.into()));
            module.add_private("bsan.shape", module.record(&words)).read_only().anonymous()
        });
        let heading = shape.heading(if is_rust { Language::C } else { Language::Rust });
        let builder = &Builder::before(call);
        let arguments = [builder.to_word(callee), module.word(heading), constant, self.site(call)];
        check(builder, "binding", module.void(), &arguments);
    }
}

/// `subject` is a function or a call, and has the attributes.
fn shape_of(module: Module, subject: Value, ty: Type, is_rust: bool) -> Shape {
    let mut shape = Shape::default();
    let in_memory = |ty: Type| Piece::new(Class::Memory, Some(module.size_of(ty).div_ceil(8)));
    // clang says `noundef` of no result. A struct's is told by the other side.
    let is_scalar = !is_rust || subject.has(Position::Result, "noundef");
    match subject.attribute_type(Position::Parameter(0), "sret") {
        Some(returned) => shape.result[0] = in_memory(returned),
        None => match pieces(module, ty.result(), is_scalar).filter(|it| it.len() <= 2) {
            Some(pieces) => shape.result[..pieces.len()].copy_from_slice(&pieces),
            None => shape.flags |= Shape::ANY_RESULT,
        },
    }
    // A call without a prototype is variadic, and promotes what it passes.
    let is_promoted = ty.is_variadic() && !is_rust && !subject.is_function();
    let mut is_open = ty.is_variadic();
    for (index, parameter) in ty.parameters().into_iter().enumerate() {
        let at = Position::Parameter(index);
        let found = match subject.attribute_type(at, "byval") {
            Some(ty) => (module.size_of(ty) > MAX_IN_REGISTERS).then(|| vec![in_memory(ty)]),
            None => pieces(module, parameter, subject.has(at, "noundef")),
        };
        is_open |= found.is_none();
        let Some(found) = found else { break };
        for piece in found {
            shape.push(if is_promoted { Piece::new(piece.class(), None) } else { piece });
        }
    }
    shape.flags |= if is_open { Shape::OPEN } else { 0 };
    shape
}

/// None for a type that the compilers may spell in different ways.
fn pieces(module: Module, ty: Type, is_scalar: bool) -> Option<Vec<Piece>> {
    if ty == module.void() {
        return Some(Vec::new());
    }
    if ty.is_struct() {
        let fields = ty.fields().into_iter().map(|field| pieces(module, field, false));
        return Some(fields.collect::<Option<Vec<_>>>()?.concat());
    }
    let size = ty.is_sized().then(|| module.stored_size(ty))?;
    let is_integer = ty.is_pointer() || ty.is_integer();
    let piece =
        |class| if is_scalar { Piece::new(class, Some(size)) } else { Piece::part(class, size) };
    match size {
        ..=8 if is_integer => Some(vec![piece(Class::Integer)]),
        16 if is_integer => Some(vec![Piece::part(Class::Integer, 8); 2]),
        4 | 8 if ty.is_float() => Some(vec![piece(Class::Float)]),
        8 | 16 if ty.is_vector() => Some(vec![Piece::part(Class::Float, size)]),
        _ => None,
    }
}
