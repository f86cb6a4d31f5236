//! Global and thread-local variables, which become allocations when they are first used.

use std::collections::BTreeMap;

use bsan_abi::Provenance;
use bsan_abi::entry::global;

use crate::local::Local;
use crate::lock::Lock;
use crate::node::Id;
use crate::tree::{self, Tree};
use crate::violation::{Place, Storage};

/// By address, so that every module that names a variable gets the same allocation.
pub static GLOBALS: Lock<BTreeMap<usize, Provenance>> = Lock::new(BTreeMap::new());

pub fn find_or_begin(
    local: &mut Local,
    address: usize,
    size: usize,
    flags: u64,
    place: Place,
) -> Provenance {
    let has = |flag| flags & flag != 0;
    let begin = |local: &mut Local, storage| {
        tree::begin(local, address..address + size, storage, 0, place).word()
    };
    // An empty variable shares its address with its neighbour.
    if has(global::ANONYMOUS) || (size == 0 && !has(global::DECLARATION)) {
        return begin(
            local,
            if has(global::READ_ONLY) { Storage::Constant } else { Storage::Global },
        );
    }
    // Another size means another variable, in a library that was loaded where an old one had been.
    let fits = |word: &Provenance| has(global::DECLARATION) || Id::of(*word).bytes().len() == size;
    if has(global::THREAD_LOCAL) {
        let known = local
            .thread_locals
            .iter()
            .filter(|(at, _)| *at == address)
            .map(|(_, word)| *word)
            .find(fits);
        return known.unwrap_or_else(|| {
            if has(global::DECLARATION) {
                return Provenance::UNKNOWN;
            }
            let word = begin(local, Storage::ThreadLocal);
            local.thread_locals.push((address, word));
            word
        });
    }
    let mut globals = GLOBALS.lock();
    match globals.get(&address).copied().filter(fits) {
        // A declaration may stand for a whole region that happens to start with this variable.
        Some(word) if has(global::DECLARATION) && size > Id::of(word).bytes().len() => {
            Provenance::UNKNOWN
        }
        Some(word) => word,
        None if has(global::DECLARATION) => Provenance::UNKNOWN,
        None => {
            let word = begin(
                local,
                if has(global::READ_ONLY) { Storage::Constant } else { Storage::Global },
            );
            globals.insert(address, word);
            word
        }
    }
}

pub fn end_thread_locals(local: &mut Local) {
    for (_, word) in std::mem::take(&mut local.thread_locals) {
        if let Some((tree, _)) = Tree::of(word) {
            crate::end_allocation(&tree, local, Place::default());
        }
    }
}
