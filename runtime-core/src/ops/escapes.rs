//! Pointers that go where their provenance cannot follow: into integers, and to unchecked code.

use bsan_abi::Provenance;
use bsan_abi::entry::Extent;

use super::enter::{enter, run};
use crate::allocations::{blocks, published, stale, wildcard};
use crate::model::exposure;
use crate::store::{Flag, Id, State, Tree};

#[unsafe(no_mangle)]
extern "C" fn __bsan_expose(address: usize, pointer: Provenance) {
    #[inline(never)]
    fn expose(address: usize, pointer: Provenance) {
        run(|_, local| {
            wildcard::expose(&mut local.nursery, &mut local.wildcards, address, pointer);
            Ok(())
        });
    }
    if !wildcard::is_settled(pointer) {
        expose(address, pointer);
    }
}

#[unsafe(no_mangle)]
extern "C" fn __bsan_cast_back(pointer: Provenance) -> Provenance {
    let node = Id::of(pointer);
    let is_alone =
        || node.is(Flag::ROOT) && node.older.get() == Id::NONE && !node.has_state(State::DEAD);
    if !pointer.names_node() || is_alone() {
        return pointer;
    }
    enter(|_, _| {
        let has_rivals =
            Tree::of(pointer).is_some_and(|(tree, node)| exposure::has_rivals(&tree, node));
        Ok(if has_rivals { Provenance::WILDCARD } else { pointer })
    })
}

#[unsafe(no_mangle)]
extern "C" fn __bsan_given_to(callee: usize) {
    if callee != 0 {
        bsan_report::unchecked::note_callee(callee);
    }
}

#[unsafe(no_mangle)]
extern "C" fn __bsan_escape(address: usize, pointer: Provenance) -> Extent {
    let mut extent = Extent::default();
    run(|_, _| {
        let tagged = Tree::of(pointer).map(|(tree, via)| (tree, via.is_frozen()));
        let found = tagged.or_else(|| Some((Tree::of(blocks::block_at(address)?)?.0, false)));
        let found = found.or_else(|| Some((wildcard::allocation_at(address)?, false)));
        if let Some((tree, is_frozen)) = found.filter(|(tree, _)| !tree.has(State::DEAD)) {
            tree.state().insert(State::ESCAPED);
            if !is_frozen && !tree.has(State::READ_ONLY) {
                extent = Extent { start: tree.start(), size: tree.size() };
            } else {
                stale::note_shown(tree, address);
            }
        }
        Ok(())
    });
    extent
}

#[unsafe(no_mangle)]
extern "C" fn __bsan_publish(pointer: Provenance, address: usize, place: Provenance) {
    if published::includes(pointer) {
        return;
    }
    run(|_, local| {
        if place != Provenance::WILDCARD || !wildcard::is_in_allocation(&local.wildcards, address) {
            Tree::of(pointer).inspect(|(tree, node)| published::add(tree, *node));
        }
        Ok(())
    });
}
