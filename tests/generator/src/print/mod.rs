//! Prints programs as Rust and C, one statement to a line.

mod c;
mod rust;

use std::collections::HashMap;

use crate::executable::{C_FILE, RUST_FILE, Sources};
use crate::program::{Condition, Form, Inspection, Label, Number, Program};

/// Follows the programs in the Rust file.
pub const SUPPORT: &str =
    concat!(include_str!("../../support/programs.rs"), include_str!("../../support/threads.rs"));

/// The file and line of each label of each program.
pub type Lines = HashMap<(usize, Label), (&'static str, usize)>;

pub fn sources(programs: &[&Program]) -> (Sources, Lines) {
    let mut rust = Text::default();
    for (index, program) in programs.iter().enumerate() {
        rust.program = index;
        rust::program(&mut rust, program);
    }
    rust.text += SUPPORT;
    let c = c_file(programs, Form::C);
    let in_rust = rust.lines.into_iter().map(|(label, line)| (label, (RUST_FILE, line)));
    let in_c = c.iter().flat_map(|c| &c.lines).map(|&(label, line)| (label, (C_FILE, line)));
    let lines = in_rust.chain(in_c).collect();
    let sources = Sources {
        programs: programs.len(),
        rust: rust.text,
        c: c.map(|c| c.text),
        unchecked: c_file(programs, Form::Unchecked).map(|c| c.text),
    };
    (sources, lines)
}

/// The functions of one form, if there are any.
fn c_file(programs: &[&Program], form: Form) -> Option<Text> {
    let mut text = Text::default();
    text.line("#include <stdint.h>\n#include <stdlib.h>\n#include <string.h>");
    for (index, program) in programs.iter().enumerate().filter(|(_, it)| it.calls(form)) {
        text.program = index;
        c::program(&mut text, program, form);
    }
    (!text.lines.is_empty()).then_some(text)
}

#[derive(Default)]
struct Text {
    text: String,
    length: usize,
    depth: usize,
    /// The one being printed.
    program: usize,
    lines: Vec<((usize, Label), usize)>,
}

impl Text {
    /// Indents by the braces that begin and end lines.
    fn line(&mut self, line: &str) {
        self.depth -= usize::from(line.starts_with('}'));
        self.text.extend(std::iter::repeat_n("    ", self.depth).chain([line, "\n"]));
        self.depth += usize::from(line.ends_with('{'));
        self.length += 1 + line.matches('\n').count();
    }

    fn labelled(&mut self, label: Label, line: &str) {
        self.line(line);
        self.lines.push(((self.program, label), self.length));
    }

    /// The name of one of the program's functions, which is unique in the executable.
    fn function(&self, index: usize) -> String {
        format!("p{}_f{index}", self.program)
    }
}

// Numbers and conditions are spelled alike in both languages. `k` is the input.

fn number(number: Number) -> String {
    match number {
        Number::Constant(value) => value.to_string(),
        Number::Bit { bit, least: 0 } => format!("((k >> {bit}) & 1)"),
        Number::Bit { bit, least } => format!("(((k >> {bit}) & 1) + {least})"),
        Number::Counter(counter) => format!("x{counter}"),
    }
}

/// A test that fails, given the casts of a pointer and of the next word's.
fn inspection(program: &Program, kind: Inspection, [this, next]: [String; 2]) -> String {
    let bytes = program.word_bytes();
    match kind {
        Inspection::IsNull => format!("{this} == 0"),
        Inspection::IsMisaligned => format!("({this} & {}) != 0", bytes - 1),
        Inspection::Distance => format!("{next} - {this} != {bytes}"),
    }
}

fn condition(condition: Condition) -> String {
    match condition {
        Condition::InputIs(input) => format!("k == {input}"),
        Condition::Equal(left, right) => format!("{} == {right}", number(left)),
    }
}
