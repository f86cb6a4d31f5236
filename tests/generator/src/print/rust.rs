//! Prints Rust. Each reference is made from a raw pointer, so the borrow checker has no say.

use bsan_textbook::Kind;

use super::{Text, condition, number};
use crate::program::{
    Action, Address, Block, Form, Function, Number, Program, Reference, Shape, Statement, Storage,
    Type, Value, Variable,
};

pub fn program(text: &mut Text, program: &Program) {
    text.line(&format!("mod p{} {{", text.program));
    text.line(&format!("use super::*; type W = u{};", program.word_bits));
    let entry = text.function(0);
    text.line(&format!("pub fn run(k: usize) -> u64 {{ unsafe {{ {entry}(k) as u64 }} }}"));
    for index in program.called() {
        Printer { text, program }.function(index, &program.functions[index]);
    }
    text.line("}");
}

struct Printer<'a> {
    text: &'a mut Text,
    program: &'a Program,
}

impl Printer<'_> {
    fn function(&mut self, index: usize, function: &Function) {
        let types = &self.program.variables;
        let mutable = if function.form == Form::C { "" } else { "mut " };
        let declare = |&x: &Variable| format!(", {mutable}x{x}: {}", type_name(types[x]));
        let parameters: String = function.parameters.iter().map(declare).collect();
        let result = result_name(function);
        let signature =
            format!("fn {}(k: usize{parameters}) -> {result}", self.text.function(index));
        let prefix = match function.form {
            Form::Inlined => "#[inline(always)] unsafe",
            Form::Plain => "unsafe",
            Form::Outlined => "#[inline(never)] unsafe",
            Form::Callback => "#[unsafe(no_mangle)] unsafe extern \"C\"",
            Form::C => return self.text.line(&format!("unsafe extern \"C\" {{ {signature}; }}")),
        };
        self.text.labelled(function.entry, &format!("{prefix} {signature} {{"));
        self.text.line("let mut sum: W = 0;");
        self.block(&function.body);
        let dispose = if function.drops_boxes { "drop" } else { "std::mem::forget" };
        let boxes = function.parameters.iter().filter(|&&x| types[x].is_box());
        let disposals: String = boxes.map(|x| format!("{dispose}(x{x}); ")).collect();
        let result = function.result.map_or("sum".into(), |(ty, value)| self.value(ty, value));
        self.text.labelled(function.exit, &format!("{disposals}return {result};"));
        self.text.line("}");
    }

    fn block(&mut self, block: &Block) {
        block.iter().for_each(|statement| self.statement(statement));
    }

    fn statement(&mut self, statement: &Statement) {
        let types = &self.program.variables;
        let constant = self.program.constant(statement.label);
        let line = match statement.action {
            Action::Allocate { variable, storage, words } => {
                allocation(variable, types[variable], storage, words, constant)
            }
            Action::Let(x, value) => {
                format!("let mut x{x}: {} = {};", type_name(types[x]), self.value(types[x], value))
            }
            Action::Hold { holder: x, storage, value } => {
                let value = self.value(Type::Raw, value);
                match storage {
                    Storage::Stack => format!("let mut h{x} = {value}; let x{x} = &raw mut h{x};"),
                    Storage::Static => format!(
                        "static mut H{x}: *mut W = 0 as _; let x{x} = &raw mut H{x}; H{x} = {value};"
                    ),
                    _ => format!("let x{x} = calloc(1, 8) as *mut *mut W; *x{x} = {value};"),
                }
            }
            Action::Assign(x, value) => match types[x] {
                Type::Holder => format!("*x{x} = {};", self.value(Type::Raw, value)),
                ty => format!("x{x} = {};", self.value(ty, value)),
            },
            Action::Read(address) => match self.word(address, false) {
                (place, true) => format!("sum ^= {place}.get();"),
                (place, false) => format!("sum ^= {place};"),
            },
            Action::Write(address) => match self.word(address, true) {
                (place, true) => format!("{place}.set(sum ^ {constant});"),
                (place, false) => format!("{place} = sum ^ {constant};"),
            },
            Action::Copy { from, to, words } => {
                format!("copy({}, {}, {});", self.raw(from), self.raw(to), number(words))
            }
            Action::Free { address, storage, words } => {
                let block = self.raw(address);
                match storage {
                    Storage::Box => format!("drop(Box::from_raw({block} as *mut [W; {words}]));"),
                    Storage::Global => format!("dealloc({block} as *mut u8, {});", layout(words)),
                    _ => format!("free({block} as *mut u8);"),
                }
            }
            Action::Call { function, ref arguments, result, is_indirect } => {
                let call = self.call(function, arguments, is_indirect);
                result.map_or(format!("sum ^= {call};"), |x| format!("let mut x{x} = {call};"))
            }
            Action::If(test, ref then, ref otherwise) => {
                self.text.line(&format!("if {} {{", condition(test)));
                self.block(then);
                if !otherwise.is_empty() {
                    self.text.line("} else {");
                    self.block(otherwise);
                }
                "}".into()
            }
            Action::Loop { counter: x, turns, ref body } => {
                self.text
                    .line(&format!("let mut x{x} = 0usize; while x{x} < {} {{", number(turns)));
                self.block(body);
                self.text.line(&format!("x{x} += 1;"));
                "}".into()
            }
            Action::Break(test) => format!("if {} {{ break; }}", condition(test)),
        };
        self.text.labelled(statement.label, &line);
    }

    fn call(&self, index: usize, arguments: &[Value], is_indirect: bool) -> String {
        let function = &self.program.functions[index];
        let pass = |(&parameter, &value): (&Variable, &Value)| match (
            self.program.variables[parameter],
            value,
        ) {
            (Type::Reference(_), Value::Borrow(address, to)) => {
                format!(", {}", self.borrow(address, to, true))
            }
            (ty, _) => format!(", {}", self.value(ty, value)),
        };
        let list: String = function.parameters.iter().zip(arguments).map(pass).collect();
        let name = self.text.function(index);
        if !is_indirect {
            return format!("{name}(k{list})");
        }
        let abi = if matches!(function.form, Form::C | Form::Callback) { "C" } else { "Rust" };
        let blanks = ", _".repeat(arguments.len());
        let pointer = format!("unsafe extern \"{abi}\" fn(_{blanks}) -> {}", result_name(function));
        format!("black_box({name} as {pointer})(k{list})")
    }

    fn value(&self, ty: Type, value: Value) -> String {
        match (value, ty) {
            (Value::Holder(x), _) => format!("x{x}"),
            (Value::Address(address), _) => self.raw(address),
            (Value::Wildcard(address), _) => format!("({} as usize as *mut W)", self.raw(address)),
            (Value::Borrow(address, to), Type::Raw) => {
                let mutability = if to.kind == Kind::Shared { "const" } else { "mut" };
                let (reference, shape) = (self.borrow(address, to, true), shape_name(to.shape));
                format!("({reference} as *{mutability} {shape} as *mut W)")
            }
            (Value::Borrow(address, to), Type::Wrapped(_)) => {
                format!("Wrapped({}, 0, 0)", self.borrow(address, to, true))
            }
            (Value::Borrow(address, to), _) => self.borrow(address, to, false),
        }
    }

    fn borrow(&self, address: Address, to: Reference, is_temporary: bool) -> String {
        let raw = self.raw(address);
        let pointer = match to.shape {
            Shape::Word => raw,
            Shape::Slice(words) => format!("slice_from_raw_parts_mut({raw}, {})", number(words)),
            shape => format!("({raw} as *mut {})", shape_name(shape)),
        };
        let reference = match to.kind {
            Kind::Shared => format!("&*{pointer}"),
            Kind::Mutable => format!("&mut *{pointer}"),
            Kind::Box => format!("Box::from_raw({pointer})"),
        };
        // A known miss: bsan learns the size of a slice only from a variable that holds it.
        match to.shape {
            Shape::Slice(_) if is_temporary => format!("{{ let slice = {reference}; slice }}"),
            _ => reference,
        }
    }

    /// An expression of type `*mut W`.
    fn raw(&self, address: Address) -> String {
        let (x, ty) = (address.base, self.program.variables[address.base]);
        let mutability = if ty.is_shared() { "const" } else { "mut" };
        let base = match ty {
            Type::Raw => format!("x{x}"),
            Type::Holder => format!("(*x{x})"),
            _ => format!("(&raw {mutability} {} as *mut W)", self.whole(x)),
        };
        let wrapping = if address.wraps { "wrapping_" } else { "" };
        match address.offset {
            Number::ZERO => base,
            Number::Constant(back @ ..0) => format!("{base}.{wrapping}sub({})", -back),
            _ if let Some((field, _)) = self.field(address).filter(|_| !address.wraps) => {
                format!("(&raw {mutability} {field} as *mut W)")
            }
            offset => format!("{base}.{wrapping}add({})", number(offset)),
        }
    }

    /// The place that a variable names or refers to.
    fn whole(&self, x: Variable) -> String {
        match self.program.variables[x] {
            Type::Data(_) => format!("x{x}"),
            Type::Wrapped(_) => format!("(*x{x}.0)"),
            _ => format!("(*x{x})"),
        }
    }

    /// The word as a field or an element, if it is one on every input, and whether it is a cell.
    fn field(&self, address: Address) -> Option<(String, bool)> {
        let (shape, bounds) =
            (self.program.variables[address.base].shape()?, address.offset.bounds());
        if bounds.start < 0 || bounds.end as usize > shape.least_words() {
            return None;
        }
        let whole = self.whole(address.base);
        let place = match (shape, address.offset) {
            (Shape::Word | Shape::Cell, _) => whole,
            (Shape::Pair | Shape::Mixed, Number::Constant(field)) => format!("{whole}.{field}"),
            (Shape::Pair | Shape::Mixed, _) => return None,
            (_, index) => format!("{whole}[{}]", number(index)),
        };
        Some((place, shape.cell() == Some(bounds.start as usize)))
    }

    fn word(&self, address: Address, is_written: bool) -> (String, bool) {
        let is_refused = is_written && self.program.variables[address.base].is_shared();
        let field = self.field(address).filter(|(_, is_cell)| *is_cell || !is_refused);
        field.unwrap_or_else(|| (format!("*{}", self.raw(address)), false))
    }
}

