//! The second stage: removes the markers that cannot change a verdict or the line that it names.
//!
//! Switching it off is its oracle. One thing is taken on trust: that between the start of a panic
//! and the first landing pad, no code (a panic hook, say) breaks the rules.

mod checks;
mod claims;
mod effects;
mod family;
mod flow;
mod panics;
mod pointers;
mod retags;
mod slots;
mod tidy;
mod uses;
mod watch;

pub use claims::state_undefined_loads;
pub use effects::written_by;
pub use flow::{Flow, Kind, Step, WALK_LIMIT};
pub use pointers::{Extent, Pointers};
pub use retags::{emit_read_of, is_scattered};
pub use uses::{Role, role};

use crate::ir::Value;

/// Returns whether LLVM's own passes may now find more to do.
pub fn run(function: Value) -> bool {
    if !crate::mark::is_checked(function) {
        return false;
    }
    let mut changed = tidy::fold_markers(function);
    let mut flow = flow::Flow::new(function);
    let mut pointers = pointers::Pointers::new(function.module());
    changed |= retags::remove(&mut flow, &mut pointers);
    changed |= slots::release(&mut flow, &mut pointers);
    checks::merge(&mut flow, &mut pointers);
    tidy::remove_idle_scopes(&mut flow, &mut pointers);
    // Another definition may take the place of any other function.
    let is_final = function.is_local() || crate::names::is_rust_symbol(function);
    if !changed && is_final {
        family::summarise(&flow);
        effects::summarise(&flow, &mut pointers);
    }
    flow.erase_removed();
    if function.may_be_optimised() {
        slots::keep_words_whole(function);
    }
    changed
}
