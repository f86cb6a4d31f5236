//! Global and thread-local variables, which become allocations when they are first used.

use std::collections::BTreeMap;
use std::ops::Range;

use bsan_abi::Provenance;
use bsan_abi::entry::global;

use crate::local::Local;
use crate::lock::{self, Lock};
use crate::node::Id;
use crate::published;
use crate::tree::{self, Tree};
use bsan_report::violation::{Place, Storage};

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
    // Another size or kind means another variable, in a library that was loaded where an old one had been.
    let fits = |word: &Provenance| {
        let root = Id::of(*word);
        let is_as_writable = has(global::READ_ONLY) || root.storage() != Storage::Constant;
        has(global::DECLARATION) || (root.bytes().len() == size && is_as_writable)
    };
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
    let word = match globals.get(&address).copied().filter(fits) {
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
    };
    drop(globals);
    if let Some((tree, _)) = Tree::of(word).filter(|_| has(global::EXPORTED)) {
        published::add_allocation(&tree);
    }
    word
}

/// Another thread may already have loaded a library in their place, and taken them for its own. So
/// they are only taken off the list, unless there is none.
pub fn end_all_in(local: &mut Local, bytes: Range<usize>, place: Place) {
    let gone: Vec<_> = GLOBALS.lock().extract_if(bytes, |_, _| true).collect();
    for (_, word) in gone.into_iter().filter(|_| lock::is_single_threaded()) {
        if let Some((tree, _)) = Tree::of(word) {
            crate::end_allocation(&tree, local, place);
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
