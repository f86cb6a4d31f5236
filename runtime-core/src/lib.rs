//! Tree Borrows, the collector and reports.

pub mod violation;
