//! What a value's type says of it.

use bsan_abi::checks::unwritten::{FILL, ones};
use bsan_abi::checks::{Rule, Sort};

use crate::ir::{Builder, Module, Position, Type, Value};
use crate::markers::Marker;

pub const SURROGATES: std::ops::Range<u64> = 0xd800..0xe000;
const SORTS: [Sort; 5] = [Sort::Number, Sort::Bool, Sort::Char, Sort::Pointer, Sort::StrayTag];

/// Why a value is in doubt.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Grounds {
    /// It was read from memory. If LLVM finds what was stored there, the doubt may be gone.
    Loaded,
    /// It was transmuted, or given to an unchecked constructor.
    Converted,
    /// The other side of a call may be C.
    Received,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Expected {
    /// The valid values, which may wrap around.
    pub first: u64,
    pub last: u64,
    pub alignment: u64,
    pub size: u8,
    pub sort: Sort,
}

fn largest(size: u8) -> u64 {
    u64::MAX >> (64 - 8 * u32::from(size.min(8)))
}

impl Expected {
    /// Any value of the type, if it is one that can be checked.
    pub fn any(module: Module, ty: Type) -> Option<Self> {
        let size = ty
            .is_scalar_or_lanes()
            .then(|| module.stored_size(ty))
            .filter(|size| (1..=64).contains(size))?;
        let sort = if ty.is_pointer() { Sort::Pointer } else { Sort::Number };
        let is_whole = module.bits(ty) == size * 8 || ty == module.int(1);
        let size = size as u8;
        is_whole.then_some(Self { first: 0, last: largest(size), alignment: 1, size, sort })
    }

    pub fn within(self, first: u64, last: u64) -> Self {
        let (first, last) = (first & largest(self.size), last & largest(self.size));
        let sort = match (self.size, first, last) {
            (9.., ..) => return self,
            (1, 0, 1) => Sort::Bool,
            (4, 0, last) if last == u64::from(char::MAX) => Sort::Char,
            _ => self.sort,
        };
        Self { first, last, sort, ..self }
    }

    fn narrowed(self, range: Option<[u64; 2]>, is_not_null: bool, alignment: Option<u64>) -> Self {
        let aligned = Self { alignment: alignment.unwrap_or(1), ..self };
        match range {
            Some([first, end]) => self.within(first, end.wrapping_sub(1)),
            None if is_not_null => aligned.within(1, u64::MAX),
            None => aligned,
        }
    }

    /// Without `noundef`, a load may give anything, and only using it would be wrong.
    pub fn of_load(module: Module, load: Value) -> Option<Self> {
        let is_typed = load.has_metadata("noundef") && !load.is_atomic() && !load.is_volatile();
        let any = Self::any(module, load.ty()).filter(|_| is_typed)?;
        if load.ty().is_pointer() {
            let alignment = load.metadata_numbers("align").and_then(|it| it.first().copied());
            return Some(any.narrowed(None, load.has_metadata("nonnull"), alignment));
        }
        let range = load.metadata_numbers("range").and_then(|bounds| bounds.try_into().ok());
        Some(any.narrowed(range.filter(|_| load.ty().is_integer()), false, None))
    }

    /// For a parameter or the result, of a function or a call.
    pub fn of_attributes(module: Module, subject: Value, at: Position, ty: Type) -> Option<Self> {
        let any =
            Self::any(module, ty).filter(|any| any.size <= 8 && subject.has(at, "noundef"))?;
        let is_not_null = subject.has(at, "nonnull") || subject.has(at, "dereferenceable");
        let range = if ty == module.int(1) { Some([0, 2]) } else { subject.attribute_range(at) };
        Some(any.narrowed(range, is_not_null, subject.attribute_number(at, "align")))
    }

    pub fn has_invalid_values(self) -> bool {
        !self.rule(false).allows_all()
    }

    /// `may_be_unwritten` says whether inline code is to look for the fill.
    pub fn rule(self, may_be_unwritten: bool) -> Rule {
        let mut rule = Rule { clear_bits: self.alignment - 1, ..Rule::any(self.size, self.sort) };
        if self.last.wrapping_add(1) & largest(self.size) != self.first {
            rule = rule.within(self.first, self.last);
        }
        match self.sort {
            Sort::Char => {
                (rule.gap_start, rule.gap) = (SURROGATES.start, SURROGATES.count() as u64)
            }
            Sort::StrayTag => (rule.gap_start, rule.gap, rule.low, rule.span) = (0, 1, 0, 0),
            _ => {}
        }
        let all = ones(self.size.min(8).into());
        // If the fill is invalid, it gets a second look anyway. The rest of an address may be anything.
        if may_be_unwritten && rule.allows(all * u64::from(FILL)) {
            rule.watched = if self.sort == Sort::Pointer { all & !ones(6) } else { all };
        }
        rule
    }

    /// States the claim as a [`Marker::Typed`], if the value fits a word.
    pub fn emit(self, builder: &Builder, value: Value, grounds: Grounds) -> Option<Value> {
        let kind = self.kind(grounds);
        let [a, b, c, d] =
            [self.first, self.last, self.alignment, kind].map(|it| builder.module.word(it));
        (self.size <= 8).then(|| Marker::Typed.emit(builder, &[value, a, b, c, d]))
    }

    pub fn change_sort(module: Module, marker: Value, sort: Sort) {
        let (expected, grounds) = Self::of_marker(marker);
        marker.set_operand(4, module.word(Self { sort, ..expected }.kind(grounds)));
    }

    fn kind(self, grounds: Grounds) -> u64 {
        u64::from(self.size) | (self.sort as u64) << 8 | (grounds as u64) << 16
    }

    pub fn of_marker(marker: Value) -> (Self, Grounds) {
        let [first, last, alignment, kind] =
            [1, 2, 3, 4].map(|index| marker.operand(index).unsigned().expect("it is constant"));
        let sort = SORTS[(kind >> 8) as u8 as usize];
        let grounds = [Grounds::Loaded, Grounds::Converted, Grounds::Received][kind as usize >> 16];
        (Self { first, last, alignment, size: kind as u8, sort }, grounds)
    }
}
