//! The shortcuts. None changes a verdict, and [`verify`] holds them against the model.
//!
//! | Shortcut | Says |
//! |---|---|
//! | [`ranges`], [`more_writes`] | An access through this node would pass and change nothing. Checked code reads these |
//! | [`log`] | An access through this node would pass, so its effect can wait |
//! | [`shared`], [`memo`] | A thread may repeat what it did to a shared object, without the lock |
//! | [`lock_free`] | A call protects such an object, without the lock |
//!
//! Whoever changes a tree tells [`invalidate`], which alone decides what that spoils.

pub mod lock_free;
pub mod log;
pub mod memo;
pub mod more_writes;
pub mod ranges;
pub mod replay;
pub mod shared;
pub mod verify;

use std::ops::Range;

use crate::store::{Id, State, Tree};

pub enum Change<'a> {
    /// A node is about to be born, so every write has one more to disable.
    Birth,
    /// A read may have frozen a writer of these bytes.
    Froze(&'a Range<usize>),
    Wrote(Id, &'a Range<usize>),
    /// A wildcard has one more meaning.
    Exposure,
    /// Nodes may have lost permissions behind the log's back, but none at or above this one.
    Bypassed(Id),
    /// Any access may now have an effect, as after the birth of a unique protector.
    Everything,
}

#[inline(always)]
pub fn invalidate(tree: &Tree, change: Change) {
    match change {
        Change::Birth | Change::Froze(_) if !tree.has(State::WRITE_CACHED) => return,
        Change::Birth => ranges::clear_writes(tree),
        Change::Froze(bytes) => ranges::exclude_from_writes(tree, bytes),
        Change::Wrote(writer, bytes) => ranges::exclude_from_others(tree, writer, bytes),
        Change::Exposure => {}
        Change::Bypassed(spared) => return log::retreat(tree, spared),
        Change::Everything => ranges::clear(tree),
    }
    shared::end_quiescence(tree);
}
