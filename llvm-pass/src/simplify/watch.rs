//! Looks at the events that happen while a retag is in use or protected.

use std::rc::Rc;

use super::effects::written_by;
use super::family::Family;
use super::flow::{Flow, Kind, Step};
use super::pointers::{Extent, Pointers};
use crate::ir::Value;
use crate::markers::{Marker, Retag, has_unseen_protectors};

pub struct Watch {
    pub retag: Retag,
    /// The retag, or a phi that has its tag on the paths that are being watched.
    pub carrier: Value,
    pub footprint: Option<Extent>,
    pub stays_in_range: bool,
    /// The family of an ancestor that answers for every event outside it.
    pub cover: Option<Rc<Family>>,
    /// The events that may write through the retag or a descendant.
    pub writes: Vec<usize>,
    pub is_read_elsewhere: bool,
}

impl Watch {
    pub fn see(&mut self, flow: &Flow, pointers: &mut Pointers, event: usize) -> Step {
        if self.is_disturbed(flow, pointers, event) { Step::Fail } else { Step::Continue }
    }

    fn is_disturbed(&mut self, flow: &Flow, pointers: &mut Pointers, event: usize) -> bool {
        let (at, own) = (flow.events[event].at, self.retag.0);
        let kind = flow.events[event].kind;
        if let Some(cover) = &self.cover
            && (kind == Kind::Opaque || cover.leaks_at(event))
        {
            let handed: Vec<Value> = at.operands().filter(|&value| cover.holds(value)).collect();
            self.writes.extend((self.retag.is_unique() && !handed.is_empty()).then_some(event));
            return !handed.into_iter().all(|value| pointers.descends_from(flow, value, own));
        }
        match kind {
            Kind::Opaque if pointers.is_private(flow, own) => false,
            Kind::Opaque => written_by(at).is_none_or(|written| {
                self.is_read_elsewhere = true;
                written.into_iter().any(|pointer| pointers.may_alias(flow, pointer, own))
            }),
            Kind::Unlisted => true,
            // A wildcard's node stands only for the tags that were exposed before its birth.
            Kind::Marker(Marker::Expose) => pointers.may_alias(flow, at.operand(0), own),
            // Only a pointer that is derived from a slot, or was stored somewhere, can point into it.
            Kind::End | Kind::Marker(Marker::SlotEnd) => {
                self.may_reach(flow, pointers, at.operand(0))
            }
            // A release repeats its references' writes. Any in the retag's range came after its birth
            // and have been seen, or else its own read was forbidden.
            Kind::Marker(Marker::Leave) if !self.stays_in_range => {
                let ended: Vec<Retag> = at.operand(0).users().filter_map(Retag::of).collect();
                has_unseen_protectors(at.operand(0))
                    || ended.into_iter().any(|other| {
                        other.is_unique()
                            && !pointers.descends_from(flow, own, other.0)
                            && self.is_foreign(flow, pointers, other.0)
                    })
            }
            Kind::Marker(Marker::Retag) => {
                self.is_read_elsewhere |= self.is_foreign(flow, pointers, at.operand(0));
                false
            }
            Kind::Marker(marker @ (Marker::Read | Marker::Reborrow | Marker::Write)) => {
                let is_write = marker == Marker::Write;
                let bytes = self.footprint.zip(pointers.extent(at.operand(0), at.operand(1)));
                if bytes.is_some_and(|(mine, these)| mine.is_apart_from(these)) {
                    false
                } else if pointers.descends_from(flow, at.operand(0), own)
                    || pointers.descends_from(flow, at.operand(0), self.carrier)
                {
                    self.writes.extend(is_write.then_some(event));
                    false
                } else {
                    let is_foreign = self.may_reach(flow, pointers, at.operand(0));
                    self.is_read_elsewhere |= is_foreign;
                    is_foreign && is_write
                }
            }
            _ => false,
        }
    }

    /// Whether an event through the pointer may tell the retag from its parent.
    fn may_reach(&self, flow: &Flow, pointers: &mut Pointers, pointer: Value) -> bool {
        self.cover.as_ref().is_none_or(|cover| cover.holds(pointer))
            && pointers.may_alias(flow, pointer, self.retag.0)
    }

    fn is_foreign(&self, flow: &Flow, pointers: &mut Pointers, pointer: Value) -> bool {
        self.may_reach(flow, pointers, pointer)
            && !pointers.descends_from(flow, pointer, self.retag.0)
    }
}
