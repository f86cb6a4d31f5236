//! The loads that a value's bytes were copied from. SROA cuts values up and splices them, in whole bytes.

use crate::ir::{Module, Opcode, Value};

const MAX_DEPTH: u32 = 8;

#[derive(Clone, Copy)]
pub struct Source {
    pub load: Value,
    /// How many bytes higher they lie in the value than in the load.
    pub shift: i32,
    /// A bit for each of the value's bytes that is from there.
    pub bytes: u64,
}

/// The value has at most eight bytes. Those that were computed have no source.
pub fn sources(module: Module, value: Value) -> Vec<Source> {
    trace(module, value, MAX_DEPTH).sources
}

struct Traced {
    sources: Vec<Source>,
    /// The bytes that may not be zero.
    occupied: u64,
}

impl Traced {
    fn moved(mut self, shift: i32, kept: u64) -> Self {
        let by = |bytes: u64| kept & if shift < 0 { bytes >> -shift } else { bytes << shift };
        self.sources.retain_mut(|source| {
            (source.shift, source.bytes) = (source.shift + shift, by(source.bytes));
            source.bytes != 0
        });
        Self { occupied: by(self.occupied), ..self }
    }
}

fn bytes_where(number: u64, is_wanted: impl Fn(u8) -> bool) -> u64 {
    (0..8).filter(|byte| is_wanted((number >> (byte * 8)) as u8)).map(|byte| 1 << byte).sum()
}

fn trace(module: Module, value: Value, depth: u32) -> Traced {
    use Opcode::*;
    let size = if value.ty().is_sized() { module.stored_size(value.ty()) } else { 0 };
    let all = u64::MAX.unbounded_shr(64 - size.min(64) as u32);
    let computed = Traced { sources: Vec::new(), occupied: all };
    if let Some(number) = value.unsigned() {
        return Traced { occupied: bytes_where(number, |byte| byte != 0), ..computed };
    }
    let is_whole = (1..=16).contains(&size) && module.bits(value.ty()) == size * 8;
    if depth == 0 || !value.is_instruction() || !is_whole {
        return computed;
    }
    let operand = |index| trace(module, value.operand(index), depth - 1);
    let constant = || value.operand(1).unsigned();
    let in_bytes = || constant().filter(|bits| bits % 8 == 0 && bits / 8 < size).map(|it| it / 8);
    let traced = match value.opcode() {
        Some(LLVMLoad) if size <= 8 && value.ty().is_scalar_or_lanes() => {
            Some(Traced { sources: vec![Source { load: value, shift: 0, bytes: all }], ..computed })
        }
        _ if value.ty().is_vector() => None,
        Some(LLVMZExt | LLVMTrunc | LLVMBitCast | LLVMPtrToInt | LLVMIntToPtr) => {
            Some(operand(0).moved(0, all))
        }
        Some(LLVMShl) => in_bytes().map(|by| operand(0).moved(by as i32, all)),
        Some(LLVMLShr) => in_bytes().map(|by| operand(0).moved(-(by as i32), all)),
        Some(LLVMAnd) => constant().map(|mask| {
            let whole = operand(0).moved(0, bytes_where(mask, |byte| byte == u8::MAX));
            Traced { occupied: bytes_where(mask, |byte| byte != 0), ..whole }
        }),
        Some(LLVMOr) => {
            let (left, right) = (operand(0), operand(1));
            let (occupied, apart) =
                (left.occupied | right.occupied, left.occupied ^ right.occupied);
            let sources = [left, right].into_iter().flat_map(|it| it.moved(0, apart).sources);
            Some(Traced { sources: sources.collect(), occupied })
        }
        _ => None,
    };
    traced.unwrap_or(Traced { sources: Vec::new(), occupied: all })
}
