//! Tree Borrows and the collector.

mod allocator;
mod cells;
mod collector;
mod declared;
mod entry;
mod globals;
mod heap;
mod hosted;
mod local;
mod lock;
mod memo;
mod node;
mod pool;
mod published;
mod stacks;
mod stale;
mod system;
pub mod testing;
mod tree;
pub mod watch;
mod wildcard;

#[inline(always)]
fn end_allocation(
    tree: &tree::Tree,
    local: &mut local::Local,
    place: bsan_report::violation::Place,
) {
    use tree::state::{EXPOSED, HAS_PARTS, WATCHED};
    if tree.state().has(EXPOSED | HAS_PARTS | WATCHED) {
        if tree.state().has(HAS_PARTS) {
            declared::end_parts(tree, local, place);
        }
        if tree.is_watched() {
            watch::ending(tree, local, place);
        }
        if tree.state().has(EXPOSED) {
            wildcard::forget(tree, place);
        }
    }
    tree.end(place);
}
