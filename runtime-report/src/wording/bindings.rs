//! The wording of a call that does not match its function.

use bsan_abi::checks::binding::{Class, Difference, Piece, Shape};

use super::{Note, Teller};
use crate::code;

/// The IR does not tell signedness, or a pointer from an integer.
fn piece_name(piece: Piece) -> String {
    match (piece.class(), piece.size()) {
        (Class::Absent, _) => "nothing".into(),
        (Class::Integer, Some(size)) if piece.is_part() => {
            format!("{size}-byte struct or part of one")
        }
        (Class::Float, Some(size)) if piece.is_part() => format!("{size}-byte run of floats"),
        (Class::Integer, Some(8)) => "pointer or 64-bit integer".into(),
        (Class::Integer, Some(size)) => format!("{}-bit integer", size * 8),
        (Class::Integer, None) => "promoted integer".into(),
        (Class::Float, Some(size)) => format!("{}-bit float", size * 8),
        (Class::Float, None) => "promoted float".into(),
        (Class::Memory, Some(words)) => format!("struct of {} bytes", u32::from(words) * 8),
        (Class::Memory, None) => "large struct".into(),
    }
}

/// The address of a result in memory is no argument in the source.
fn hidden(shape: &Shape) -> usize {
    usize::from(shape.result[0].class() == Class::Memory)
}

fn result_name(shape: &Shape) -> String {
    match shape.result {
        [only, second] if second.class() == Class::Absent => piece_name(only),
        both => both.map(piece_name).join(" and "),
    }
}

fn declaration(shape: &Shape) -> String {
    let listed = shape.arguments.iter().take(shape.count.into()).skip(hidden(shape));
    let is_cut = shape.has(Shape::OPEN) || usize::from(shape.count) > shape.arguments.len();
    let arguments: Vec<_> =
        listed.copied().map(piece_name).chain(is_cut.then(|| "…".into())).collect();
    match shape.result[0].class() {
        Class::Absent => format!("({})", arguments.join("; ")),
        _ => format!("({}) -> {}", arguments.join("; "), result_name(shape)),
    }
}

impl Teller<'_> {
    pub fn binding(
        &mut self,
        callee: usize,
        call: &Shape,
        definition: &Shape,
        difference: Difference,
    ) {
        let (name, location) = code::definition_at(callee);
        let name = name.map_or("the function".into(), |name| format!("`{name}`"));
        let count = |shape: &Shape| usize::from(shape.count) - hidden(shape);
        let what = match difference {
            Difference::Count => {
                let noun = if count(definition) == 1 { "argument" } else { "arguments" };
                format!(
                    "{name} takes {} {noun}, but is called with {}",
                    count(definition),
                    count(call)
                )
            }
            Difference::Argument(index) => {
                let [taken, passed] =
                    [definition, call].map(|shape| piece_name(shape.arguments[index]));
                let number = index + 1 - hidden(definition).min(index);
                format!("argument {number} of {name} is a {taken}, but is passed as a {passed}")
            }
            Difference::Result => {
                let article = if definition.result[0].class() == Class::Absent { "" } else { "a " };
                let (given, taken) = (result_name(definition), result_name(call));
                format!("{name} returns {article}{given}, but is called for a {taken}")
            }
        };
        self.story.title = format!("mismatched binding: {}", what.replace("a 8-", "an 8-"));
        self.story.label = format!("calls it as {}", declaration(call));
        self.story.rule = "a call must pass what the definition takes, and expect what it returns. A struct \
            that travels in two registers counts as two arguments here";
        self.story.help = Some(
            "make the declaration, or the type of the function pointer, agree with the definition",
        );
        self.story.notes.push(Note {
            text: format!("{name} is defined as {}", declaration(definition)),
            location,
        });
    }
}
