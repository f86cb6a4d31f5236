//! One node's permission at some bytes, for allocations whose permissions are explicit.

use super::mark::Mark;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Level {
    Cell,
    ReservedIm,
    Reserved,
    Conflicted,
    Unique,
    Frozen,
    Disabled,
}

#[derive(Clone, Copy)]
pub struct Access {
    pub is_write: bool,
    pub mark: Mark,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Permission {
    pub level: Level,
    /// Kept only while the node is protected, so that more permissions are equal.
    pub accessed: bool,
    /// The write that made it Unique.
    pub written: Mark,
    /// The foreign access that brought it to this level.
    pub lowered: Mark,
}

impl Permission {
    pub fn new(level: Level) -> Self {
        Self { level, accessed: false, written: Mark::default(), lowered: Mark::default() }
    }

    pub fn lower(&mut self, level: Level, by: Mark) {
        (self.level, self.lowered) = (level, by);
    }

    pub fn allows(&self, access: Access, is_protected: bool) -> bool {
        match self.level {
            Level::Disabled => false,
            Level::Frozen => !access.is_write,
            Level::Conflicted => !(access.is_write && is_protected),
            _ => true,
        }
    }

    /// Returns false, and changes nothing, if the access is forbidden.
    pub fn apply_local(&mut self, access: Access, is_protected: bool) -> bool {
        if !self.allows(access, is_protected) {
            return false;
        }
        if access.is_write && !matches!(self.level, Level::Cell | Level::Unique) {
            *self = Self { written: access.mark, ..Self::new(Level::Unique) };
        }
        self.accessed = is_protected;
        true
    }

    /// Returns false, and changes nothing, if the protector forbids the access.
    pub fn apply_foreign(&mut self, access: Access, is_protected: bool) -> bool {
        match (self.level, access.is_write) {
            (Level::Cell | Level::ReservedIm | Level::Disabled, _) => {}
            (_, true) if is_protected && self.accessed => return false,
            (_, true) => *self = Self { lowered: access.mark, ..Self::new(Level::Disabled) },
            (Level::Unique, false) if is_protected => return false,
            (Level::Unique, false) => self.lower(Level::Frozen, access.mark),
            (Level::Reserved, false) if is_protected => self.lower(Level::Conflicted, access.mark),
            (_, false) => {}
        }
        true
    }
}
