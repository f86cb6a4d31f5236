//! Places that a call leaves uninitialised.
//!
//! bsan does not see every write, so it keeps no record of which bytes are initialised. It fills the
//! place with a pattern instead, which any write, checked or not, takes away.

use std::ptr::{with_exposed_provenance, with_exposed_provenance_mut};

use bsan_abi::Provenance;

use super::attempt::Attempt;
use super::enter::{Outcome, run};
use crate::cache::replay;
use crate::model::snapshot;
use crate::store::{Id, State, Tree};
use bsan_report::violation::Problem;

/// Arbitrary, and with no byte repeated. A shorter read could match a real value by chance.
const PATTERN: [u8; 8] = [0xd3, 0x5c, 0x81, 0xf6, 0x2b, 0x9e, 0x47, 0xba];

fn pattern_at(address: usize) -> u8 {
    PATTERN[address % PATTERN.len()]
}

#[unsafe(no_mangle)]
extern "C" fn __bsan_declare_vacant(address: usize, size: usize, place: Provenance) {
    run(|_, _| {
        let is_writable = |(tree, _): &(Tree, Id)| {
            tree.locate(address, size).is_ok() && !tree.has(State::READ_ONLY)
        };
        if let Some((tree, _)) = Tree::of(place).filter(is_writable) {
            tree.state().insert(State::POISONED);
            for byte in address..address + size {
                // SAFETY: the byte is in a live allocation, and the program may not rely on its value.
                unsafe { with_exposed_provenance_mut::<u8>(byte).write(pattern_at(byte)) };
            }
        }
        Ok(())
    });
}

/// Follows a read that was allowed, and whose bytes must be initialised.
#[cold]
pub(super) fn check_read(tree: &Tree, via: Id, attempt: Attempt) -> Outcome {
    let Attempt { address, size, .. } = attempt;
    // SAFETY: the program is about to read the byte itself.
    let is_poisoned =
        |byte| unsafe { with_exposed_provenance::<u8>(byte).read() } == pattern_at(byte);
    if size < PATTERN.len() || !(address..address + size).all(is_poisoned) {
        return Ok(());
    }
    replay::flush(tree);
    let last = snapshot::last_write(tree, address - tree.start());
    let call = last.map(|last| last.written.event().place).unwrap_or_default();
    attempt.fail_in(tree, Some(via), Box::new(Problem::Uninitialised { call }))
}
