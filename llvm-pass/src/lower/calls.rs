//! Carries provenance across calls, by the protocol that [`bsan_abi::Thread`] describes.

use std::mem::offset_of;

use bsan_abi::{ARGUMENT_SLOTS, Provenance, RETURN_SLOTS, Thread};
use hashbrown::HashMap;

use super::callees::is_surely_checked;
use super::{Lowering, runtime};
use crate::ir::{Builder, Leaf, Linkage, Module, Opcode, Position, Type, Value};
use crate::markers::{HARMLESS, INTEGER, LENT};
use crate::names;

/// The collector can read the stack of a thread that waits in the kernel, but not its registers.
const BLOCKING: &[&str] = &[
    "syscall",
    "read",
    "readv",
    "write",
    "recv",
    "recvfrom",
    "recvmsg",
    "accept",
    "accept4",
    "poll",
    "ppoll",
    "select",
    "epoll_wait",
    "sleep",
    "usleep",
    "nanosleep",
    "clock_nanosleep",
    "pause",
    "sigwait",
    "wait",
    "waitpid",
    "waitid",
    "sem_wait",
    "pthread_join",
    "pthread_mutex_lock",
    "pthread_cond_wait",
    "pthread_cond_timedwait",
    "pthread_barrier_wait",
];

/// The tests that slots were written for this function or call, and not left over.
#[derive(Default)]
pub struct Receipts {
    arguments: Option<Receipt>,
    results: HashMap<Value, Receipt>,
    /// A variadic function's copy of the thread's block.
    variadic: Option<Value>,
    /// The argument slots that are read, as bits.
    slots_read: u32,
}

/// What a function reads of the thread's block. Its callers need write no more.
#[derive(Clone, Copy)]
pub struct Needs {
    slots: u32,
    name: bool,
    pub site: bool,
}

impl Needs {
    const ALL: Self = Self { slots: u32::MAX, name: true, site: true };
}

#[derive(Clone, Copy)]
struct Receipt {
    /// Slots must be read before this.
    name_read: Value,
    is_believed: Value,
}

/// A pointer or a 64-bit integer among the arguments of a call, or in a result.
pub struct Word {
    slot: usize,
    /// Of the argument that holds it.
    pub index: usize,
    pub leaf: Leaf,
    pub provenance: Value,
}

/// Whether code other than a direct call from this module can reach the function.
pub fn is_public(function: Value) -> bool {
    let is_direct = |user: Value| user.is_call() && user.arguments().all(|value| value != function);
    !function.is_local() || !function.users().all(is_direct)
}

/// The words among some values: the slot, the index of the value, and the place in it.
fn slots(module: Module, types: impl Iterator<Item = Type>) -> Vec<(usize, usize, Leaf)> {
    let leaves = types.enumerate().flat_map(|(index, ty)| {
        module.leaves(ty).into_iter().filter(|leaf| !leaf.in_vector).map(move |leaf| (index, leaf))
    });
    let words = leaves.enumerate().filter(|(_, (_, leaf))| leaf.ty.is_word());
    words.map(|(slot, (index, leaf))| (slot, index, leaf)).collect()
}

