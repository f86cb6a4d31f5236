//! What a type allows its values to be.

use crate::Provenance;

#[repr(u8)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Sort {
    /// An integer, a float or an enum's tag.
    Number,
    Bool,
    Char,
    Pointer,
    /// A tag that belongs to none of its enum's variants, whatever its value.
    StrayTag,
}

/// The pass makes one constant for each. Inline code reads the fields of eight bytes.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Rule {
    /// A valid value, extended with zeros, is at most `span` above `low`, wrapping around.
    pub low: u64,
    pub span: u64,
    /// It does not lie in the `gap` values from `gap_start` on.
    pub gap_start: u64,
    pub gap: u64,
    /// It has none of these bits.
    pub clear_bits: u64,
    /// One in each byte that is compared with [`super::unwritten::FILL`].
    pub watched: u64,
    /// In bytes, up to 64. One of more than 8 has no invalid values.
    pub size: u8,
    pub sort: Sort,
    /// Whether the other side of a call made it.
    pub is_received: bool,
    /// Whether the origin is a [`Origin::Local`].
    pub is_of_local: bool,
}

/// Tells whose memory a value was read from.
pub enum Origin {
    Pointer(Provenance),
    /// A stack slot that is no allocation, with the address of its site, or zero.
    Local(usize),
}

impl Rule {
    pub const fn any(size: u8, sort: Sort) -> Self {
        Self {
            low: 0,
            span: u64::MAX,
            gap_start: 0,
            gap: 0,
            clear_bits: 0,
            watched: 0,
            size,
            sort,
            is_received: false,
            is_of_local: false,
        }
    }

    /// Allows the values from `first` to `last`, which wrap around at the end of the size.
    pub const fn within(self, first: u64, last: u64) -> Self {
        if first <= last {
            Self { low: first, span: last - first, ..self }
        } else {
            Self { gap_start: last + 1, gap: first - last - 1, ..self }
        }
    }

    pub const fn allows(&self, value: u64) -> bool {
        value.wrapping_sub(self.low) <= self.span
            && value.wrapping_sub(self.gap_start) >= self.gap
            && value & self.clear_bits == 0
    }

    pub const fn allows_all(&self) -> bool {
        self.span == u64::MAX && self.gap == 0 && self.clear_bits == 0
    }

    pub const fn origin(&self, word: u64) -> Origin {
        if self.is_of_local {
            Origin::Local(word as usize)
        } else {
            Origin::Pointer(Provenance(word))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_range_may_wrap_around() {
        let allowed = |first, last| {
            let rule = Rule::any(1, Sort::Number).within(first, last);
            [0, 1, 2, 254, 255].map(|value| rule.allows(value))
        };
        assert_eq!(allowed(0, 1), [true, true, false, false, false]);
        assert_eq!(allowed(1, 255), [false, true, true, true, true]);
        assert_eq!(allowed(255, 1), [true, true, false, false, true]);
    }
}
