//! Tells the runtime of each pointer that goes to unchecked code, before that code has it.

use bsan_abi::SIGNATURE;

use super::callees::is_surely_checked;
use super::calls::Word;
use super::{Lowering, fast};
use crate::ir::{Builder, Opcode, Position, Value};
use crate::names;

/// Lets any caller find that a function is checked. More instructions that do nothing may follow.
pub fn sign(function: Value, more: &[u64]) {
    let module = function.module();
    let words: Vec<Value> = [SIGNATURE].iter().chain(more).map(|&word| module.word(word)).collect();
    function.set_first_bytes(if more.is_empty() {
        words[0]
    } else {
        module.array(module.int(64), &words)
    });
    function.aligned(function.alignment().max(16));
}

impl Lowering<'_> {
    /// It is done again after the call, for what callbacks have stored meanwhile.
    pub fn forget_if_unchecked(&mut self, call: Value, words: &[Word]) {
        let is_passed = |word: &&Word| {
            let argument = call.operand(word.index);
            (word.leaf.ty.is_pointer() || word.provenance != self.unknown())
                && !argument.is_zero()
                && !argument.is_function()
        };
        let passed: Vec<&Word> = words.iter().filter(is_passed).collect();
        if passed.is_empty() || is_surely_checked(call) {
            return;
        }
        let (module, before) = (self.module, &Builder::before(call));
        let is_checked = if call.callee().is_assembly() || call.intrinsic().is_some() {
            module.int(1).zero()
        } else {
            fast(before, "is_checked", module.int(1), &[before.to_word(call.callee())])
        };
        let returns = !call.is_must_tail_call()
            && !call.call_has(Position::Function, "noreturn")
            && !call.is(Opcode::LLVMCallBr);
        let after = returns.then(|| Builder::after(call));
        for word in passed {
            let address = before.to_word(before.leaf(call.operand(word.index), &word.leaf));
            if let Some(ty) = call.attribute_type(Position::Parameter(word.index), "byval") {
                let arguments = [is_checked, address, module.word(module.size_of(ty))];
                fast(before, "forget_copied_unless", module.void(), &arguments);
                continue;
            }
            for builder in [before].into_iter().chain(&after) {
                fast(
                    builder,
                    "forget_unless",
                    module.void(),
                    &[is_checked, address, word.provenance],
                );
            }
        }
    }

    /// Rust's library has no callback that returns a pointer, and is most of the code.
    pub fn forget_result_if_unchecked(&mut self, at: Value, words: &[Word]) {
        if self.shared.is_rust && self.function.first_line().is_some_and(names::is_in_library) {
            return;
        }
        let (module, builder) = (self.module, &Builder::before(at));
        let unknown = self.unknown();
        for word in words.iter().filter(|word| word.provenance != unknown) {
            let address = builder.to_word(builder.leaf(at.operand(0), &word.leaf));
            let arguments = [self.is_caller_checked(), address, word.provenance];
            fast(builder, "forget_result_unless", module.void(), &arguments);
        }
        let returned = self.function.attribute_type(Position::Parameter(0), "sret");
        if let Some((place, ty)) = self.function.parameters().next().zip(returned) {
            let size = module.word(module.size_of(ty));
            let arguments = [self.is_caller_checked(), builder.to_word(place), size];
            fast(builder, "forget_copied_unless", module.void(), &arguments);
        }
    }
}
