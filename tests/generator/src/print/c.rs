//! Prints the functions that are in C, which has raw pointers and arrays only.

use super::{Text, condition, inspection, number};
use crate::program::{
    Action, Address, Block, Expected, Form, Function, Nowhere, Number, Program, Statement, Storage,
    Type, Value, Variable,
};

/// Defines the functions of one form, and declares the others that C can call.
pub fn program(text: &mut Text, program: &Program, form: Form) {
    let index = text.program;
    text.line(&format!("#define W uint{}_t", program.word_bits));
    text.line(&format!("typedef struct {{ uint64_t id; W *pointer; }} Small{index};"));
    text.line(&format!(
        "typedef struct {{ uint64_t id; W *pointer; uint64_t more; }} Large{index};"
    ));
    if form == Form::Unchecked {
        program.slots.iter().for_each(|x| text.line(&format!("static W *slot{index}_{x};")));
    }
    let mut printer = Printer { text, program, form };
    for index in program.called().into_iter().rev() {
        printer.function(index, &program.functions[index]);
    }
    text.line("#undef W");
}

struct Printer<'a> {
    text: &'a mut Text,
    program: &'a Program,
    form: Form,
}

impl Printer<'_> {
    fn function(&mut self, index: usize, function: &Function) {
        let declare = |&x: &Variable| format!(", {}", self.declaration(x));
        let parameters: String = function.parameters.iter().map(declare).collect();
        let result = function.result.map_or("W ".into(), |(ty, _)| self.type_name(ty));
        let signature = format!("{result}{}(size_t k{parameters})", self.text.function(index));
        match function.form {
            form if form == self.form => {
                self.text.labelled(function.entry, &format!("{signature} {{"));
            }
            form if form.has_c_abi() => return self.text.line(&format!("{signature};")),
            _ => return,
        }
        self.text.line("W sum = 0;");
        for x in self.program.slots.iter().filter(|_| self.form == Form::Unchecked) {
            self.text.line(&format!("W **x{x} = &slot{}_{x};", self.text.program));
        }
        self.block(&function.body);
        let result = function.result.map_or("sum".into(), |(ty, value)| self.typed(ty, value));
        self.text.labelled(function.exit, &format!("return {result};"));
        self.text.line("}");
    }

    fn block(&mut self, block: &Block) {
        block.iter().for_each(|statement| self.statement(statement));
    }

    fn statement(&mut self, statement: &Statement) {
        let types = &self.program.variables;
        let constant = self.program.constant(statement.label);
        let line = match statement.action {
            Action::Allocate { variable: x, storage: Storage::Malloc, words } => {
                format!("W *x{x} = calloc({words}, sizeof(W));")
            }
            Action::Allocate { variable: x, storage, words } => {
                let class = if storage == Storage::Static { "static " } else { "" };
                format!("{class}W x{x}[] = {{{}}};", vec![constant.to_string(); words].join(", "))
            }
            Action::Let(x, value) => {
                format!("{} = {};", self.declaration(x), self.typed(types[x], value))
            }
            Action::Hold { holder: x, storage, value } => {
                let place = match storage {
                    Storage::Stack => format!("W *h{x}; W **x{x} = &h{x};"),
                    Storage::Static => format!("static W *h{x}; W **x{x} = &h{x};"),
                    _ => format!("W **x{x} = malloc(8);"),
                };
                format!("{place} *x{x} = {};", self.value(value))
            }
            Action::Assign(x, value) => match types[x] {
                Type::Holder => format!("*x{x} = {};", self.value(value)),
                ty => format!("x{x} = {};", self.typed(ty, value)),
            },
            Action::Read(address) => format!("sum ^= *{};", self.raw(address)),
            Action::Write(address) => format!("*{} = sum ^ {constant};", self.raw(address)),
            Action::Copy { from, to, words } => {
                let (from, to) = (self.raw(from), self.raw(to));
                format!("memmove({to}, {from}, {} * sizeof(W));", number(words))
            }
            Action::Fill(address, words) => {
                let (to, byte) = (self.raw(address), constant as u8);
                format!("memset({to}, {byte}, {} * sizeof(W));", number(words))
            }
            Action::Exchange(address, expected) => {
                let old = match expected {
                    Expected::Zero => "0",
                    Expected::Loaded => "__atomic_load_n(at, __ATOMIC_SEQ_CST)",
                };
                let exchange = format!("__sync_val_compare_and_swap(at, {old}, sum ^ {constant})");
                format!("{{ W *at = {}; sum ^= {exchange}; }}", self.raw(address))
            }
            Action::Inspect(address, kind) => {
                let casts = ["(uintptr_t)at".into(), "(uintptr_t)(at + 1)".into()];
                let test = inspection(self.program, kind, casts);
                format!("{{ W *at = {}; if ({test}) sum ^= {constant}; }}", self.raw(address))
            }
            Action::Free { address, .. } => format!("free({});", self.raw(address)),
            Action::Call { function, ref arguments, result, .. } => {
                let pairs = self.program.functions[function].parameters.iter().zip(arguments);
                let list: String = pairs
                    .map(|(&x, &value)| format!(", {}", self.typed(types[x], value)))
                    .collect();
                let call = format!("{}(k{list})", self.text.function(function));
                result.map_or(format!("sum ^= {call};"), |x| {
                    format!("{} = {call};", self.declaration(x))
                })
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
            Action::Panic { .. } | Action::Guard { .. } | Action::Contest(_) => {
                unreachable!("only Rust does this")
            }
        };
        self.text.labelled(statement.label, &line);
    }

    /// A reference is a pointer here.
    fn type_name(&self, ty: Type) -> String {
        match ty {
            Type::Holder => "W **".into(),
            Type::Handle => "uintptr_t ".into(),
            Type::Record { fits_registers: true } => format!("Small{} ", self.text.program),
            Type::Record { fits_registers: false } => format!("Large{} ", self.text.program),
            _ => "W *".into(),
        }
    }

    fn declaration(&self, x: Variable) -> String {
        format!("{}x{x}", self.type_name(self.program.variables[x]))
    }

    fn typed(&self, ty: Type, value: Value) -> String {
        match ty {
            Type::Record { .. } => {
                format!("({}){{0, {}}}", self.type_name(ty).trim_end(), self.value(value))
            }
            _ => self.value(value),
        }
    }

    fn value(&self, value: Value) -> String {
        match value {
            _ if let Some(x) = self.program.copied_handle(value) => format!("x{x}"),
            Value::Integer(address, _) => format!("(uintptr_t){}", self.raw(address)),
            Value::Holder(x) => format!("x{x}"),
            Value::Address(address) => self.raw(address),
            Value::Wildcard(address, _) => format!("(W *)(uintptr_t){}", self.raw(address)),
            Value::Borrow(..) => unreachable!("C has no references"),
        }
    }

    fn base(&self, x: Variable) -> String {
        match self.program.variables[x] {
            Type::Holder => format!("(*x{x})"),
            Type::Handle => format!("((W *)x{x})"),
            Type::Record { .. } => format!("x{x}.pointer"),
            _ => format!("x{x}"),
        }
    }

    fn raw(&self, address: Address) -> String {
        let present = match address.offset {
            Number::ZERO => self.base(address.base),
            offset => format!("({} + {})", self.base(address.base), number(offset)),
        };
        let Some((test, nowhere)) = address.absent else { return present };
        let absent = if nowhere == Nowhere::Null { "0" } else { "sizeof(W)" };
        format!("({} ? (W *){absent} : {present})", condition(test))
    }
}
