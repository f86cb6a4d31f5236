//! The violations that bsan may miss although it knows the pointer. `docs/limits.md` gives the
//! rules, and each is taken a little wider here. No case is made of
//! such a run, and none of this ever excuses a report on a correct one.

#[derive(Default)]
pub struct Excuses {
    /// Allocations for which any report may be withheld.
    pardoned: Vec<usize>,
    /// Allocations that have been exposed, or reached by a wildcard.
    cast: Vec<usize>,
    has_called_unchecked: bool,
    has_called_blindly: bool,
}

impl Excuses {
    pub fn pardon(&mut self, allocation: usize) {
        self.pardoned.push(allocation);
    }

    pub fn note_cast(&mut self, allocation: usize) {
        self.cast.push(allocation);
    }

    /// Wildcards go unchecked in what unchecked code has seen, and near any pointer from it that is
    /// exposed. What lies near is not known here.
    pub fn note_unchecked_call(&mut self) {
        self.has_called_unchecked = true;
    }

    /// Unchecked code has got a pointer that names no allocation. bsan forgets the provenance that is
    /// stored behind it, which may be any variable's.
    pub fn note_blind_call(&mut self) {
        self.has_called_blindly = true;
    }

    pub fn cover(&self, allocation: usize) -> bool {
        self.has_called_blindly
            || self.pardoned.contains(&allocation)
            || self.has_called_unchecked && self.cast.contains(&allocation)
    }
}
