//! Which places lie on a line of source code.

use std::collections::BTreeMap;

use bsan_report::SourceLine;
use bsan_report::violation::Place;

/// Remembers which places lie on one line, since finding out takes a search of the loaded files.
pub struct Places(BTreeMap<usize, bool>);

impl Places {
    pub const fn new() -> Self {
        Self(BTreeMap::new())
    }

    pub fn is_on(&mut self, place: Place, line: &SourceLine) -> bool {
        *self.0.entry(place.0).or_insert_with(|| bsan_report::digging::is_on(place, line))
    }
}
