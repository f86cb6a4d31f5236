//! Which tag and which allocation a pointer has, as far as the SSA form shows.

use hashbrown::HashMap;

use super::flow::Flow;
use super::uses::{Role, role};
use crate::ir::{Module, Opcode, Value};
use crate::markers::{Marker, Retag};

/// Bytes at constant offsets from some pointer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Extent {
    pub base: Value,
    pub start: i64,
    pub end: i64,
}

impl Extent {
    pub fn hull(self, other: Extent) -> Option<Extent> {
        let (start, end) = (self.start.min(other.start), self.end.max(other.end));
        (self.base == other.base).then_some(Extent { start, end, ..self })
    }

    pub fn is_apart_from(self, other: Extent) -> bool {
        self.base == other.base && (self.end <= other.start || other.end <= self.start)
    }
}

pub struct Pointers {
    pub module: Module,
    /// What is known of phis and selects, with and without looking through retags.
    sources: HashMap<(Value, bool), Value>,
    /// The pointer that took a removed marker's place.
    replaced: HashMap<Value, Value>,
    private: HashMap<Value, bool>,
}

/// A search through phis gives up after this many of them.
const MERGE_LIMIT: usize = 24;

pub fn is_slot(value: Value) -> bool {
    value.is_alloca() || Marker::of(value) == Some(Marker::Slot)
}

impl Pointers {
    pub fn new(module: Module) -> Self {
        Self { module, sources: HashMap::new(), replaced: HashMap::new(), private: HashMap::new() }
    }

    pub fn replace(&mut self, marker: Value, pointer: Value) {
        marker.replace_with(pointer);
        self.replaced.insert(marker, pointer);
    }

    /// The value that gave the pointer its provenance.
    pub fn tag(&mut self, flow: &Flow, pointer: Value) -> Value {
        self.source(flow, pointer, false)
    }

    /// The oldest pointer that this one is known to be derived from.
    pub fn allocation(&mut self, flow: &Flow, pointer: Value) -> Value {
        self.source(flow, pointer, true)
    }

    /// As [`Self::allocation`], but it looks through no merge: one of those may have no provenance.
    pub fn certain_allocation(&self, pointer: Value) -> Value {
        self.strip(pointer, true)
    }

    fn strip(&self, mut value: Value, retags: bool) -> Value {
        loop {
            value = match value.opcode() {
                Some(Opcode::LLVMGetElementPtr | Opcode::LLVMFreeze) => value.operand(0),
                Some(Opcode::LLVMPtrToInt | Opcode::LLVMIntToPtr) if value.is_instruction() => {
                    value.operand(0)
                }
                Some(Opcode::LLVMCall) => match self.replaced.get(&value) {
                    Some(&pointer) => pointer,
                    None if retags && Retag::of(value).is_some() => value.operand(0),
                    None => return value,
                },
                _ => return value,
            }
        }
    }

    fn source(&mut self, flow: &Flow, pointer: Value, retags: bool) -> Value {
        let value = self.strip(pointer, retags);
        if !is_merge(value) {
            return value;
        }
        match self.sources.get(&(value, retags)) {
            Some(&known) if known == value => value,
            Some(&known) => self.source(flow, known, retags),
            None => {
                let found = self.only_source(flow, value, retags).unwrap_or(value);
                self.sources.insert((value, retags), found);
                found
            }
        }
    }

    /// The one value that everything merged here comes from, leaving out null and the like.
    fn only_source(&self, flow: &Flow, merge: Value, retags: bool) -> Option<Value> {
        let (mut merges, mut next, mut only) = (vec![merge], 0, None);
        while let Some(&merge) = merges.get(next) {
            next += 1;
            for input in merge.operands().skip(usize::from(!merge.is_phi())) {
                let input = self.strip(input, retags);
                if is_merge(input) {
                    merges.extend((!merges.contains(&input)).then_some(input));
                } else if !has_no_provenance(input) && *only.get_or_insert(input) != input {
                    return None;
                }
            }
            if merges.len() > MERGE_LIMIT {
                return None;
            }
        }
        // A source that follows a phi reaches it from an earlier turn of a loop, with another tag.
        let place =
            |value: Value| value.is_instruction().then(|| flow.block(value.block())).flatten();
        let is_earlier =
            |only: &Value| merges.iter().all(|&at| !at.is_phi() || place(*only) < place(at));
        only.filter(is_earlier)
    }

    /// Whether the pointer has the tag of `ancestor`, or one derived from it.
    pub fn descends_from(&mut self, flow: &Flow, pointer: Value, ancestor: Value) -> bool {
        let mut tag = self.tag(flow, pointer);
        while let Some(retag) = Retag::of(tag).filter(|_| tag != ancestor) {
            tag = self.tag(flow, retag.pointer());
        }
        tag == ancestor
    }

    /// Whether the pointer is into a slot that only this function's own markers can reach.
    pub fn is_private(&mut self, flow: &Flow, pointer: Value) -> bool {
        let slot = self.allocation(flow, pointer);
        if !is_slot(slot) {
            return false;
        }
        if let Some(&known) = self.private.get(&slot) {
            return known;
        }
        let (mut derived, mut merges) = (vec![slot], Vec::new());
        let mut is_private = true;
        while let Some(value) = derived.pop().filter(|_| is_private) {
            for user in value.users() {
                match role(user, value) {
                    Role::Derives | Role::Retags => derived.push(user),
                    Role::Merges if merges.contains(&user) => {}
                    Role::Merges if self.allocation(flow, user) == slot => {
                        merges.push(user);
                        derived.push(user);
                    }
                    Role::Address | Role::Checks => {}
                    Role::Merges | Role::Passes | Role::Escapes => is_private = false,
                }
            }
        }
        self.private.insert(slot, is_private);
        is_private
    }

    pub fn may_alias(&mut self, flow: &Flow, one: Value, other: Value) -> bool {
        let (one, other) = (self.allocation(flow, one), self.allocation(flow, other));
        // A slot is newer than the function's arguments.
        let is_older = |value: Value| value.is_argument() || value.is_constant();
        let is_distinct = |a: Value, b: Value| is_slot(a) && (is_slot(b) || is_older(b));
        let is_constant = |value: Value| value.is_global_variable() && value.is_read_only();
        one == other
            || !(is_distinct(one, other)
                || is_distinct(other, one)
                || is_constant(one)
                || is_constant(other)
                || self.is_private(flow, one)
                || self.is_private(flow, other))
    }

    /// The bytes of an access, whatever its tag.
    pub fn extent(&self, pointer: Value, size: Value) -> Option<Extent> {
        let size = size.integer().filter(|&size| size >= 0)?;
        let (mut base, mut start) = self.module.base_and_offset(pointer);
        while let Some(retag) = Retag::of(base) {
            let (outer, offset) = self.module.base_and_offset(retag.pointer());
            (base, start) = (outer, start.checked_add(offset)?);
        }
        Some(Extent { base, start, end: start.checked_add(size)? })
    }
}

fn is_merge(value: Value) -> bool {
    value.is_phi() || value.is(Opcode::LLVMSelect)
}

/// Null, an undefined value, or a dangling address.
pub fn has_no_provenance(value: Value) -> bool {
    value.is_undefined()
        || value.is_zero()
        || value.integer().is_some()
        || (value.is(Opcode::LLVMIntToPtr) && value.operand(0).integer().is_some())
}
