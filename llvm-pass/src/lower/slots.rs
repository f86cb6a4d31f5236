//! Makes allocations of the stack slots whose provenance is needed, and clears their shadow.

use hashbrown::{HashMap, HashSet};

use super::{Lowering, runtime};
use crate::ir::{Block, Builder, Module, Opcode, Predicate, Value};
use crate::markers::{Marker, PADDED_NOTE};

/// A larger `alloca` may only be a way to move to another stack, whose bytes are in use.
const MAX_MARKED_ARRAY: u64 = 4096;

pub struct Slots {
    all: Vec<Value>,
    /// Those that never hold a pointer or an unwritten byte, or never give it back, and so need no shadow.
    plain: HashSet<Value>,
    /// Those that may be marked as unwritten where they begin, or by a marker.
    unwritten: HashSet<Value>,
    /// Those with padding that a walk over their bytes may come to, even if they are no allocations.
    walked: HashSet<Value>,
    /// For each that is an allocation, a variable with the word of its current lifetime.
    words: HashMap<Value, Value>,
    /// The phis and selects that LLVM has moved above the start of one of their slots.
    premature: HashSet<Value>,
    /// None if some are made at run time.
    frame_size: Option<u64>,
}

impl Slots {
    pub fn new(
        module: Module,
        instructions: &[Value],
        copied_bytes: &HashMap<Value, Value>,
        is_rust: bool,
    ) -> Self {
        let all: Vec<Value> = instructions.iter().copied().filter(|at| at.is_alloca()).collect();
        let marked = instructions.iter().filter(|&&at| Marker::of(at) == Some(Marker::Unwritten));
        let born = all.iter().copied().filter(|slot| !is_rust || slot.has_metadata(PADDED_NOTE));
        let walked: HashSet<Value> =
            instructions.iter().filter_map(|&at| walked_slot(module, at)).collect();
        Self {
            unwritten: marked.map(|marker| marker.operand(0).base()).chain(born).collect(),
            plain: all
                .iter()
                .copied()
                .filter(|slot| !walked.contains(slot))
                .filter(|&slot| {
                    !may_pass(module, slot, Way::In, copied_bytes)
                        || !may_pass(module, slot, Way::Out, copied_bytes)
                })
                .collect(),
            frame_size: all.iter().map(|&slot| module.fixed_size(slot)).sum(),
            words: HashMap::new(),
            premature: premature_merges(instructions),
            walked,
            all,
        }
    }

    pub fn is_plain(&self, address: Value) -> bool {
        self.plain.contains(&address.base())
    }

    pub fn starts_unwritten(&self, address: Value) -> bool {
        self.unwritten.contains(&address.base())
    }

    pub fn is_allocation(&self, slot: Value) -> bool {
        self.words.contains_key(&slot)
    }

    /// Such a merge would take the word of the slot's previous life.
    pub fn is_premature(&self, merge: Value) -> bool {
        self.premature.contains(&merge)
    }

    pub fn has_dynamic(&self) -> bool {
        self.frame_size.is_none()
    }

    pub fn frame_size(&self) -> Option<u64> {
        self.frame_size
    }
}

/// The slot with padding from which an instruction loads a byte at a varying offset.
fn walked_slot(module: Module, at: Value) -> Option<Value> {
    let is_byte = at.is(Opcode::LLVMLoad) && at.ty() == module.int(8) && at.has_metadata("noundef");
    let address = is_byte.then(|| at.operand(0))?;
    let slot = address.base();
    let is_padded = slot.is_alloca() && slot.has_metadata(PADDED_NOTE);
    (is_padded && module.base_and_offset(address).0 != slot).then_some(slot)
}

