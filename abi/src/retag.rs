//! What the pass tells the core about a retag.

use core::sync::atomic::AtomicUsize;

/// Flags in the low byte. Above them, for a protected retag, the scope that it ends with.
#[repr(transparent)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RetagInfo(pub u64);

impl RetagInfo {
    // These four are rustc's own.
    pub const PROTECTED: u64 = 1;
    pub const MUTABLE: u64 = 2;
    pub const BOX: u64 = 4;
    pub const FREEZE: u64 = 8;
    /// A moved argument or return place, which the callee owns for the length of the call.
    pub const IN_PLACE: u64 = 16;

    pub const SCOPE_SHIFT: u32 = 8;

    pub const fn has(self, flag: u64) -> bool {
        self.0 & flag != 0
    }

    /// Numbers the inlined calls of one frame, so that inner ones are greater.
    pub const fn scope(self) -> u32 {
        (self.0 >> Self::SCOPE_SHIFT) as u32
    }
}

/// Which bytes of a pointee lie in an `UnsafeCell`. `count` pairs of offset and length follow, as
/// `u64`, in ascending order. A retag with neither a layout nor `FREEZE` covers only cell bytes.
#[repr(C)]
pub struct CellLayout {
    /// Zero at first. The core's copy of the layout, which outlives `dlclose`.
    pub copy: AtomicUsize,
    pub count: u64,
    /// For a slice, the size of an element, after which the ranges repeat. Otherwise zero.
    pub period: u64,
}
