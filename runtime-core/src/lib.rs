//! Tree Borrows and the collector. Each layer uses only those below it.
//!
//! | Layer | Job |
//! |---|---|
//! | `checks` | The checks that need no borrow tree, with their entry points |
//! | `ops` | The entry points: one function for each event |
//! | `gc` | The collector |
//! | `allocations` | The lives of allocations, and what finds them by address |
//! | `borrows` | Each operation on one tree: a shortcut if one applies, or else the model |
//! | `cache` | Every shortcut, and the one function that invalidates them |
//! | `model` | Tree Borrows and nothing else. It says what it changed |
//! | `store` | Nodes and histories, as data |
//! | `sys` | The processor, locks and the core's own heap |

mod allocations;
mod borrows;
mod cache;
mod checks;
mod gc;
mod model;
mod ops;
mod store;
mod sys;
pub mod testing;
