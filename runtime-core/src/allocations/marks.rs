//! The marks of an allocation's bytes that were never written.

use crate::store::{State, Tree};

/// Unchecked code may now write the allocation unseen. A mark that was left would follow a copy to
/// where nothing excuses it.
pub fn give_up(tree: &Tree) {
    if !tree.has(State::DEAD) {
        bsan_abi::entry::__bsan_written(tree.start(), tree.size());
    }
}
