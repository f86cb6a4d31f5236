//! Prints the functions that are in C, which has raw pointers and arrays only.

use super::{Text, condition, number};
use crate::program::{
    Action, Address, Block, Form, Function, Number, Program, Statement, Storage, Type, Value,
    Variable,
};

pub fn program(text: &mut Text, program: &Program) {
    text.line(&format!("#define W uint{}_t", program.word_bits));
    let mut printer = Printer { text, program };
    for index in program.called().into_iter().rev() {
        printer.function(index, &program.functions[index]);
    }
    text.line("#undef W");
}

struct Printer<'a> {
    text: &'a mut Text,
    program: &'a Program,
}

impl Printer<'_> {
    fn function(&mut self, index: usize, function: &Function) {
        let declare = |&x: &Variable| match self.program.variables[x] {
            Type::Holder => format!(", W **x{x}"),
            _ => format!(", W *x{x}"),
        };
        let parameters: String = function.parameters.iter().map(declare).collect();
        let result = if function.result.is_some() { "W *" } else { "W " };
        let signature = format!("{result}{}(size_t k{parameters})", self.text.function(index));
        match function.form {
            Form::C => self.text.labelled(function.entry, &format!("{signature} {{")),
            Form::Callback => return self.text.line(&format!("{signature};")),
            _ => return,
        }
        self.text.line("W sum = 0;");
        self.block(&function.body);
        let result = function.result.map_or("sum".into(), |(_, value)| self.value(value));
        self.text.labelled(function.exit, &format!("return {result};"));
        self.text.line("}");
    }

    fn block(&mut self, block: &Block) {
        block.iter().for_each(|statement| self.statement(statement));
    }

    fn statement(&mut self, statement: &Statement) {
        let constant = self.program.constant(statement.label);
        let line = match statement.action {
            Action::Allocate { variable: x, storage: Storage::Malloc, words } => {
                format!("W *x{x} = calloc({words}, sizeof(W));")
            }
            Action::Allocate { variable: x, storage, words } => {
                let class = if storage == Storage::Static { "static " } else { "" };
                format!("{class}W x{x}[] = {{{}}};", vec![constant.to_string(); words].join(", "))
            }
            Action::Let(x, value) => format!("W *x{x} = {};", self.value(value)),
            Action::Hold { holder: x, storage, value } => {
                let place = match storage {
                    Storage::Stack => format!("W *h{x}; W **x{x} = &h{x};"),
                    Storage::Static => format!("static W *h{x}; W **x{x} = &h{x};"),
                    _ => format!("W **x{x} = malloc(8);"),
                };
                format!("{place} *x{x} = {};", self.value(value))
            }
            Action::Assign(x, value) => format!("{} = {};", self.base(x), self.value(value)),
            Action::Read(address) => format!("sum ^= *{};", self.raw(address)),
            Action::Write(address) => format!("*{} = sum ^ {constant};", self.raw(address)),
            Action::Copy { from, to, words } => {
                let (from, to) = (self.raw(from), self.raw(to));
                format!("memmove({to}, {from}, {} * sizeof(W));", number(words))
            }
            Action::Free { address, .. } => format!("free({});", self.raw(address)),
            Action::Call { function, ref arguments, result, .. } => {
                let list: String =
                    arguments.iter().map(|&v| format!(", {}", self.value(v))).collect();
                let call = format!("{}(k{list})", self.text.function(function));
                result.map_or(format!("sum ^= {call};"), |x| format!("W *x{x} = {call};"))
            }
            Action::If(test, ref then, ref otherwise) => {
                self.text.line(&format!("if ({}) {{", condition(test)));
                self.block(then);
                if !otherwise.is_empty() {
                    self.text.line("} else {");
                    self.block(otherwise);
                }
                "}".into()
            }
            Action::Loop { counter: x, turns, ref body } => {
                self.text
                    .line(&format!("for (size_t x{x} = 0; x{x} < {}; x{x}++) {{", number(turns)));
                self.block(body);
                "}".into()
            }
            Action::Break(test) => format!("if ({}) break;", condition(test)),
            Action::Panic(_) | Action::Guard(_) => unreachable!("C does not unwind"),
        };
        self.text.labelled(statement.label, &line);
    }

    fn value(&self, value: Value) -> String {
        match value {
            Value::Holder(x) => format!("x{x}"),
            Value::Address(address) => self.raw(address),
            Value::Wildcard(address) => format!("(W *)(uintptr_t){}", self.raw(address)),
            Value::Borrow(..) => unreachable!("C has no references"),
        }
    }

    fn base(&self, x: Variable) -> String {
        if self.program.variables[x] == Type::Holder { format!("(*x{x})") } else { format!("x{x}") }
    }

    fn raw(&self, address: Address) -> String {
        match address.offset {
            Number::ZERO => self.base(address.base),
            offset => format!("({} + {})", self.base(address.base), number(offset)),
        }
    }
}
