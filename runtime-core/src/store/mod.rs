//! The core's data, and no rule of the model.

pub mod cells;
pub mod exceptions;
pub mod flags;
pub mod history;
pub mod mark;
pub mod node;
pub mod nursery;
pub mod permission;
pub mod pool;
pub mod ranges;
pub mod table;
pub mod tree;
pub mod verdict;

pub use flags::{Flag, State};
pub use history::History;
pub use mark::Mark;
pub use node::Id;
pub use nursery::Nursery;
pub use tree::Tree;
pub use verdict::{Verdict, fault};
