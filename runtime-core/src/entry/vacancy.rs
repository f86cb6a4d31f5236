//! Places that a call leaves uninitialised.
//!
//! bsan does not see every write, so it keeps no record of which bytes are initialised. It fills the
//! place with a pattern instead, which any write, checked or not, takes away.

use std::ptr::{with_exposed_provenance, with_exposed_provenance_mut};

use bsan_abi::Provenance;

use super::{Attempt, Outcome, run};
use crate::node::Id;
use crate::tree::{Tree, state};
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
            tree.locate(address, size).is_ok() && !tree.state().has(state::READ_ONLY)
        };
        if let Some((tree, _)) = Tree::of(place).filter(is_writable) {
            tree.state().insert(state::VACATED);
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
    let is_vacant =
        |byte| unsafe { with_exposed_provenance::<u8>(byte).read() } == pattern_at(byte);
    if size < PATTERN.len() || !(address..address + size).all(is_vacant) {
        return Ok(());
    }
    let call = tree.last_write_at(address - tree.start());
    attempt.fail_in(tree, Some(via), Box::new(Problem::Uninitialised { call }))
}