/// A program can have the address of a slot before its start only from an earlier turn of a loop.
fn premature_merges(instructions: &[Value]) -> HashSet<Value> {
    let (mut later_blocks, mut starts_later) = (HashSet::new(), HashSet::new());
    let mut found = HashSet::new();
    for &at in instructions.iter().rev() {
        later_blocks.insert(at.block());
        let is_early = |input: Value| starts_later.contains(&input.base());
        let is_premature = if at.is_phi() {
            at.incoming().any(|(input, from)| is_early(input) && !later_blocks.contains(&from))
        } else {
            at.is(Opcode::LLVMSelect) && at.operands().any(is_early)
        };
        found.extend(is_premature.then_some(at));
        starts_later.extend(at.calls_intrinsic("lifetime.start").then(|| at.operand(0)));
    }
    found
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Way {
    In,
    Out,
}

/// Whether a pointer or an unwritten byte may go into the memory at an address, or come out of it.
fn may_pass(
    module: Module,
    address: Value,
    way: Way,
    copied_bytes: &HashMap<Value, Value>,
) -> bool {
    let has_words =
        |value: Value| value.integer().is_none() && !module.words(value.ty()).is_empty();
    let is_copy = |store: Value| {
        copied_bytes.contains_key(&store) || !super::checks::carried(module, store).is_empty()
    };
    address.users().any(|user| match user.opcode() {
        Some(Opcode::LLVMGetElementPtr | Opcode::LLVMPtrToInt) => {
            may_pass(module, user, way, copied_bytes)
        }
        // Only a cast that exposes, which has a marker, lets such a number become a pointer again.
        Some(Opcode::LLVMICmp | Opcode::LLVMSub | Opcode::LLVMAnd) => false,
        Some(Opcode::LLVMLoad) => way == Way::Out,
        Some(Opcode::LLVMStore) => {
            user.operand(0) == address
                || (way == Way::In && (has_words(user.operand(0)) || is_copy(user)))
        }
        _ if user.is_copy() => user.operand(usize::from(way == Way::Out)) == address,
        _ if user.calls_intrinsic("lifetime") || user.calls_intrinsic("memset") => false,
        _ => !Marker::of(user).is_some_and(|marker| {
            marker.is_check()
                || marker.is_claim()
                || matches!(marker, Marker::Within | Marker::Offset | Marker::Assign)
        }),
    })
}

impl Lowering<'_> {
    pub fn slot_provenance(&mut self, builder: &Builder, slot: Value) -> Value {
        let word_type = self.module.int(64);
        let variable = *self.slots.words.entry(slot).or_insert_with(|| {
            let variable = Builder::before(self.function.entry().start()).alloca(word_type);
            Builder::before(self.start).store(word_type.zero(), variable);
            variable
        });
        builder.load(word_type, variable)
    }

    pub fn begin_slot(&mut self, builder: &Builder, slot: Value, size: Value) -> Value {
        let arguments = [builder.to_word(slot), size, self.slot_site(slot)];
        runtime(builder, "__bsan_slot_begin", self.module.int(64), &arguments)
    }

    pub fn lower_slots(&mut self) {
        let returns = self.instructions.iter().filter(|at| at.is(Opcode::LLVMRet));
        let exits: Vec<Value> = returns.filter_map(|at| at.exit_point()).collect();
        let returning = self.function.returning_blocks();
        let entry = self.function.entry().instructions();
        let early: HashSet<Value> = entry.take_while(|&at| at != self.start).collect();
        self.clear_frame_when_unwinding();
        for slot in std::mem::take(&mut self.slots.all) {
            let birth = if early.contains(&slot) { self.start } else { slot };
            match self.module.fixed_size(slot) {
                Some(size) => {
                    self.lower_fixed_slot(slot, self.module.word(size), birth, &exits, &returning)
                }
                None => self.lower_dynamic_slot(slot),
            }
        }
        if self.slots.has_dynamic() {
            let stack = Builder::before(self.start).intrinsic(
                "llvm.stacksave.p0",
                self.module.pointer(),
                &[],
            );
            // The runtime ends these slots at the call.
            self.call_site.is_read = true;
            for exit in exits {
                let no_protectors = self.module.int(32).constant(u32::MAX.into());
                self.abandon_stack(&Builder::before(exit), no_protectors, stack);
            }
        }
    }

    /// One call stands for the clearing of each slot on every path that unwinds.
    fn clear_frame_when_unwinding(&mut self) {
        if self.slots.all.iter().all(|&slot| self.slots.is_plain(slot)) {
            return;
        }
        let resumes = self.instructions.iter().copied().filter(|at| at.is(Opcode::LLVMResume));
        for resume in resumes.collect::<Vec<_>>() {
            let builder = &Builder::before(resume);
            let bottom = builder.intrinsic("llvm.stacksave.p0", self.module.pointer(), &[]);
            let bottom = builder.to_word(bottom);
            let size = builder.binary(Opcode::LLVMSub, self.frame(builder), bottom);
            runtime(builder, "__bsan_clear", self.module.void(), &[bottom, size]);
        }
    }

    fn lower_fixed_slot(
        &mut self,
        slot: Value,
        size: Value,
        birth: Value,
        exits: &[Value],
        returning: &HashSet<Block>,
    ) {
        let marks =
            |name| slot.users().filter(|user| user.calls_intrinsic(name)).collect::<Vec<_>>();
        let (mut starts, mut ends) = (marks("lifetime.start"), marks("lifetime.end"));
        if starts.is_empty() {
            starts.push(birth);
        }
        if ends.is_empty() {
            ends.extend(exits);
        }
        // Slots that shared a word would share its shadow.
        if !self.slots.is_plain(slot) {
            slot.aligned(slot.alignment().max(8));
        }
        let variable = self.slots.words.get(&slot).copied();
        let is_marked = self.slots.walked.contains(&slot)
            || variable.is_some() && (!self.shared.is_rust || slot.has_metadata(PADDED_NOTE));
        for start in starts {
            let builder = &Builder::after(start);
            if let Some(variable) = variable {
                builder.store(self.begin_slot(builder, slot, size), variable);
            }
            if is_marked {
                self.mark_unwritten(builder, slot, size);
            }
        }
        for end in ends {
            let builder = &Builder::before(end);
            if let Some(variable) = variable {
                let arguments = [builder.load(self.module.int(64), variable), self.site(end)];
                runtime(builder, "__bsan_slot_end", self.module.void(), &arguments);
            }
            // Unchecked code may later keep the same address here, and hand the place to checked code.
            if !self.slots.is_plain(slot) && returning.contains(&end.block()) {
                let words = self.module.word(size.unsigned().unwrap_or(0).next_multiple_of(8));
                self.clear(builder, slot, words, slot.alignment());
            }
        }
    }

    /// It ends when the stack is given back.
    fn lower_dynamic_slot(&mut self, slot: Value) {
        if let Some(&variable) = self.slots.words.get(&slot) {
            let builder = &Builder::after(slot);
            let element = self.module.word(self.module.size_of(slot.allocated_type()));
            let size = builder.binary(Opcode::LLVMMul, builder.to_word(slot.operand(0)), element);
            builder.store(self.begin_slot(builder, slot, size), variable);
            let limit = self.module.word(MAX_MARKED_ARRAY);
            let is_array = builder.compare(Predicate::LLVMIntULE, size, limit);
            self.mark_unwritten(builder, slot, builder.select(is_array, size, self.module.word(0)));
        }
    }
}
