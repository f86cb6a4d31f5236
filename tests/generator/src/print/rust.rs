//! Prints Rust. Each reference is made from a raw pointer, so the borrow checker has no say.

use bsan_textbook::Kind;

use super::{Text, condition, inspection, number};
use crate::program::{
    Action, Address, Block, Cast, Expected, Form, Function, Manner, Nowhere, Number, Program,
    Reference, Route, Shape, Statement, Storage, Type, Value, Variable,
};

pub fn program(text: &mut Text, program: &Program) {
    text.line(&format!("mod p{} {{", text.program));
    let bits = program.word_bits;
    text.line(&format!("use super::*; type W = u{bits}; type Atomic = AtomicU{bits};"));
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
        let mutable = if function.form.is_c() { "" } else { "mut " };
        let declare = |&x: &Variable| format!(", {mutable}x{x}: {}", type_name(types[x]));
        let parameters: String = function.parameters.iter().map(declare).collect();
        let result = result_name(function);
        let signature =
            format!("fn {}(k: usize{parameters}) -> {result}", self.text.function(index));
        let abi = self.abi(function);
        let prefix = match function.form {
            Form::Inlined => "#[inline(always)] unsafe",
            Form::Plain => "unsafe",
            Form::Outlined => "#[inline(never)] unsafe",
            Form::Callback => &format!("#[unsafe(no_mangle)] unsafe {abi}"),
            Form::C | Form::Unchecked => {
                return self.text.line(&format!("unsafe {abi} {{ {signature}; }}"));
            }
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

    fn abi(&self, function: &Function) -> &'static str {
        match (function.form.has_c_abi(), self.program.unwinds_through_c) {
            (false, _) => "extern \"Rust\"",
            (true, false) => "extern \"C\"",
            (true, true) => "extern \"C-unwind\"",
        }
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
            Action::Fill(address, words) => {
                format!(
                    "write_bytes({}, {}, {});",
                    self.raw(address),
                    constant as u8,
                    number(words)
                )
            }
            Action::Exchange(address, expected) => {
                let old = if expected == Expected::Zero { "0" } else { "atomic.load(SeqCst)" };
                format!(
                    "let atomic = &*({} as *const Atomic); let (Ok(old) | Err(old)) = \
                     atomic.compare_exchange({old}, sum ^ {constant}, SeqCst, SeqCst); sum ^= old;",
                    self.raw(address)
                )
            }
            Action::Contest(address) => {
                format!("let at = {}; *at = 0; contest(at);", self.raw(address))
            }
            Action::Inspect(address, kind) => {
                let casts = ["at as usize".into(), "at.wrapping_add(1) as usize".into()];
                let test = inspection(self.program, kind, casts);
                format!("let at = {}; if {test} {{ sum ^= {constant}; }}", self.raw(address))
            }
            Action::Free { address, storage, words } => {
                let block = self.raw(address);
                match storage {
                    Storage::Box => format!("drop(Box::from_raw({block} as *mut [W; {words}]));"),
                    Storage::Global => format!("dealloc({block} as *mut u8, {});", layout(words)),
                    _ => format!("free({block} as *mut u8);"),
                }
            }
            Action::Call { function, ref arguments, result, manner } => {
                let call = self.call(function, arguments, manner);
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
            Action::Panic { condition: test, shows_sum } => {
                let message = if shows_sum { "\"{sum}\"" } else { "\"failed\"" };
                match test {
                    Some(test) => format!("assert!(!({}), {message});", condition(test)),
                    None => format!("panic!({message});"),
                }
            }
            Action::Guard { address, padding, is_outlined } => {
                let name = format!("Guard{}", statement.label);
                let inline = if is_outlined { "#[inline(never)] " } else { "" };
                let drop = format!("fn drop(&mut self) {{ unsafe {{ *self.0 = {constant} }} }}");
                let (fields, values) = (", usize".repeat(padding), ", k".repeat(padding));
                format!(
                    "struct {name}(*mut W{fields}); impl Drop for {name} {{ {inline}{drop} }} \
                     let _guard = {name}({}{values});",
                    self.raw(address)
                )
            }
        };
        self.text.labelled(statement.label, &line);
    }

    fn call(&self, index: usize, arguments: &[Value], manner: Manner) -> String {
        let function = &self.program.functions[index];
        let (mut captures, mut list) = (String::new(), String::from("k"));
        for (position, (&parameter, &value)) in
            function.parameters.iter().zip(arguments).enumerate()
        {
            let mut raw = self.raw_of(value);
            // A closure that named the variables would borrow them.
            if manner.catches() {
                captures += &format!("let a{position} = {raw}; ");
                raw = format!("a{position}");
            }
            let ty = self.program.variables[parameter];
            list += &format!(", {}", self.convert(raw, value, ty, true));
        }
        let name = self.text.function(index);
        match manner {
            Manner::Direct => format!("{name}({list})"),
            Manner::Indirect => {
                let abi = self.abi(function);
                let (blanks, result) = (", _".repeat(arguments.len()), result_name(function));
                format!("black_box({name} as unsafe {abi} fn(_{blanks}) -> {result})({list})")
            }
            Manner::Caught => {
                format!("{{ {captures}catch_unwind(move || {name}({list})).unwrap_or(0) }}")
            }
            Manner::Spawned | Manner::Handed => {
                let on =
                    if manner == Manner::Spawned { "on_new_thread" } else { "on_other_thread" };
                format!("{{ {captures}{on}(&move || {name}({list}) as u64) as W }}")
            }
        }
    }

    fn value(&self, ty: Type, value: Value) -> String {
        self.convert(self.raw_of(value), value, ty, false)
    }

    fn convert(&self, raw: String, value: Value, ty: Type, is_argument: bool) -> String {
        match ty {
            _ if self.program.copied_handle(value).is_some() => raw,
            Type::Record { fits_registers } => {
                let pointer = convert(raw, value, Type::Raw, is_argument);
                // A small constant would be the known miss `codegen/struct_like_variant`.
                match fits_registers {
                    true => format!("Small(u64::MAX / 2, {pointer})"),
                    false => format!("Large(u64::MAX / 2, {pointer}, 0)"),
                }
            }
            _ => convert(raw, value, ty, is_argument),
        }
    }

    fn raw_of(&self, value: Value) -> String {
        match value {
            _ if let Some(x) = self.program.copied_handle(value) => format!("x{x}"),
            Value::Holder(x) => format!("x{x}"),
            Value::Address(address)
            | Value::Borrow(address, ..)
            | Value::Wildcard(address, _)
            | Value::Integer(address, _) => self.raw(address),
        }
    }

    /// An expression of type `*mut W`.
    fn raw(&self, address: Address) -> String {
        if let Some((test, nowhere)) = address.absent {
            let absent = if nowhere == Nowhere::Null { "null_mut" } else { "dangling_mut" };
            let present = self.raw(Address { absent: None, ..address });
            return format!("(if {} {{ {absent}() }} else {{ {present} }})", condition(test));
        }
        let (x, ty) = (address.base, self.program.variables[address.base]);
        let mutability = if ty.is_shared() { "const" } else { "mut" };
        let base = match ty {
            Type::Raw => format!("x{x}"),
            Type::Holder => format!("(*x{x})"),
            Type::Handle => format!("(x{x} as *mut W)"),
            Type::Record { .. } => format!("x{x}.1"),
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
        if address.absent.is_some() || bounds.start < 0 || bounds.end as usize > shape.least_words()
        {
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

/// Makes a value of its raw pointer.
fn convert(raw: String, value: Value, ty: Type, is_argument: bool) -> String {
    match (value, ty) {
        (Value::Holder(_) | Value::Address(_), _) => raw,
        (Value::Wildcard(_, Cast::Exposing), _) => format!("({raw} as usize as *mut W)"),
        (Value::Wildcard(_, Cast::Strict), _) => format!("({raw}.addr() as *mut W)"),
        (Value::Integer(_, Cast::Exposing), _) => format!("({raw} as usize)"),
        (Value::Integer(_, Cast::Strict), _) => format!("{raw}.addr()"),
        (Value::Borrow(_, to, route), Type::Raw) => {
            let (reference, shape) = (borrow(raw, to, true), shape_name(to.shape));
            match (route, to.kind) {
                (Route::Direct, Kind::Shared) => {
                    format!("({reference} as *const {shape} as *mut W)")
                }
                (Route::Direct, _) => format!("({reference} as *mut {shape} as *mut W)"),
                (Route::Library, Kind::Shared) => format!("(from_ref({reference}) as *mut W)"),
                (Route::Library, _) => format!("(from_mut({reference}) as *mut W)"),
            }
        }
        (Value::Borrow(address, to, route), ty) => {
            let is_wrapped = matches!(ty, Type::Wrapped(_));
            let reference = match route {
                Route::Library
                    if let Shape::Slice(words) = to.shape
                        && address.absent.is_some() =>
                {
                    let mutable = if to.kind == Kind::Shared { "" } else { "_mut" };
                    format!("std::slice::from_raw_parts{mutable}({raw}, {})", number(words))
                }
                Route::Direct => borrow(raw, to, is_argument || is_wrapped),
                Route::Library => format!("identity({})", borrow(raw, to, true)),
            };
            if is_wrapped { format!("Wrapped({reference}, 0, 0)") } else { reference }
        }
    }
}

fn borrow(raw: String, to: Reference, is_temporary: bool) -> String {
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
        Type::Counter | Type::Handle => "usize".into(),
        Type::Record { fits_registers: true } => "Small<W>".into(),
        Type::Record { fits_registers: false } => "Large<W>".into(),
        Type::Wrapped(to) => format!("Wrapped<{}>", type_name(Type::Reference(to))),
        Type::Reference(Reference { kind, shape }) => match kind {
            Kind::Shared => format!("&'static {}", shape_name(shape)),
            Kind::Mutable => format!("&'static mut {}", shape_name(shape)),
            Kind::Box => format!("Box<{}>", shape_name(shape)),
        },
    }
}
