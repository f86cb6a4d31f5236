//! The language of generated programs. It is small enough to interpret, and whatever respects its
//! scopes can be printed as Rust or C that compiles.
//!
//! Memory is made of *words*, which are integers of one width throughout a program. Each function
//! is given the program's *input*, which the optimiser cannot see, and has a *sum* that takes in
//! what it reads and goes into what it writes.

use std::ops::Range;

use bsan_textbook::Kind;

/// The inputs are the numbers below this one.
pub const INPUTS: usize = 8;

/// An index into [`Program::variables`].
pub type Variable = usize;
/// Names a statement, or another line that can be at fault.
pub type Label = usize;

#[derive(Clone, Debug)]
pub struct Program {
    pub word_bits: u32,
    /// Whether its foreign functions are `"C-unwind"`, so that a panic may pass through them.
    pub unwinds_through_c: bool,
    pub variables: Vec<Type>,
    /// The holders that are the unchecked library's own variables. They begin as null.
    pub slots: Vec<Variable>,
    /// The first is the entry. Each calls only later ones.
    pub functions: Vec<Function>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    /// A local variable or a static that holds words, and is used by its name.
    Data(Shape),
    Raw,
    Reference(Reference),
    /// A reference that lies in a struct too large for registers.
    Wrapped(Reference),
    /// The address of a place in memory that holds a raw pointer.
    Holder,
    /// An address as an integer. Each use casts it back.
    Handle,
    /// A raw pointer in a struct that C knows too, and that is passed by value.
    Record {
        fits_registers: bool,
    },
    Counter,
}

impl Type {
    pub fn reference(self) -> Option<Reference> {
        match self {
            Self::Reference(reference) | Self::Wrapped(reference) => Some(reference),
            _ => None,
        }
    }

    /// What the variable is or refers to.
    pub fn shape(self) -> Option<Shape> {
        match self {
            Self::Data(shape) => Some(shape),
            _ => Some(self.reference()?.shape),
        }
    }

    pub fn is_box(self) -> bool {
        self.reference().is_some_and(|reference| reference.kind == Kind::Box)
    }

