//! How a function takes its arguments and gives its result, as far as both compilers agree on it.
//!
//! A function that the other language may call has its [`Shape`] right after its [`crate::SIGNATURE`],
//! in instructions that do nothing. The first has the language for its tag, and a digest of the rest.

use crate::arch::{idle_instruction, payload_of};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    Rust = 0xa5,
    /// Or C++.
    C = 0xa6,
}

/// What travels in one register, or in one piece of memory.
#[repr(transparent)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Piece(u8);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Absent,
    /// Or a pointer.
    Integer,
    /// Or a vector.
    Float,
    Memory,
}

impl Piece {
    const SIZE: u8 = 0b1_1111;
    const PART: u8 = 0b10_0000;

    /// The size counts words for memory, and otherwise bytes. A large one is left unknown.
    pub fn new(class: Class, size: Option<u64>) -> Self {
        Self((class as u8) << 6 | size.filter(|&size| size <= Self::SIZE.into()).unwrap_or(0) as u8)
    }

    /// What one register holds of a struct.
    pub fn part(class: Class, size: u64) -> Self {
        Self(Self::new(class, Some(size)).0 | Self::PART)
    }

    pub fn class(self) -> Class {
        [Class::Absent, Class::Integer, Class::Float, Class::Memory][usize::from(self.0 >> 6)]
    }

    pub fn size(self) -> Option<u8> {
        Some(self.0 & Self::SIZE).filter(|&size| size != 0)
    }

    pub fn is_part(self) -> bool {
        self.0 & Self::PART != 0
    }

    /// clang leaves out the padding at the end of a part, and rustc does not.
    fn fits(self, other: Self, own: Language) -> bool {
        let (rust, c) = if own == Language::Rust { (self, other) } else { (other, self) };
        let may_be_padded = rust.is_part() || c.is_part();
        let sizes = rust.size().zip(c.size());
        rust.class() == c.class()
            && sizes.is_none_or(|(rust, c)| rust == c || may_be_padded && rust > c)
    }
}

#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Shape {
    /// A result in memory also has its address as the first argument.
    pub result: [Piece; 2],
    /// How many pieces the arguments have. Only the first are listed.
    pub count: u8,
    pub flags: u8,
    pub arguments: [Piece; 12],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Difference {
    Count,
    /// The index of a piece.
    Argument(usize),
    Result,
}

impl Shape {
    /// More arguments may follow, of which nothing is known.
    pub const OPEN: u8 = 1;
    /// Nothing is known of the result, or the function never returns.
    pub const ANY_RESULT: u8 = 2;

    pub const INSTRUCTIONS: usize = 1 + size_of::<Self>() / 4;

    pub fn has(&self, flag: u8) -> bool {
        self.flags & flag != 0
    }

    pub fn push(&mut self, piece: Piece) {
        if let Some(place) = self.arguments.get_mut(usize::from(self.count)) {
            *place = piece;
        }
        self.count = self.count.saturating_add(1);
    }

    pub fn words(self) -> [u32; 4] {
        // SAFETY: both are plain bytes.
        unsafe { core::mem::transmute(self) }
    }

    /// The first instruction. Equal shapes need no closer look.
    pub fn heading(self, language: Language) -> u64 {
        let mix = |hash: u32, word: u32| (hash.rotate_left(13) ^ word).wrapping_mul(0x9e37_79b1);
        idle_instruction(language as u8, self.words().into_iter().fold(1, mix))
    }

    pub fn encode(self, language: Language) -> [u64; Self::INSTRUCTIONS] {
        let [a, b, c, d] = self.words().map(|word| idle_instruction(0, word));
        [self.heading(language), a, b, c, d]
    }

    /// Returns the shape, and the language that may call it.
    pub fn decode(instructions: [u64; Self::INSTRUCTIONS]) -> (Self, Language) {
        let is_rust = instructions[0] as u32 == idle_instruction(Language::Rust as u8, 0) as u32;
        let [_, words @ ..] = instructions.map(payload_of);
        // SAFETY: any bytes are a shape.
        let shape = unsafe { core::mem::transmute::<[u32; 4], Self>(words) };
        (shape, if is_rust { Language::C } else { Language::Rust })
    }

    /// What is wrong with calling a definition in this way.
    pub fn difference_from(&self, definition: &Self, caller: Language) -> Option<Difference> {
        let lacks = |short: &Self, long: &Self| short.count < long.count && !short.has(Self::OPEN);
        if !self.takes_result_of(definition, caller) {
            return Some(Difference::Result);
        }
        if lacks(self, definition) || lacks(definition, self) {
            return Some(Difference::Count);
        }
        let pairs = self.arguments.iter().zip(definition.arguments);
        let mut common = pairs.take(self.count.min(definition.count).into());
        common.position(|(passed, taken)| !passed.fits(taken, caller)).map(Difference::Argument)
    }

    fn takes_result_of(&self, definition: &Self, caller: Language) -> bool {
        let (taken, given) = (self.result[0].class(), definition.result[0].class());
        match (taken, given) {
            _ if self.has(Self::ANY_RESULT) || definition.has(Self::ANY_RESULT) => true,
            // A caller may ignore a register, and either side may spell out the result's address.
            (Class::Absent, _) => true,
            (Class::Memory, Class::Absent | Class::Integer) => self.count == definition.count,
            (Class::Integer, Class::Memory) => self.count == definition.count,
            _ => self
                .result
                .iter()
                .zip(definition.result)
                .all(|(taken, given)| taken.fits(given, caller)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shape(result: &[Piece], arguments: &[Piece], flags: u8) -> Shape {
        let mut shape = Shape { flags, ..Shape::default() };
        shape.result[..result.len()].copy_from_slice(result);
        arguments.iter().for_each(|&piece| shape.push(piece));
        shape
    }

    #[test]
    fn only_what_the_convention_does_not_allow_differs() {
        let [int, long] = [4, 8].map(|size| Piece::new(Class::Integer, Some(size)));
        let [short_part, part] = [2, 8].map(|size| Piece::part(Class::Integer, size));
        let double = Piece::new(Class::Float, Some(8));
        let definition = shape(&[int], &[int, double], 0);
        for (call, difference) in [
            (shape(&[], &[part, double], 0), None),
            (shape(&[int], &[int], Shape::OPEN), None),
            (shape(&[int], &[short_part, double], 0), Some(Difference::Argument(0))),
            (shape(&[int], &[int], 0), Some(Difference::Count)),
            (shape(&[int], &[int, double, int], 0), Some(Difference::Count)),
            (shape(&[int], &[long, double], 0), Some(Difference::Argument(0))),
            (shape(&[int], &[int, long], 0), Some(Difference::Argument(1))),
            (shape(&[long], &[int, double], 0), Some(Difference::Result)),
            (shape(&[part, part], &[int, double], 0), Some(Difference::Result)),
        ] {
            assert_eq!(call.difference_from(&definition, Language::Rust), difference, "{call:?}");
            assert_eq!(Shape::decode(call.encode(Language::C)), (call, Language::Rust));
        }
    }
}
