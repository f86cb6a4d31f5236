//! Protectors that begin and end without the allocation's lock.
//!
//! A thread that passes the same shared reference with cells to call after call uses one node for them
//! all, and has a flag of its own that says whether a call is under way. Writers look at those flags.

use std::sync::Arc;

use crate::store::history::LockFreeProtector;
use crate::store::{Flag, Id, Nursery, Tree};

/// Each write that takes the lock looks at all of an allocation's.
const MAX_PROTECTORS: usize = 256;

/// The node has just been [renewed](super::shared::renew).
pub fn add(tree: &Tree, nursery: &mut Nursery, node: Id) -> Option<Arc<LockFreeProtector>> {
    let all = &mut tree.history(nursery).rare.get_or_insert_default().lock_free_protectors;
    all.retain(|protector| Arc::strong_count(protector) > 1 && protector.node().is_some());
    (all.len() < MAX_PROTECTORS && !node.is(Flag::PROTECTED)).then(|| {
        let protector = Arc::new(LockFreeProtector { tag: node.tag(), is_held: false.into() });
        all.push(protector.clone());
        protector
    })
}
