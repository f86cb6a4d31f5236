//! Tree Borrows, the collector and reports.

mod cells;
mod collector;
mod entry;
mod globals;
mod heap;
mod local;
mod lock;
mod node;
pub mod options;
mod pool;
pub mod report;
mod stale;
mod system;
pub mod testing;
mod tree;
pub mod violation;
mod wildcard;

#[inline(always)]
fn end_allocation(tree: &tree::Tree, local: &mut local::Local, place: violation::Place) {
    if tree.state().has(tree::state::EXPOSED) {
        wildcard::forget(tree, place);
    }
    tree.end(local, place);
}
