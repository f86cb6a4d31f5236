//! Global and thread-local variables, which become allocations when they are first used.

use std::collections::BTreeMap;
use std::ops::Range;

use bsan_abi::Provenance;
use bsan_abi::entry::global;

use super::{lifetime, published};
use crate::store::{Id, Nursery, Tree};
use crate::sys::lock::{self, Lock};
use bsan_report::violation::{Place, Storage};

/// By address, so that every module that names a variable gets the same allocation.
pub static GLOBALS: Lock<BTreeMap<usize, Provenance>> = Lock::new(BTreeMap::new());

/// A thread's own variables, by their addresses.
pub type ThreadLocals = Vec<(usize, Provenance)>;

pub fn find_or_begin(
    nursery: &mut Nursery,
    thread_locals: &mut ThreadLocals,
    address: usize,
    size: usize,
    flags: u64,
    place: Place,
) -> Provenance {
    let has = |flag| flags & flag != 0;
    let begin = |nursery: &mut Nursery, storage| {
        lifetime::begin(nursery, address..address + size, storage, 0, place).tag()
    };
    // An empty variable shares its address with its neighbour.
    if has(global::ANONYMOUS) || (size == 0 && !has(global::DECLARATION)) {
        return begin(
            nursery,
            if has(global::READ_ONLY) { Storage::Constant } else { Storage::Global },
        );
    }
    // Another size or kind means another variable, in a library that was loaded where an old one had been.
    let fits = |tag: &Provenance| {
        let root = Id::of(*tag);
        let is_as_writable = has(global::READ_ONLY) || root.storage() != Storage::Constant;
        has(global::DECLARATION) || (root.bytes().len() == size && is_as_writable)
    };
    if has(global::THREAD_LOCAL) {
        let known =
            thread_locals.iter().filter(|(at, _)| *at == address).map(|(_, tag)| *tag).find(fits);
        return known.unwrap_or_else(|| {
            if has(global::DECLARATION) {
                return Provenance::UNKNOWN;
            }
            let tag = begin(nursery, Storage::ThreadLocal);
            thread_locals.push((address, tag));
            tag
        });
    }
    let mut globals = GLOBALS.lock();
    let tag = match globals.get(&address).copied().filter(fits) {
        // A declaration may stand for a whole region that happens to start with this variable.
        Some(tag) if has(global::DECLARATION) && size > Id::of(tag).bytes().len() => {
            Provenance::UNKNOWN
        }
        Some(tag) => tag,
        None if has(global::DECLARATION) => Provenance::UNKNOWN,
        None => {
            let tag = begin(
                nursery,
                if has(global::READ_ONLY) { Storage::Constant } else { Storage::Global },
            );
            globals.insert(address, tag);
            tag
        }
    };
    drop(globals);
    if let Some((tree, _)) = Tree::of(tag).filter(|_| has(global::EXPORTED)) {
        published::add_allocation(&tree);
    }
    tag
}

/// Another thread may already have loaded a library in their place, and taken them for its own. So
/// they are only taken off the list, unless there is none.
pub fn end_all_in(nursery: &mut Nursery, bytes: Range<usize>, place: Place) {
    let gone: Vec<_> = GLOBALS.lock().extract_if(bytes, |_, _| true).collect();
    for (_, tag) in gone.into_iter().filter(|_| lock::is_single_threaded()) {
        lifetime::end_by_tag(nursery, tag, place);
    }
}

pub fn end_thread_locals(nursery: &mut Nursery, thread_locals: &mut ThreadLocals) {
    for (_, tag) in std::mem::take(thread_locals) {
        lifetime::end_by_tag(nursery, tag, Place::default());
    }
}
