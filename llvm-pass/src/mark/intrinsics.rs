//! Which bytes an intrinsic touches, other than `memcpy` and its kin.

use crate::ir::{Builder, Opcode, Position, Predicate, Value};

/// Intrinsics that touch fixed bytes behind their first argument: whether they write, and how many
/// they are sure to touch.
const FIXED: &[(&str, bool, u64)] = &[
    ("x86.sse3.ldu.dq", false, 16),
    ("x86.avx.ldu.dq", false, 32),
    ("x86.sse.ldmxcsr", false, 4),
    ("x86.sse.stmxcsr", true, 4),
    ("x86.directstore32", true, 4),
    ("x86.directstore64", true, 8),
    ("x86.movdir64b", true, 64),
    ("x86.ldtilecfg", false, 64),
    ("x86.sttilecfg", true, 64),
    // The last 48 bytes of the area are the program's to use.
    ("x86.fxrstor", false, 464),
    ("x86.fxsave", true, 464),
];

/// LLVM says that these may write, only so that they keep their place.
const LEAVE_MEMORY_ALONE: &[&str] = &[
    "lifetime.",
    "invariant.",
    "instrprof.",
    "fake.use",
    "prefetch",
    "va_",
    "stackrestore",
    "x86.sse2.clflush",
    "x86.clflushopt",
    "x86.clwb",
    "x86.cldemote",
    "x86.sse3.monitor",
    "x86.umonitor",
    "x86.xrstor",
];

pub struct IntrinsicAccess {
    pub writes: bool,
    /// One pointer, or a vector of them.
    address: Value,
    form: Form,
}

enum Form {
    Fixed(u64),
    /// The lanes that the mask chooses, each in its own place.
    Lanes {
        mask: Value,
        count: u32,
        size: u64,
        /// For the gathers and scatters of x86: a vector of indices, and their scale.
        indices: Option<(Value, Value)>,
    },
    /// As many lanes as the mask chooses, side by side.
    Packed {
        mask: Value,
        count: u32,
        size: u64,
    },
}

impl IntrinsicAccess {
    pub fn of(at: Value) -> Option<Self> {
        let name = at.intrinsic()?;
        if let Some(&(_, writes, size)) = FIXED.iter().find(|(known, ..)| name.starts_with(known)) {
            return Some(Self { writes, address: at.operand(0), form: Form::Fixed(size) });
        }
        let is = |prefixes: &[&str]| prefixes.iter().any(|prefix| name.starts_with(prefix));
        let operand = |index| at.operand(index);
        let (writes, address, indices, mask, data) = if is(&["masked.load", "masked.gather"])
            || is(&["masked.expandload", "x86.avx.maskload", "x86.avx2.maskload"])
        {
            (false, operand(0), None, operand(1), at)
        } else if is(&["masked.store", "masked.scatter", "masked.compressstore"]) {
            (true, operand(1), None, operand(2), operand(0))
        } else if is(&["x86.avx.maskstore", "x86.avx2.maskstore"]) {
            (true, operand(0), None, operand(1), operand(2))
        } else if is(&["x86.sse2.maskmov.dqu"]) {
            (true, operand(2), None, operand(1), operand(0))
        } else if is(&["x86.avx2.gather", "x86.avx512.gather", "x86.avx512.mask.gather"]) {
            (false, operand(1), Some((operand(2), operand(4))), operand(3), at)
        } else if is(&["x86.avx512.scatter", "x86.avx512.mask.scatter"]) {
            (true, operand(0), Some((operand(2), operand(4))), operand(1), operand(3))
        } else if narrowed_size(name).is_some() {
            (true, operand(0), None, operand(2), operand(1))
        } else {
            return None;
        };
        if !data.ty().is_vector() {
            return None;
        }
        let module = at.block().function().module();
        let size = narrowed_size(name).unwrap_or(module.stored_size(data.ty().element()));
        let count = indices.map_or(u32::MAX, |(indices, _)| indices.ty().lanes());
        let count = count.min(data.ty().lanes());
        let form = match is(&["masked.expandload", "masked.compressstore"]) {
            true => Form::Packed { mask, count, size },
            false => Form::Lanes { mask, count, size, indices },
        };
        Some(Self { writes, address, form })
    }

    /// Each address with its size, which is zero for a lane that is masked off.
    pub fn ranges(&self, builder: &Builder) -> Vec<(Value, Value)> {
        let module = builder.module;
        let size_of_lane = |mask, lane, size| {
            builder.select(is_on(builder, mask, lane), module.word(size), module.word(0))
        };
        match self.form {
            Form::Fixed(size) => vec![(self.address, module.word(size))],
            Form::Packed { mask, count, size } => {
                let sizes = (0..count).map(|lane| size_of_lane(mask, lane, size));
                let total = sizes.reduce(|sum, size| builder.binary(Opcode::LLVMAdd, sum, size));
                total.map(|total| (self.address, total)).into_iter().collect()
            }
            Form::Lanes { mask, count, size, indices } => {
                let address_of = |lane: u32| match indices {
                    Some((indices, scale)) => {
                        let index = builder.lane(indices, lane);
                        let index = builder.cast(Opcode::LLVMSExt, index, module.int(64));
                        let bytes = builder.binary(Opcode::LLVMMul, index, builder.to_word(scale));
                        builder.advance(self.address, bytes)
                    }
                    None if self.address.ty().is_vector() => builder.lane(self.address, lane),
                    None => builder.offset(self.address, u64::from(lane) * size),
                };
                let range =
                    |lane| (builder.freeze(address_of(lane)), size_of_lane(mask, lane, size));
                (0..count).map(range).collect()
            }
        }
    }
}

/// A mask is an integer with a bit for each lane, or a vector whose top bits count.
fn is_on(builder: &Builder, mask: Value, lane: u32) -> Value {
    let module = builder.module;
    if mask.ty().is_integer() {
        let shifted = builder.binary(Opcode::LLVMLShr, mask, mask.ty().constant(lane.into()));
        return builder.cast(Opcode::LLVMTrunc, shifted, module.int(1));
    }
    let mut bits = builder.lane(mask, lane);
    if !bits.ty().is_integer() {
        let width = module.stored_size(bits.ty()) as u32 * 8;
        bits = builder.cast(Opcode::LLVMBitCast, bits, module.int(width));
    }
    builder.compare(Predicate::LLVMIntSLT, bits, bits.ty().zero())
}

/// For a store that narrows each lane, such as `x86.avx512.mask.pmovs.qb.mem.512`, the new size.
fn narrowed_size(name: &str) -> Option<u64> {
    let (conversion, _) = name.strip_prefix("x86.avx512.mask.pmov")?.split_once(".mem.")?;
    match conversion.bytes().last()? {
        b'b' => Some(1),
        b'w' => Some(2),
        b'd' => Some(4),
        _ => None,
    }
}

/// Whether an intrinsic that has no [`IntrinsicAccess`] may write through its pointers.
pub fn may_write_unknown_bytes(call: Value) -> bool {
    /// In LLVM's encoding of `memory`.
    const WRITES_THROUGH_ARGUMENTS: u64 = 0b10;
    let effects = call.callee().attribute_number(Position::Function, "memory");
    let is_idle = |name: &str| LEAVE_MEMORY_ALONE.iter().any(|prefix| name.starts_with(prefix));
    effects.is_none_or(|effects| effects & WRITES_THROUGH_ARGUMENTS != 0)
        && !call.intrinsic().is_some_and(is_idle)
}
