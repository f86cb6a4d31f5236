//! The fourth stage: gives pointers their provenance words, and turns markers into runtime calls.
//!
//! A word is computed only when something needs it. It travels beside its pointer in SSA form,
//! through the thread's slots across calls, and through shadow memory when the pointer is stored.

mod bytes;
mod call_site;
mod callees;
mod calls;
mod checks;
mod deferred;
mod events;
mod frame;
mod globals;
mod intercept;
mod isolated;
mod memory;
mod provenance;
mod sharing;
mod sites;
mod slots;
mod unchecked;

use std::cell::OnceCell;

use bsan_abi::{THREAD_SYMBOL, Thread};
use hashbrown::{HashMap, HashSet};

use crate::ir::{Block, Builder, Module, Opcode, Position, Type, Value};
use crate::markers::{Marker, RUNTIME_MEMORY};
use crate::{expand, mark, names};

pub fn run(module: Module) {
    if module.has_named_metadata(mark::DONE) {
        return;
    }
    module.add_named_metadata(mark::DONE);
    let functions = module.functions();
    if functions.iter().all(|function| function.is_declaration()) && module.globals().is_empty() {
        return;
    }
    intercept::redirect(module);
    let mut shared = Shared::new(module);
    // Lowering takes the address of every function, so this is decided first.
    let checked = callees_first(functions).into_iter().filter(|&it| mark::is_checked(it));
    let checked: Vec<_> = checked.map(|function| (function, calls::is_public(function))).collect();
    for (function, is_public) in checked {
        Lowering::new(&mut shared, function).run(is_public);
    }
    shared.add_constructor();
}

/// The functions with bodies, each after those that it calls unless they call it back.
fn callees_first(functions: Vec<Value>) -> Vec<Value> {
    let (mut order, mut seen) = (Vec::new(), HashSet::new());
    let mut pending: Vec<_> = functions.into_iter().rev().map(|it| (it, false)).collect();
    while let Some((function, is_ready)) = pending.pop() {
        if is_ready {
            order.push(function);
        } else if function.is_function() && !function.is_declaration() && seen.insert(function) {
            pending.push((function, true));
            let calls = function.blocks().flat_map(Block::instructions).filter(|at| at.is_call());
            pending.extend(calls.map(|call| (call.callee(), false)));
        }
    }
    order
}

/// What the functions of a module have in common.
struct Shared {
    module: Module,
    is_rust: bool,
    thread: Value,
    sites: sites::Sites,
    /// For each global variable, the one that caches its provenance.
    caches: HashMap<Value, Value>,
    /// The program's own global variables.
    globals: Vec<Value>,
    /// Of the functions that have been lowered, and that no other definition can replace.
    needs: HashMap<Value, calls::Needs>,
    constants: checks::Constants,
}

impl Shared {
    fn new(module: Module) -> Self {
        let globals = module.globals();
        let thread =
            module.add_global(THREAD_SYMBOL, module.int(8).array(size_of::<Thread>() as u64));
        thread.aligned(8).make_initial_exec();
        let is_rust = names::is_rust(module);
        let (sites, caches, needs, constants) = Default::default();
        Self { module, is_rust, thread, sites, caches, globals, needs, constants }
    }
}

