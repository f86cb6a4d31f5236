//! What unsafe code can promise the compiler.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Promise {
    Assumption,
    Addition,
    Subtraction,
    Multiplication,
    Shift,
    /// A float fits the integer type that it is converted to.
    Conversion,
    /// Two pointers are a whole number of elements apart.
    WholeDistance,
    /// The first of two pointers is not below the second.
    ForwardDistance,
}

impl Promise {
    pub const ALL: [Self; 8] = [
        Self::Assumption,
        Self::Addition,
        Self::Subtraction,
        Self::Multiplication,
        Self::Shift,
        Self::Conversion,
        Self::WholeDistance,
        Self::ForwardDistance,
    ];
}
