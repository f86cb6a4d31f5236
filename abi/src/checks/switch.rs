//! The switches of the checks, which `BSAN_OPTIONS` and `bsan.toml` spell alike.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Switch {
    Misalignment,
    InvalidValues,
    BrokenPromises,
    MismatchedBindings,
    UninitialisedReads,
    Leaks,
    StrictCAlignment,
}

impl Switch {
    pub const ALL: [Self; 7] = [
        Self::Misalignment,
        Self::InvalidValues,
        Self::BrokenPromises,
        Self::MismatchedBindings,
        Self::UninitialisedReads,
        Self::Leaks,
        Self::StrictCAlignment,
    ];

    /// Users store these names, so they never change.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Misalignment => "detect_misalignment",
            Self::InvalidValues => "detect_invalid_values",
            Self::BrokenPromises => "detect_broken_promises",
            Self::MismatchedBindings => "detect_mismatched_bindings",
            Self::UninitialisedReads => "detect_uninitialised_reads",
            Self::Leaks => "detect_leaks",
            Self::StrictCAlignment => "strict_c_alignment",
        }
    }

    pub const fn is_on_by_default(self) -> bool {
        !matches!(self, Self::Leaks | Self::StrictCAlignment)
    }
}