/// One function that is being lowered.
struct Lowering<'a> {
    shared: &'a mut Shared,
    module: Module,
    function: Value,
    /// The instructions that it had at first.
    instructions: Vec<Value>,
    /// The provenance of the word at an offset in a value.
    known: HashMap<(Value, u64), Value>,
    /// Phis of provenance whose inputs are still to be found: the original, the offset, the new.
    open_phis: Vec<(Value, u64, Value)>,
    /// A placeholder that the function's own code follows.
    start: Value,
    /// One that follows those of its values which depend on nothing.
    first: Value,
    receipts: calls::Receipts,
    call_site: call_site::CallSite,
    slots: slots::Slots,
    scopes: HashMap<Value, u64>,
    /// For each value with the provenance of a deferred retag, its place in the frame.
    records: HashMap<Value, Value>,
    /// Those places, each with the block that fills it in.
    births: Vec<(Value, Block)>,
    /// The pointers that writes are checked through. Any other that is written to is a slot's.
    written: HashSet<Value>,
    /// The pointers that anything is checked through.
    checked: HashSet<Value>,
    checks: checks::Checks,
    /// Each store of a byte that may be part of a pointer, with the address that it is from.
    copied_bytes: HashMap<Value, Value>,
    uses_frame: bool,
    /// See [`Self::constant_of_call`].
    thread: OnceCell<Value>,
    frame: OnceCell<Value>,
    frame_origin: OnceCell<Value>,
}

impl<'a> Lowering<'a> {
    fn new(shared: &'a mut Shared, function: Value) -> Self {
        let module = shared.module;
        remove_trivial_phis(function);
        let instructions = function.instructions();
        let stores = instructions.iter().filter(|_| shared.is_rust);
        let copied_bytes =
            stores.filter_map(|&at| Some((at, bytes::copied_byte(at)?.operand(0)))).collect();
        let slots = slots::Slots::new(module, &instructions, &copied_bytes, shared.is_rust);
        let start = Builder::before(function.body_start()).freeze(module.word(0));
        let first = Builder::before(start).freeze(module.word(0));
        let enters = instructions.iter().filter(|&&at| Marker::of(at) == Some(Marker::Enter));
        let writes = instructions.iter().filter(|&&at| Marker::of(at) == Some(Marker::Write));
        let checks =
            instructions.iter().filter(|&&at| Marker::of(at).is_some_and(Marker::is_check));
        Self {
            checked: checks.map(|check| check.operand(0).base()).collect(),
            checks: Default::default(),
            scopes: enters.copied().zip(1..).collect(),
            written: writes.map(|write| write.operand(0).base()).collect(),
            copied_bytes,
            shared,
            module,
            function,
            instructions,
            known: HashMap::new(),
            open_phis: Vec::new(),
            start,
            receipts: Default::default(),
            call_site: Default::default(),
            slots,
            records: HashMap::new(),
            births: Vec::new(),
            uses_frame: false,
            first,
            thread: OnceCell::new(),
            frame: OnceCell::new(),
            frame_origin: OnceCell::new(),
        }
    }

    fn run(mut self, is_public: bool) {
        self.receive_copied_arguments();
        let mut returns = Vec::new();
        for at in self.instructions.clone() {
            if let Some(marker) = Marker::of(at) {
                self.lower_marker(marker, at);
            } else if at.access().is_some() {
                self.lower_access(at);
            } else if at.intrinsic().is_some() {
                self.lower_intrinsic(at);
            } else if at.is_call() {
                self.lower_call(at);
            } else if at.is(Opcode::LLVMRet) {
                returns.push(at);
            }
        }
        self.lower_returns(&returns, is_public);
        self.close_phis();
        self.lower_values();
        self.close_phis();
        self.lower_slots();
        self.restore_site();
        self.publish_needs();
        self.remove_markers();
        self.start.erase();
        self.first.erase();
        sharing::share(self.module, &self.births);
        if is_public {
            unchecked::sign(self.function, &checks::heading_of(self.function, self.shared.is_rust));
        }
        // A backtrace would lose the frame.
        self.function.add_text(Position::Function, "disable-tail-calls", "true");
        // The runtime tells frames apart by address. The rest has had its turn with the inliner.
        if self.uses_frame || !self.function.has(Position::Function, "alwaysinline") {
            self.function.remove(Position::Function, &["alwaysinline"]);
            self.function.add(Position::Function, "noinline");
        }
    }

