//! A retag whose node is made only if something comes to need it. It lives in its function's frame.

use crate::{CellLayout, Provenance, RetagInfo, Site};

/// Room for its [`DeferredWrite`]s follows it.
#[repr(C)]
pub struct Deferred {
    /// The parent's word while it sleeps, and then its own.
    pub word: Provenance,
    /// The [`crate::NodeHeader::root`] of that word, or [`Self::AWAKE`].
    pub root: u32,
    /// A bit for each write that has happened, and [`Self::RELEASED`].
    pub noted: u32,
    pub address: usize,
    pub size: usize,
    /// Null unless the parent was deferred too.
    pub parent: *mut Deferred,
    pub site: *const Site,
    pub info: RetagInfo,
    pub cells: *const CellLayout,
}

impl Deferred {
    pub const AWAKE: u32 = u32::MAX;
    /// Its protector ended while it slept.
    pub const RELEASED: u32 = 1 << 31;
    pub const MAX_WRITES: usize = 12;
}

/// A write that was checked as the parent's.
#[repr(C)]
pub struct DeferredWrite {
    pub address: usize,
    pub size: usize,
    pub site: *const Site,
}