    pub fn is_shared(self) -> bool {
        self.reference().is_some_and(|reference| reference.kind == Kind::Shared)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reference {
    pub kind: Kind,
    pub shape: Shape,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    Word,
    /// A struct of two words.
    Pair,
    Cell,
    /// A struct of a word and a cell.
    Mixed,
    Array(usize),
    Slice(Number),
}

impl Shape {
    pub fn words(self) -> Number {
        match self {
            Self::Word | Self::Cell => Number::Constant(1),
            Self::Pair | Self::Mixed => Number::Constant(2),
            Self::Array(words) => Number::Constant(words as isize),
            Self::Slice(words) => words,
        }
    }

    /// The number of words that it has on every input.
    pub fn least_words(self) -> usize {
        self.words().bounds().start as usize
    }

    /// The word that is a cell.
    pub fn cell(self) -> Option<usize> {
        match self {
            Self::Cell => Some(0),
            Self::Mixed => Some(1),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Number {
    Constant(isize),
    /// `least`, plus one bit of the input.
    Bit {
        bit: u32,
        least: isize,
    },
    Counter(Variable),
}

/// No loop has more turns.
pub const MAX_TURNS: isize = 3;

impl Number {
    pub const ZERO: Self = Self::Constant(0);

    pub fn bounds(self) -> Range<isize> {
        match self {
            Self::Constant(value) => value..value + 1,
            Self::Bit { least, .. } => least..least + 2,
            Self::Counter(_) => 0..MAX_TURNS,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Condition {
    InputIs(usize),
    Equal(Number, isize),
}

/// A pointer, as it is got from a variable with no retag.
#[derive(Clone, Copy, Debug)]
pub struct Address {
    pub base: Variable,
    pub offset: Number,
    /// Whether the arithmetic may leave the allocation.
    pub wraps: bool,
    /// When another pointer stands in for it, as for an empty slice.
    pub absent: Option<(Condition, Nowhere)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Nowhere {
    Null,
    Dangling,
}

/// How a pointer becomes an integer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cast {
    Exposing,
    /// With `addr()`. Casting back is right only if something else has exposed a pointer.
    Strict,
}

/// A use of an exposing cast that keeps nothing of the integer. The test never holds.
#[derive(Clone, Copy, Debug)]
pub enum Inspection {
    IsNull,
    IsMisaligned,
    /// Subtracts it from the cast of a second pointer.
    Distance,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Expected {
    Zero,
    /// What has just been loaded, so that the exchange succeeds.
    Loaded,
}

#[derive(Clone, Copy, Debug)]
pub enum Value {
    Address(Address),
    /// Where a raw pointer is wanted, the reference is cast to one.
    Borrow(Address, Reference, Route),
    /// The pointer, cast to an integer and back.
    Wildcard(Address, Cast),
    /// For a handle.
    Integer(Address, Cast),
    /// The holder itself, as an argument or a result.
    Holder(Variable),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    Direct,
    /// Through a function of the standard library, whose retags are simplified by further rules.
    Library,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Storage {
    Stack,
    Static,
    Malloc,
    /// Rust's global allocator, called directly.
    Global,
    Box,
}

impl Storage {
    pub fn is_heap(self) -> bool {
        !matches!(self, Self::Stack | Self::Static)
    }
}

#[derive(Clone, Debug)]
pub struct Statement {
    pub label: Label,
    pub action: Action,
}

#[derive(Clone, Debug)]
pub enum Action {
    /// Makes an allocation. The variable is [`Type::Data`], or a raw pointer to a heap block.
    Allocate {
        variable: Variable,
        storage: Storage,
        words: usize,
    },
    Let(Variable, Value),
    Hold {
        holder: Variable,
        storage: Storage,
        value: Value,
    },
    /// To a holder, this stores the pointer.
    Assign(Variable, Value),
    Read(Address),
    Write(Address),
    Copy {
        from: Address,
        to: Address,
        words: Number,
    },
    /// Sets each byte of some words.
    Fill(Address, Number),
    /// An atomic compare-and-exchange. One that fails is a read.
    Exchange(Address, Expected),
    /// Two threads use the word as a spin lock, and one borrows it while it holds it. It ends as zero.
    Contest(Address),
    Inspect(Address, Inspection),
    Free {
        address: Address,
        storage: Storage,
        words: usize,
    },
    Call {
        function: usize,
        arguments: Vec<Value>,
        result: Option<Variable>,
        manner: Manner,
    },
    If(Condition, Block, Block),
    Loop {
        counter: Variable,
        turns: Number,
        body: Block,
    },
    Break(Condition),
    Panic {
        condition: Option<Condition>,
        shows_sum: bool,
    },
    /// Makes a value whose destructor writes to the address.
    Guard {
        address: Address,
        /// The value's other fields.
        padding: usize,
        is_outlined: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Manner {
    Direct,
    /// Through a pointer that the optimiser cannot see.
    Indirect,
    /// Inside `catch_unwind`. The function returns its sum.
    Caught,
    /// Likewise, on a new thread that is joined at once.
    Spawned,
    /// Likewise, on the other of two threads that take turns and last as long as the program.
    Handed,
}

impl Manner {
    pub fn catches(self) -> bool {
        !matches!(self, Self::Direct | Self::Indirect)
    }
}

pub type Block = Vec<Statement>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Inlined,
    /// The inliner decides.
    Plain,
    Outlined,
    /// Rust that C can call, and that takes references where C passes pointers.
    Callback,
    C,
    /// C that bsan does not compile.
    Unchecked,
}

impl Form {
    pub fn is_c(self) -> bool {
        matches!(self, Self::C | Self::Unchecked)
    }

    pub fn has_c_abi(self) -> bool {
        self.is_c() || self == Self::Callback
    }
}

#[derive(Clone, Debug)]
pub struct Function {
    pub form: Form,
    /// The line of the signature, where parameters are retagged.
    pub entry: Label,
    pub parameters: Vec<Variable>,
    pub body: Block,
    /// The line that disposes of `Box` parameters, and returns.
    pub exit: Label,
    /// Whether they are dropped. If not, they are forgotten.
    pub drops_boxes: bool,
    /// What it returns in place of its sum. A holder is one of the library's slots.
    pub result: Option<(Type, Value)>,
}

impl Action {
    pub fn defines(&self) -> Option<Variable> {
        match *self {
            Self::Allocate { variable, .. }
            | Self::Let(variable, _)
            | Self::Hold { holder: variable, .. } => Some(variable),
            Self::Call { result, .. } => result,
            _ => None,
        }
    }

    pub fn blocks(&self) -> Vec<&Block> {
        match self {
            Self::If(_, then, otherwise) => vec![then, otherwise],
            Self::Loop { body, .. } => vec![body],
            _ => vec![],
        }
    }

    pub fn blocks_mut(&mut self) -> Vec<&mut Block> {
        match self {
            Self::If(_, then, otherwise) => vec![then, otherwise],
            Self::Loop { body, .. } => vec![body],
            _ => vec![],
        }
    }

    /// The variables that it needs, leaving aside its blocks.
    pub fn uses(&self) -> Vec<Variable> {
        match self {
            Self::Allocate { .. } | Self::Loop { .. } => vec![],
            Self::Let(_, value) | Self::Hold { value, .. } => value.uses(),
            Self::Assign(variable, value) => [value.uses(), vec![*variable]].concat(),
            Self::Read(address)
            | Self::Guard { address, .. }
            | Self::Fill(address, _)
            | Self::Exchange(address, _)
            | Self::Contest(address)
            | Self::Inspect(address, _)
            | Self::Write(address)
            | Self::Free { address, .. } => address.uses(),
            Self::Copy { from, to, .. } => [from.uses(), to.uses()].concat(),
            Self::Call { arguments, .. } => arguments.iter().flat_map(Value::uses).collect(),
            Self::If(condition, ..) | Self::Break(condition) => Vec::from_iter(condition.uses()),
            Self::Panic { condition, .. } => Vec::from_iter(condition.and_then(Condition::uses)),
        }
    }
}

impl Number {
    fn uses(self) -> Option<Variable> {
        match self {
            Self::Counter(counter) => Some(counter),
            _ => None,
        }
    }
}

impl Condition {
    fn uses(self) -> Option<Variable> {
        match self {
            Self::InputIs(_) => None,
            Self::Equal(number, _) => number.uses(),
        }
    }
}

impl Address {
    pub fn of(base: Variable) -> Self {
        Self { base, offset: Number::ZERO, wraps: false, absent: None }
    }

    pub fn uses(&self) -> Vec<Variable> {
        let tested = self.absent.and_then(|(condition, _)| condition.uses());
        [Some(self.base), self.offset.uses(), tested].into_iter().flatten().collect()
    }
}

impl Value {
    pub fn uses(&self) -> Vec<Variable> {
        match self {
            Self::Address(address)
            | Self::Borrow(address, ..)
            | Self::Wildcard(address, _)
            | Self::Integer(address, _) => address.uses(),
            Self::Holder(holder) => vec![*holder],
        }
    }
}

/// Calls `visit` on each statement, before those within it.
pub fn walk<'a>(block: &'a Block, visit: &mut impl FnMut(&'a Statement)) {
    for statement in block {
        visit(statement);
        statement.action.blocks().into_iter().for_each(|inner| walk(inner, visit));
    }
}

/// Calls `visit` on each block, before those within it.
pub fn walk_blocks(block: &mut Block, visit: &mut impl FnMut(&mut Block)) {
    visit(block);
    for statement in block {
        statement.action.blocks_mut().into_iter().for_each(|inner| walk_blocks(inner, visit));
    }
}

impl Program {
    /// The functions that the entry can reach, in order.
    pub fn called(&self) -> Vec<usize> {
        let mut is_called = vec![false; self.functions.len()];
        is_called[0] = true;
        for (index, function) in self.functions.iter().enumerate() {
            if is_called[index] {
                walk(&function.body, &mut |statement| {
                    if let Action::Call { function, .. } = statement.action {
                        is_called[function] = true;
                    }
                });
            }
        }
        (0..is_called.len()).filter(|&index| is_called[index]).collect()
    }

    pub fn calls(&self, form: Form) -> bool {
        self.called().into_iter().any(|index| self.functions[index].form == form)
    }

    /// The variables that are in scope at the start of a function.
    pub fn outermost_scope(&self, function: usize) -> Vec<Variable> {
        let Function { form, parameters, .. } = &self.functions[function];
        let slots = self.slots.iter().filter(|_| *form == Form::Unchecked);
        slots.chain(parameters).copied().collect()
    }

    /// The handle that a value only copies, with no cast.
    pub fn copied_handle(&self, value: Value) -> Option<Variable> {
        let Value::Integer(Address { base, offset: Number::ZERO, absent: None, .. }, _) = value
        else {
            return None;
        };
        (self.variables[base] == Type::Handle).then_some(base)
    }

    pub fn word_bytes(&self) -> u32 {
        self.word_bits / 8
    }

    pub fn statements(&self) -> Vec<&Statement> {
        let mut statements = Vec::new();
        for index in self.called() {
            walk(&self.functions[index].body, &mut |statement| statements.push(statement));
        }
        statements
    }

    /// What a write puts beside the sum, and what fresh memory holds.
    pub fn constant(&self, label: Label) -> u64 {
        (label as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - self.word_bits.min(16))
    }
}