fn allocation(x: Variable, ty: Type, storage: Storage, words: usize, fill: u64) -> String {
    let shape = ty.shape().unwrap_or(Shape::Array(words));
    let value = match shape {
        Shape::Word => format!("{fill}"),
        Shape::Pair => format!("Pair({fill}, {fill})"),
        Shape::Cell => format!("Cell::new({fill})"),
        Shape::Mixed => format!("Mixed({fill}, Cell::new({fill}))"),
        Shape::Array(_) | Shape::Slice(_) => format!("[{fill}; {words}]"),
    };
    let name = shape_name(shape);
    let block = match storage {
        Storage::Stack => return format!("let mut x{x}: {name} = {value};"),
        Storage::Static => return format!("static mut x{x}: {name} = {value};"),
        Storage::Malloc => format!("calloc({words}, const {{ size_of::<W>() }})"),
        Storage::Global => format!("alloc_zeroed({})", layout(words)),
        Storage::Box => format!("Box::into_raw(Box::<{name}>::new({value}))"),
    };
    format!("let mut x{x} = {block} as *mut W;")
}

fn layout(words: usize) -> String {
    format!("const {{ Layout::new::<[W; {words}]>() }}")
}

fn shape_name(shape: Shape) -> String {
    match shape {
        Shape::Word => "W".into(),
        Shape::Pair => "Pair<W>".into(),
        Shape::Cell => "Cell<W>".into(),
        Shape::Mixed => "Mixed<W>".into(),
        Shape::Array(words) => format!("[W; {words}]"),
        Shape::Slice(_) => "[W]".into(),
    }
}

fn result_name(function: &Function) -> String {
    function.result.map_or("W".into(), |(ty, _)| type_name(ty))
}

fn type_name(ty: Type) -> String {
    match ty {
        Type::Data(shape) => shape_name(shape),
        Type::Raw => "*mut W".into(),
        Type::Holder => "*mut *mut W".into(),
        Type::Counter => "usize".into(),
        Type::Wrapped(to) => format!("Wrapped<{}>", type_name(Type::Reference(to))),
        Type::Reference(Reference { kind, shape }) => match kind {
            Kind::Shared => format!("&'static {}", shape_name(shape)),
            Kind::Mutable => format!("&'static mut {}", shape_name(shape)),
            Kind::Box => format!("Box<{}>", shape_name(shape)),
        },
    }
}
