//! Finds the slots whose padding is read as a number, by a transmute or through a union. LLVM would take
//! such a slot apart, and make up the bytes.

use hashbrown::{HashMap, HashSet};

use super::super::retag_calls::{IN_REGISTER, is_call_of};
use super::Claims;
use crate::ir::{Builder, Module, Opcode, Value};
use crate::markers::{Marker, NUMBERS_NOTE};

/// How many times a value may have been moved before it is read.
const MAX_MOVES: u32 = 4;

/// A slot that plain stores write to. If a reference does too, marking it only costs time.
#[derive(Clone, Copy)]
struct Stored {
    slot: Value,
    /// A bit for each byte that one of them covers.
    bytes: u128,
}

/// Returns the slots that it has marked.
pub fn mark(claims: &Claims) -> HashSet<Value> {
    let module = claims.body.module;
    let (mut known, mut marked) = (HashMap::new(), HashSet::new());
    for (address, size) in claims.body.instructions.iter().filter_map(|&at| numbers(module, at)) {
        let (slot, offset) = module.base_and_offset(address);
        let Some(read) = bits(offset, size).filter(|_| slot.is_alloca()) else { continue };
        let found = *known.entry(slot).or_insert_with(|| stored(module, slot, MAX_MOVES));
        // A load of bytes that are never stored to is mostly for a variant that is never made.
        let is_partial = |it: &Stored| it.bytes & read != 0 && !it.bytes & read != 0;
        if let Some(Stored { slot, .. }) =
            found.filter(is_partial).filter(|it| marked.insert(it.slot))
        {
            let size = module.word(module.fixed_size(slot).unwrap_or(0));
            let starts: Vec<_> =
                slot.users().filter(|it| it.calls_intrinsic("lifetime.start")).collect();
            let first =
                starts.is_empty().then(|| Builder::before(claims.body.function.body_start()));
            for builder in starts.into_iter().map(Builder::after).chain(first) {
                Marker::Unwritten.emit(&builder, &[slot, size]);
            }
        }
    }
    marked
}

/// The address and size of what an instruction takes for numbers.
fn numbers(module: Module, at: Value) -> Option<(Value, u64)> {
    if at.is(Opcode::LLVMLoad) && at.has_metadata("noundef") {
        return Some((at.operand(0), module.stored_size(at.ty())));
    }
    // rustc transmutes a pair by storing its halves straight into the new variable.
    if at.is_alloca() && at.has_metadata(NUMBERS_NOTE) {
        return Some((at, module.fixed_size(at)?));
    }
    let to = at.is_copy().then(|| at.operand(0))?;
    (to.is_alloca() && to.has_metadata(NUMBERS_NOTE))
        .then(|| Some((at.operand(1), at.operand(2).unsigned()?)))?
}

fn bits(offset: i64, size: u64) -> Option<u128> {
    let start = u64::try_from(offset).ok()?;
    let range = start..start.checked_add(size).filter(|&end| end <= u128::BITS.into())?;
    Some(range.map(|byte| 1 << byte).sum())
}

/// The slot itself, or the one that it is only a copy of.
fn stored(module: Module, slot: Value, moves: u32) -> Option<Stored> {
    let (mut bytes, mut sources, mut places) = (0, Vec::new(), vec![slot]);
    while let Some(place) = places.pop() {
        for user in place.users() {
            match user.opcode()? {
                Opcode::LLVMGetElementPtr => places.push(module.constant_step(user).map(|_| user)?),
                Opcode::LLVMStore if user.operand(0) != place => {
                    let size = module.stored_size(user.operand(0).ty());
                    bytes |= bits(module.base_and_offset(place).1, size)?;
                }
                Opcode::LLVMLoad => {}
                _ if user.is_copy() && user.operand(0) != place => {}
                _ if user.is_copy() && place == slot => sources.push(user.operand(1)),
                _ if user.calls_intrinsic("lifetime") || Marker::of(user).is_some() => {}
                _ if is_call_of(user, IN_REGISTER) => {}
                _ => return None,
            }
        }
    }
    match sources[..] {
        [] => Some(Stored { slot, bytes }),
        [source] if bytes == 0 && source.is_alloca() => {
            stored(module, source, moves.checked_sub(1)?)
        }
        _ => None,
    }
}