    fn remove_markers(&self) {
        let all = self.function.blocks().flat_map(|block| block.instructions());
        let markers: Vec<_> = all.filter_map(|at| Some((at, Marker::of(at)?))).collect();
        for (at, marker) in markers {
            match marker {
                Marker::Retag | Marker::Defer | Marker::Assign | Marker::Slot => {
                    at.replace_with(at.operand(0))
                }
                Marker::Enter => at.replace_with(self.unknown()),
                _ => {}
            }
            at.erase();
        }
    }

    fn unknown(&self) -> Value {
        self.module.word(bsan_abi::Provenance::UNKNOWN.0)
    }

    /// The address of a field of the thread's block.
    fn thread_field(&self, builder: &Builder, offset: usize) -> Value {
        let block = *self.thread.get_or_init(|| {
            let (name, pointer) = ("llvm.threadlocal.address.p0", self.module.pointer());
            Builder::before(self.first).intrinsic(name, pointer, &[self.shared.thread])
        });
        builder.offset(block, offset as u64)
    }

    /// A value that is made once, at the start. It is kept in a variable, which SROA removes unless the
    /// function is so long that the register allocator would labour over it.
    fn constant_of_call(
        &self,
        builder: &Builder,
        variable: &OnceCell<Value>,
        make: impl FnOnce(&Builder) -> Value,
    ) -> Value {
        let variable = *variable.get_or_init(|| {
            let entry = &Builder::before(self.first);
            let value = make(entry);
            let variable = Builder::before(self.function.entry().start()).alloca(value.ty());
            entry.store(value, variable);
            variable
        });
        builder.load(variable.allocated_type(), variable)
    }

    fn frame(&mut self, builder: &Builder) -> Value {
        self.uses_frame = true;
        let name = "llvm.addressofreturnaddress.p0";
        let find =
            |entry: &Builder| entry.to_word(entry.intrinsic(name, self.module.pointer(), &[]));
        self.constant_of_call(builder, &self.frame, find)
    }
}

/// Code that follows an `invoke` must come before any use of its result, which a phi would not.
fn remove_trivial_phis(function: Value) {
    for block in function.reverse_postorder() {
        while let Some(phi) = block.instructions().next().filter(|at| at.is_phi()) {
            let [(value, _)] = phi.incoming().take(2).collect::<Vec<_>>()[..] else { break };
            phi.replace_with(value);
            phi.erase();
        }
    }
}

/// Calls a function of the runtime that leaves the program's memory and the call slots alone.
fn runtime(builder: &Builder, name: &str, result: Type, arguments: &[Value]) -> Value {
    builder.call_named(name, result, arguments, |function| {
        crate::entries::verify(function);
        for attribute in ["nounwind", "nonlazybind", "nomerge"] {
            function.add(Position::Function, attribute);
        }
        function.add_number(Position::Function, "memory", RUNTIME_MEMORY);
    })
}

/// Calls a function of `fast_paths.ll`.
fn fast(builder: &Builder, name: &str, result: Type, arguments: &[Value]) -> Value {
    const READS_RUNTIME_MEMORY: u64 = RUNTIME_MEMORY & 0x5555;
    builder.call_named(&format!("{}{name}", expand::PREFIX), result, arguments, |function| {
        function.add(Position::Function, "nounwind");
        let (memory, attribute) = match name {
            // It always gives the same answer, so LLVM may merge, sink or drop it.
            "global" | "shadow" | "frame_origin" => (0, "willreturn"),
            "load" | "load_at" | "root" | "is_checked" => (READS_RUNTIME_MEMORY, "willreturn"),
            // These may write to the frame.
            "guard" | "guard_allocator" | "guard_range" | "wake" | "wake_if_wildcard" => return,
            // This reads what the program has just stored.
            "strip" | "copy_byte" => return,
            _ => (RUNTIME_MEMORY, "nomerge"),
        };
        function.add_number(Position::Function, "memory", memory);
        function.add(Position::Function, attribute);
    })
}
