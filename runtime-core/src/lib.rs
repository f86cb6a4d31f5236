//! Tree Borrows, the collector and reports.

pub mod options;
pub mod report;
pub mod violation;
