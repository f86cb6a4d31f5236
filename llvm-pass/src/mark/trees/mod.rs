//! Replaces each large tree of retags by one call.
//!
//! Wherever a value with references inside enums is assigned, rustc switches on each of its tags and
//! retags in each arm. For a syntax tree that is nine tenths of a crate's code, and the same few shapes
//! again and again. Each shape becomes a function, once.

mod build;
mod parse;

use bsan_abi::RetagInfo;
use hashbrown::{HashMap, HashSet};

use self::parse::{Parser, Run};
use super::cells::Layouts;
use super::retag_calls::IN_TREE;
use super::retags::statement_of;
use crate::ir::{Builder, Module, Opcode, Predicate, Type, Value};

/// A smaller tree stays as it is, where `simplify` can see into it.
const MIN_RETAGS: usize = 4;

/// What is done at some offset from the start of a value.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Step {
    Retag {
        offset: i64,
        size: Value,
        flags: u64,
        ranges: Value,
    },
    /// The shape with this number.
    Nested {
        offset: i64,
        shape: usize,
    },
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Shape {
    /// It loads a tag of some type from its start, and computes the variant with the operations.
    Choice {
        tag: Type,
        operations: Vec<Operation>,
        arms: Vec<(Value, Vec<Step>)>,
    },
    Sequence(Vec<Step>),
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Operation {
    kind: Kind,
    ty: Type,
    operands: Vec<Operand>,
}

#[derive(Clone, Copy, PartialEq)]
struct Kind(Opcode, Option<Predicate>);

impl Eq for Kind {}

impl std::hash::Hash for Kind {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        (self.0 as u32, self.1.map(|predicate| predicate as u32)).hash(state);
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Operand {
    Constant(Value),
    /// Zero is the tag, and the operations count from one.
    Result(usize),
}

/// The shapes of a module.
#[derive(Default)]
pub struct Shapes {
    numbers: HashMap<Shape, usize>,
    /// Each with its function, once it has one.
    all: Vec<(Shape, Option<Value>)>,
}

impl Shapes {
    fn number(&mut self, shape: Shape) -> usize {
        let add = |shape: &Shape| {
            self.all.push((shape.clone(), None));
            self.all.len() - 1
        };
        *self.numbers.entry(shape).or_insert_with_key(add)
    }

    /// Returns the loads and address computations of the trees that stay. They need no checks, since
    /// their value has just been written.
    pub fn outline(&mut self, function: Value, layouts: &mut Layouts) -> HashSet<Value> {
        let mut unchecked = HashSet::new();
        for run in Parser::new(function.module(), self).runs(function) {
            if run.retags < MIN_RETAGS {
                unchecked.extend(run.helpers);
            } else {
                self.replace(function.module(), run, layouts);
            }
        }
        unchecked
    }

    fn replace(&mut self, module: Module, run: Run, layouts: &mut Layouts) {
        let Run { base, steps, parts, arms, helpers, is_protected, .. } = run;
        let (offset, shape) = match steps[..] {
            [Step::Nested { offset, shape }] => (offset, shape),
            _ => (0, self.number(Shape::Sequence(steps))),
        };
        let builder = Builder::before(parts[0]).located(statement_of(parts[0]));
        let flags = module.int(8).constant(if is_protected { RetagInfo::PROTECTED } else { 0 });
        let arguments =
            [builder.offset(base, offset as u64), self.function(module, shape, layouts), flags];
        builder.call_named(IN_TREE, module.void(), &arguments, |_| {});
        for part in parts {
            if part.is(Opcode::LLVMSwitch) {
                Builder::before(part)
                    .jump(part.block().successors().next().expect("it has a default"));
            }
            part.erase();
        }
        let is_outside = |helper: &Value| !arms.contains(&helper.block());
        let helpers: Vec<Value> = helpers.into_iter().filter(is_outside).collect();
        module.erase_blocks(arms);
        helpers.into_iter().rev().filter(|helper| helper.is_unused()).for_each(Value::erase);
    }
}