impl Lowering<'_> {
    pub fn write_thread(&self, builder: &Builder, offset: usize, value: Value) {
        builder.store(value, self.thread_field(builder, offset)).volatile();
    }

    pub fn read_thread(&self, builder: &Builder, offset: usize) -> Value {
        builder.load(self.module.int(64), self.thread_field(builder, offset)).volatile()
    }

    fn receipt(&self, builder: &Builder, field: usize, name: Value) -> Receipt {
        let name_read = self.read_thread(builder, field);
        Receipt { name_read, is_believed: builder.equal(name_read, builder.to_word(name)) }
    }

    fn read_slot(&self, receipt: Receipt, offset: usize) -> Value {
        let word = self.read_thread(&Builder::before(receipt.name_read), offset);
        Builder::after(receipt.is_believed).select(receipt.is_believed, word, self.unknown())
    }

    fn argument_receipt(&mut self) -> Receipt {
        if self.receipts.arguments.is_none() {
            let builder = Builder::after(self.first);
            let receipt = self.receipt(&builder, offset_of!(Thread, callee), self.function);
            self.write_thread(&builder, offset_of!(Thread, callee), self.module.word(0));
            self.receipts.arguments = Some(receipt);
        }
        self.receipts.arguments.expect("it was just set")
    }

    pub fn is_caller_checked(&mut self) -> Value {
        self.argument_receipt().is_believed
    }

    pub fn argument_provenance(&mut self, parameter: Value, offset: u64) -> Option<Value> {
        let index = self.function.parameters().position(|other| other == parameter)?;
        let at = Position::Parameter(index);
        if [INTEGER, LENT, "byval"].iter().any(|kind| self.function.has(at, kind)) {
            return None;
        }
        self.argument_slot(index, offset)
    }

    fn argument_slot(&mut self, index: usize, offset: u64) -> Option<Value> {
        let slots = slots(self.module, self.function.parameters().map(Value::ty));
        let (slot, ..) =
            slots.into_iter().find(|(_, i, leaf)| (*i, leaf.offset) == (index, offset))?;
        let receipt = (slot < ARGUMENT_SLOTS).then(|| self.argument_receipt())?;
        self.receipts.slots_read |= 1 << slot;
        Some(self.read_slot(receipt, offset_of!(Thread, arguments) + slot * 8))
    }

    /// The back end copies a `byval` argument, and the shadow must follow. With no address to copy
    /// from, the null page supplies an empty one.
    pub fn receive_copied_arguments(&mut self) {
        for (index, parameter) in self.function.parameters().enumerate() {
            let copied = self.function.attribute_type(Position::Parameter(index), "byval");
            let Some(size) = copied.map(|ty| self.module.word(self.module.size_of(ty))) else {
                continue;
            };
            let from = self.argument_slot(index, 0).unwrap_or(self.unknown());
            let builder = &Builder::before(self.start);
            let place = self.module.word(Provenance::OWN_PLACE.0);
            let arguments = [builder.to_word(parameter), from, size, place];
            runtime(builder, "__bsan_copy", self.module.void(), &arguments);
            for exit in self.instructions.clone().into_iter().filter_map(Value::exit_point) {
                self.clear(&Builder::before(exit), parameter, size, 8);
            }
        }
    }

    pub fn lower_va_start(&mut self, at: Value) {
        let receipt = self.argument_receipt();
        let copy = self.receipts.variadic.unwrap_or_else(|| {
            let first = self.function.entry().start();
            let copy = Builder::before(first).alloca(self.shared.thread.value_type()).aligned(8);
            let builder = Builder::before(receipt.name_read);
            builder.copy(copy, self.thread_field(&builder, 0), size_of::<Thread>() as u64, 8);
            for exit in self.instructions.iter().filter_map(|at| at.exit_point()) {
                Builder::before(exit).call_named(
                    "__bsan_va_leave",
                    self.module.void(),
                    &[copy],
                    |_| {},
                );
            }
            copy
        });
        self.receipts.variadic = Some(copy);
        let builder = Builder::after(at);
        let is_believed = builder.cast(Opcode::LLVMZExt, receipt.is_believed, self.module.int(32));
        let arguments = [at.operand(0), copy, is_believed];
        builder.call_named("__bsan_va_start", self.module.void(), &arguments, |_| {});
    }

    fn result_receipt(&mut self, call: Value) -> Receipt {
        if let Some(&receipt) = self.receipts.results.get(&call) {
            return receipt;
        }
        let receipt =
            self.receipt(&Builder::after(call), offset_of!(Thread, returner), call.callee());
        self.receipts.results.insert(call, receipt);
        receipt
    }

    pub fn result_provenance(&mut self, call: Value, offset: u64) -> Option<Value> {
        let has_slots = call.intrinsic().is_none() && !call.callee().is_assembly();
        if !has_slots || call.is_must_tail_call() || call.has(Position::Result, INTEGER) {
            return None;
        }
        let slots = slots(self.module, std::iter::once(call.ty()));
        let (slot, ..) = slots.into_iter().find(|(.., leaf)| leaf.offset == offset)?;
        let receipt = (slot < RETURN_SLOTS).then(|| self.result_receipt(call))?;
        Some(self.read_slot(receipt, offset_of!(Thread, returns) + slot * 8))
    }

    /// A function that never names itself is never believed, so one with no words to give is silent.
    pub fn lower_returns(&mut self, returns: &[Value], is_public: bool) {
        let returns = returns.iter().filter(|&&at| at.exit_point() == Some(at));
        let returns: Vec<_> = returns.map(|&at| (at, self.result_words(at))).collect();
        let mut all = returns.iter().flat_map(|(_, words)| words);
        let has_words = all.any(|word| word.provenance != self.unknown());
        for (at, words) in returns {
            if is_public {
                self.forget_result_if_unchecked(at, &words);
            }
            if has_words {
                let builder = &Builder::before(at);
                self.write_thread(builder, offset_of!(Thread, returner), self.function);
                for word in words.iter().filter(|word| word.slot < RETURN_SLOTS) {
                    let place = offset_of!(Thread, returns) + word.slot * 8;
                    self.write_thread(builder, place, word.provenance);
                }
            }
        }
    }

    fn result_words(&mut self, at: Value) -> Vec<Word> {
        let builder = &Builder::before(at);
        let slots = slots(self.module, at.operands().map(Value::ty));
        let word = |(slot, index, leaf): (usize, usize, Leaf)| {
            let provenance = self.provenance_at(builder, at.operand(0), leaf.offset);
            Word { slot, index, leaf, provenance }
        };
        slots.into_iter().map(word).collect()
    }

    pub fn publish_needs(&mut self) {
        let function = self.function;
        let is_unique = function.linkage() == Linkage::LLVMExternalLinkage;
        let is_final = function.is_local() || (is_unique && names::is_rust_symbol(function));
        if is_final && !function.value_type().is_variadic() {
            let (slots, name) = (self.receipts.slots_read, self.receipts.arguments.is_some());
            self.shared.needs.insert(function, Needs { slots, name, site: self.call_site.is_read });
        }
    }

    pub fn needs_of(&self, call: Value) -> Needs {
        let known = self.shared.needs.get(&call.callee());
        *known.filter(|_| call.signature() == call.callee().value_type()).unwrap_or(&Needs::ALL)
    }

    pub fn argument_words(&mut self, call: Value) -> Vec<Word> {
        let (builder, is_panic) = (&Builder::before(call), names::starts_panic(call));
        let (mut words, wanted) = (Vec::new(), self.needs_of(call).slots);
        for (slot, index, leaf) in slots(self.module, call.arguments().map(Value::ty)) {
            let (at, argument) = (Position::Parameter(index), call.operand(index));
            let is_lent = call.has(at, LENT) && !call.has(at, "byval");
            if (wanted != u32::MAX && wanted.unbounded_shr(slot as u32) & 1 == 0)
                || (is_lent && is_surely_checked(call))
            {
                continue;
            }
            // A panic's message and location are constants, and not worth code in every function.
            let provenance = if call.has(at, "byval") {
                builder.to_word(argument)
            } else if is_lent || (is_panic && argument.is_constant()) {
                self.unknown()
            } else {
                self.provenance_at(builder, argument, leaf.offset)
            };
            words.push(Word { slot, index, leaf, provenance });
        }
        words
    }

    pub fn lower_call(&mut self, call: Value) {
        self.note_comparison(call);
        if call.has(Position::Function, HARMLESS) || call.is_empty_assembly() {
            return;
        }
        self.check_binding(call);
        let words = self.argument_words(call);
        if !call.callee().is_assembly() {
            let builder = &Builder::before(call);
            let needs = self.needs_of(call);
            if needs.site {
                self.note_site(builder, call);
            }
            let is_unknown = |word: &Word| word.provenance == self.unknown();
            if needs.name && !(names::starts_panic(call) && words.iter().all(is_unknown)) {
                self.write_arguments(builder, call, &words);
            }
        }
        // This function's name may be left from an earlier return, and the callee may be silent.
        if call.is_must_tail_call() {
            let nobody = self.module.word(0);
            self.write_thread(&Builder::before(call), offset_of!(Thread, returner), nobody);
        }
        // The runtime finds the callee's address among the arguments.
        self.forget_if_unchecked(call, &words);
        self.spill_registers_if_blocking(&Builder::before(call), call.callee());
    }

    fn write_arguments(&mut self, builder: &Builder, call: Value, words: &[Word]) {
        let signature = call.signature();
        // A function that returns a pointer must know whether it goes to checked code.
        let has_words = |ty: Type| !self.module.words(ty).is_empty();
        if !signature.is_variadic() && !call.arguments().chain([call]).map(Value::ty).any(has_words)
        {
            return;
        }
        self.write_thread(builder, offset_of!(Thread, callee), call.callee());
        for word in words.iter().filter(|word| word.slot < ARGUMENT_SLOTS) {
            let place = offset_of!(Thread, arguments) + word.slot * 8;
            self.write_thread(builder, place, word.provenance);
        }
        if !signature.is_variadic() {
            return;
        }
        let mut slot = 0;
        let number = |slot: usize| self.module.int(32).constant(slot.min(ARGUMENT_SLOTS) as u64);
        let mut first = None;
        for (index, argument) in call.arguments().enumerate() {
            let is_unnamed = index >= signature.parameter_count();
            first = first.or(is_unnamed.then_some(slot));
            for leaf in self.module.leaves(argument.ty()).iter().filter(|leaf| !leaf.in_vector) {
                if is_unnamed && slot < ARGUMENT_SLOTS {
                    let is_word =
                        leaf.ty.is_word() && !call.has(Position::Parameter(index), "byval");
                    let value =
                        if is_word { builder.leaf(argument, leaf) } else { self.module.word(0) };
                    self.write_thread(builder, offset_of!(Thread, values) + slot * 8, value);
                }
                slot += 1;
            }
        }
        self.write_thread(
            builder,
            offset_of!(Thread, first_variadic),
            number(first.unwrap_or(slot)),
        );
        self.write_thread(builder, offset_of!(Thread, end_variadic), number(slot));
    }

    fn spill_registers_if_blocking(&self, builder: &Builder, callee: Value) {
        let name = callee.name().trim_start_matches(bsan_abi::intercept::PREFIX);
        if callee.is_function() && BLOCKING.contains(&name) && !self.slots.has_dynamic() {
            let module = self.module;
            builder.intrinsic("llvm.eh.unwind.init", module.void(), &[]);
            let clobber = module.clobber(crate::arch::CALLEE_SAVED);
            builder.call_with_type(module.void().function(&[]), clobber, &[]);
        }
    }
}
