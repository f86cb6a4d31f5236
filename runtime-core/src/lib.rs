//! Tree Borrows, the collector and reports.

mod allocator;
mod cells;
mod collector;
mod declared;
pub mod details;
mod entry;
mod globals;
mod heap;
mod hosted;
mod limits;
mod local;
mod lock;
mod memo;
mod node;
pub mod options;
mod pool;
mod published;
pub mod report;
mod stacks;
mod stale;
mod system;
pub mod testing;
mod tree;
pub mod violation;
pub mod watch;
mod wildcard;

#[inline(always)]
fn end_allocation(tree: &tree::Tree, local: &mut local::Local, place: violation::Place) {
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
