//! The shadow of the function's own frame, which lies at one distance from all of it.

use bsan_abi::memory::MAX_SHADOW_REACH;

use super::{Lowering, fast};
use crate::ir::{Builder, Value};

impl Lowering<'_> {
    /// The address of the shadow of the word that holds an address.
    pub fn shadow(&mut self, builder: &Builder, address: Value) -> Value {
        self.shadow_in_frame(builder, address).unwrap_or_else(|| {
            fast(builder, "shadow", self.module.pointer(), &[builder.to_word(address)])
        })
    }

    /// The same, if the address is at a known place in a slot. It then takes no masking.
    pub fn shadow_in_frame(&mut self, builder: &Builder, address: Value) -> Option<Value> {
        let module = self.module;
        let (slot, offset) = module.base_and_offset(address);
        let size = slot.is_alloca().then(|| module.fixed_size(slot))??;
        // The rest of the reach is for what the back end adds to the frame.
        let is_near = self.slots.frame_size().is_some_and(|all| all < MAX_SHADOW_REACH as u64 / 2);
        if !is_near || !(0..size as i64).contains(&offset) {
            return None;
        }
        let origin = self.constant_of_call(builder, &self.frame_origin, |builder| {
            let stack = builder.intrinsic("llvm.stacksave.p0", module.pointer(), &[]);
            fast(builder, "frame_origin", module.pointer(), &[builder.to_word(stack)])
        });
        let start = builder.element(module.int(16), origin, builder.to_word(slot));
        Some(builder.offset(start, (offset as u64 & !7) * 2))
    }
}
