//! Checks that Rust's values are initialised and valid.

use bsan_abi::checks::unwritten::FILL;
use bsan_abi::checks::{Rule, Sort};

use super::super::Lowering;
use super::{check, marks};
use crate::claims::{Expected, Grounds, sources};
use crate::ir::{Builder, Opcode, Position, Value};
use crate::markers::{COMPARES, CONSTANT_NOTE, Marker};

/// How many instructions may lie between the check of a read and its load.
const LOOK_AHEAD: usize = 4;

/// With these, LLVM would take the check of a load to be always true.
fn forget_claims(load: Value) {
    ["range", "nonnull", "align"].iter().for_each(|name| load.remove_metadata(name));
}

impl Lowering<'_> {
    fn rule(&mut self, rule: Rule) -> Value {
        let module = self.module;
        *self.shared.constants.rules.entry(rule).or_insert_with(|| {
            let Rule { low, span, gap_start, gap, clear_bits, watched, .. } = rule;
            let words = [low, span, gap_start, gap, clear_bits, watched].map(|it| module.word(it));
            let bytes =
                [rule.size, rule.sort as u8, rule.is_received.into(), rule.is_of_local.into()];
            let fields = [&words[..], &bytes.map(|it| module.int(8).constant(it.into()))].concat();
            module.add_private("bsan.rule", module.record(&fields)).read_only().anonymous()
        })
    }

    /// None if the load needs no check.
    fn expected_of(&self, load: Value) -> Option<Expected> {
        let address = load.operand(0);
        let is_constant = address.base().is_global_variable() && address.base().is_read_only();
        let is_in_doubt = self.shared.is_rust
            && address.ty().is_pointer()
            && !is_constant
            && !self.slots.is_plain(address)
            && !load.has_metadata(CONSTANT_NOTE);
        is_in_doubt.then(|| Expected::of_load(self.module, load))?
    }

    /// Checks a read together with the value that is about to be loaded. Returns whether it could.
    pub fn lower_typed_read(
        &mut self,
        builder: &Builder,
        read: Value,
        word: Value,
        site: Value,
    ) -> bool {
        let is_idle = |at: &Value| {
            Marker::of(*at) == Some(Marker::Aligned) || (!at.is_call() && at.access().is_none())
        };
        let next = std::iter::successors(read.next(), |at| at.next())
            .take(LOOK_AHEAD)
            .find(|at| !is_idle(at));
        let load = next.filter(|at| at.is(Opcode::LLVMLoad) && at.operand(0) == read.operand(0));
        // A misaligned pointer is the first thing to report.
        let is_aligned = read.next().is_none_or(|at| Marker::of(at) != Some(Marker::Aligned));
        let Some((load, expected)) = load.and_then(|it| Some((it, self.expected_of(it)?))) else {
            return false;
        };
        let size = u64::from(expected.size);
        if !is_aligned || !matches!(size, 1 | 2 | 4 | 8) || read.operand(1).unsigned() != Some(size)
        {
            return false;
        }
        let arguments =
            [builder.to_word(read.operand(0)), self.rule(expected.rule(true)), word, site];
        check(builder, &format!("read_{size}"), self.module.void(), &arguments);
        self.checks.joined.insert(load)
    }

    pub fn note_load(&mut self, load: Value) {
        if !self.checks.joined.contains(&load) {
            self.checks.waiting.push(load);
        }
    }

    pub fn note_comparison(&mut self, call: Value) {
        self.checks.waiting.extend(call.has(Position::Function, COMPARES).then_some(call));
    }

    pub fn lower_values(&mut self) {
        let mut checked = Vec::new();
        for at in std::mem::take(&mut self.checks.waiting) {
            if at.is_call() && at.has(Position::Function, COMPARES) {
                self.check_comparison(at);
            } else if !at.is(Opcode::LLVMLoad) {
                self.lower_typed(at);
            } else if let Some(expected) = self.expected_of(at) {
                self.check_load(at, expected);
                checked.push(at);
            }
        }
        checked.into_iter().for_each(forget_claims);
    }

    /// Whose memory an address is in, and whether that is a [`bsan_abi::checks::Origin::Local`]. Asking
    /// must not make an allocation of a slot.
    fn origin(&mut self, builder: &Builder, address: Value) -> (Value, bool) {
        let base = address.base();
        let is_allocation = match base.is_alloca() {
            true => self.slots.is_allocation(base),
            false => self.checked.contains(&base) || Marker::of(base).is_some(),
        };
        if is_allocation {
            (self.provenance(builder, address), false)
        } else if base.is_alloca() {
            (builder.to_word(self.slot_site(base)), true)
        } else {
            (self.module.word(0), true)
        }
    }

    fn check_load(&mut self, load: Value, expected: Expected) {
        let (module, builder, address) = (self.module, &Builder::after(load), load.operand(0));
        let value = if expected.size <= 8 {
            builder.bits_as_word(load)
        } else {
            let (byte, count) = (module.int(8), u32::from(expected.size));
            let bytes = builder.cast(Opcode::LLVMBitCast, load, byte.vector(count));
            let fill = module.vector(&vec![byte.constant(FILL.into()); count as usize]);
            let found =
                builder.cast(Opcode::LLVMBitCast, builder.equal(bytes, fill), module.int(count));
            builder.select(
                builder.equal(found, found.ty().zero()),
                module.word(0),
                module.word(FILL.into()),
            )
        };
        let (origin, is_of_local) = self.origin(builder, address);
        let rule = self.rule(Rule { is_of_local, ..expected.rule(true) });
        check(
            builder,
            "loaded",
            module.void(),
            &[builder.to_word(address), value, rule, origin, self.site(load)],
        );
    }

    /// Slices of integers are compared with no load of Rust's.
    fn check_comparison(&mut self, call: Value) {
        let builder = &Builder::before(call);
        let mut arguments = vec![call.operand(2), self.site(call)];
        for address in call.arguments().take(2) {
            let (origin, is_of_local) = self.origin(builder, address);
            let rule = self.rule(Rule { is_of_local, ..Rule::any(1, Sort::Number) });
            arguments.extend([builder.to_word(address), rule, origin]);
        }
        marks::call_on_memory(builder, "__bsan_compared", &arguments);
    }

    fn lower_typed(&mut self, at: Value) {
        let (module, builder, value) = (self.module, &Builder::before(at), at.operand(0));
        let (expected, grounds) = Expected::of_marker(at);
        let rule = Rule { is_received: grounds == Grounds::Received, ..expected.rule(false) };
        let (void, zero) = (module.void(), module.word(0));
        if value.is_undefined() {
            let (rule, site) = (self.rule(Rule { is_of_local: true, ..rule }), self.site(at));
            let all = module.word((1 << expected.size) - 1);
            check(builder, "typed", void, &[zero, zero, rule, zero, site, all]);
            return;
        }
        let has_own_check = value.is(Opcode::LLVMLoad) && self.expected_of(value) == Some(expected);
        let sources = marks::untyped(sources(module, value));
        if let Some(marks) = self.marks_of(builder, &sources) {
            let source = sources[0];
            let (origin, is_of_local) =
                self.origin(&Builder::after(source.load), source.load.operand(0));
            let (start, back) = (builder.to_word(source.load.operand(0)), i64::from(source.shift));
            let address = builder.binary(Opcode::LLVMSub, start, module.word(back as u64));
            let rule = self.rule(Rule { is_of_local, ..rule });
            check(
                builder,
                "typed",
                void,
                &[address, builder.bits_as_word(value), rule, origin, self.site(at), marks],
            );
        } else if !rule.allows_all() && !has_own_check {
            if value.is(Opcode::LLVMLoad) {
                forget_claims(value);
            }
            check(
                builder,
                "valid",
                void,
                &[builder.bits_as_word(value), self.rule(rule), self.site(at)],
            );
        }
    }
}
