//! Decides whether one retag can sleep, and what each event in its life then needs.

use bsan_abi::Deferred;
use hashbrown::HashSet;

use super::Plans;
use super::shape::Shape;
use crate::ir::{Builder, Opcode, Value};
use crate::markers::{Marker, Retag, has_unseen_protectors};
use crate::names;
use crate::simplify::{
    Extent, Flow, Kind, Pointers, Role, Step, WALK_LIMIT, is_scattered, role, written_by,
};

/// With more calls and guards than this, the node is cheaper.
const MAX_WAKES: usize = 40;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Need {
    Wake,
    /// Wake if this pointer is into the same allocation.
    Guard(Value),
    /// Wake if the global allocator is the program's own, which may do anything.
    GuardAllocator,
    /// Wake if this check is outside its range: its protector then holds those bytes too.
    GuardRange(Value),
    NoteWrite,
    /// Its protector ends, and it lives on.
    NoteRelease,
}

impl Need {
    pub fn may_wake(self) -> bool {
        !matches!(self, Self::NoteWrite | Self::NoteRelease)
    }
}

pub struct Plan {
    pub retag: Retag,
    birth: usize,
    /// Those of its children that sleep too.
    pub children: Vec<Value>,
    /// The events at which it or a sleeping descendant may yet be used.
    needed: HashSet<usize>,
    /// Every byte that it is used for, if all are known.
    footprint: Option<Extent>,
    may_write: bool,
    /// The events just before which it may be asleep.
    pub asleep: HashSet<usize>,
    pub needs: Vec<(usize, Need)>,
}

/// The values that have a pointer's provenance on every path, itself first.
pub fn derived_values(pointer: Value) -> Vec<Value> {
    let mut mixed = HashSet::<Value>::new();
    loop {
        let (mut values, mut known, mut next) = (vec![pointer], HashSet::<_>::from([pointer]), 0);
        while let Some(&value) = values.get(next) {
            next += 1;
            let derives = |user: &Value| matches!(role(*user, value), Role::Derives | Role::Merges);
            let users = value.users().filter(derives).filter(|user| !mixed.contains(user));
            values.extend(users.filter(|&user| known.insert(user)));
        }
        let is_mixed = |value: &&Value| {
            let is_merge = value.is_phi() || value.is(Opcode::LLVMSelect);
            let mut inputs = value.operands().skip(usize::from(!value.is_phi()));
            is_merge && inputs.any(|input| !known.contains(&input))
        };
        let count = mixed.len();
        mixed.extend(values.iter().filter(is_mixed));
        if mixed.len() == count {
            return values;
        }
    }
}

/// Makes an event of each place where a retag's tag is copied to somewhere that cannot follow it.
pub fn mark_escapes(retag: Retag) -> Vec<Value> {
    let values = derived_values(retag.0);
    let known: HashSet<Value> = values.iter().copied().collect();
    let mut places = Vec::new();
    for &value in &values {
        for user in value.users().filter(|user| !known.contains(user)) {
            if user.is_phi() {
                let inputs = user.incoming().filter(|(input, _)| *input == value);
                places.extend(inputs.map(|(_, from)| (from.terminator(), value)));
            } else if matches!(role(user, value), Role::Merges | Role::Passes | Role::Escapes) {
                places.push((user, value));
            }
        }
    }
    places
        .into_iter()
        .map(|(at, value)| Marker::Keep.emit(&Builder::before(at), &[value]))
        .collect()
}

impl Plan {
    /// None if it would wake on every ordinary path.
    pub(super) fn new(
        flow: &Flow,
        shape: &Shape,
        pointers: &mut Pointers,
        plans: &Plans,
        retag: Retag,
    ) -> Option<Self> {
        // The end of its scope asks whether it woke, so it must have begun by then.
        let is_conditional = retag.scope().is_some_and(|scope| scope.block() != retag.0.block());
        if is_conditional || is_scattered(retag) {
            return None;
        }
        let mut plan = Self {
            retag,
            birth: flow.event(retag.0)?,
            children: Vec::new(),
            needed: HashSet::new(),
            footprint: pointers.extent(retag.0, retag.size()),
            may_write: false,
            asleep: HashSet::new(),
            needs: Vec::new(),
        };
        plan.find_uses(flow, pointers, plans)?;
        plan.follow(flow, shape, pointers, plans).then_some(plan)
    }

    fn find_uses(&mut self, flow: &Flow, pointers: &Pointers, plans: &Plans) -> Option<()> {
        let mut ends = Vec::new();
        for value in derived_values(self.retag.0) {
            for (user, event) in value.users().filter_map(|user| Some((user, flow.event(user)?))) {
                let (bytes, writes) = match (Marker::of(user), plans.get(user)) {
                    (_, Some(child)) => {
                        self.children.push(user);
                        self.needed.extend(&child.asleep);
                        (child.footprint, child.may_write)
                    }
                    (Some(Marker::Retag), _) => (None, !Retag(user).is_frozen()),
                    (Some(Marker::Keep), _) => (None, true),
                    (Some(marker), _) if marker.is_check() && user.operand(0) == value => {
                        (pointers.extent(value, user.operand(1)), marker == Marker::Write)
                    }
                    _ => continue,
                };
                self.footprint = self.footprint.zip(bytes).and_then(|(a, b)| a.hull(b));
                self.may_write |= writes && self.retag.is_unique();
                ends.push((flow.events[event].block, event + 1));
            }
        }
        let (birth, needed) = (self.birth, &mut self.needed);
        let note = |event| match event == birth {
            true => Step::Stop,
            false => (needed.insert(event), Step::Continue).1,
        };
        flow.walk_back(ends, None, WALK_LIMIT, note).then_some(())
    }

    /// Follows each path from the birth until the retag wakes or is done. Returns whether it pays.
    fn follow(
        &mut self,
        flow: &Flow,
        shape: &Shape,
        pointers: &mut Pointers,
        plans: &Plans,
    ) -> bool {
        let children = self.children.iter().filter_map(|&child| plans.get(child));
        let child_wakes: HashSet<usize> = children
            .flat_map(|child| child.needs.iter().filter(|(_, need)| *need == Need::Wake))
            .map(|&(event, _)| event)
            .collect();
        let mut starts = vec![(flow.events[self.birth].block, self.birth + 1)];
        let (mut entered, mut may_end_asleep) = (HashSet::new(), false);
        'paths: while let Some((block, start)) = starts.pop() {
            let node = &flow.blocks[block];
            for event in start..node.events.end {
                let is_protected = self.retag.scope().is_some_and(|s| flow.is_inside(event, s));
                if event == self.birth || !(is_protected || self.needed.contains(&event)) {
                    may_end_asleep |= !shape.is_cold(block);
                    continue 'paths;
                }
                self.asleep.insert(event);
                let needs = match child_wakes.contains(&event) {
                    true => vec![Need::Wake],
                    false => self.needs_at(flow, pointers, plans, event, is_protected),
                };
                self.needs.extend(needs.iter().map(|&need| (event, need)));
                if needs.contains(&Need::Wake) {
                    continue 'paths;
                }
            }
            if self.asleep.len() + entered.len() > WALK_LIMIT {
                return false;
            }
            may_end_asleep |= node.block.terminator().is(Opcode::LLVMRet);
            let later = node.successors.iter().filter(|&&next| entered.insert(next));
            starts.extend(later.map(|&next| (next, flow.blocks[next].events.start)));
        }
        let count = |is: fn(Need) -> bool| self.needs.iter().filter(|(_, need)| is(*need)).count();
        may_end_asleep
            && count(Need::may_wake) <= MAX_WAKES
            && count(|need| need == Need::NoteWrite) <= Deferred::MAX_WRITES
    }

    fn needs_at(
        &self,
        flow: &Flow,
        pointers: &mut Pointers,
        plans: &Plans,
        event: usize,
        is_protected: bool,
    ) -> Vec<Need> {
        let (at, own) = (flow.events[event].at, self.retag.0);
        let marker = match flow.events[event].kind {
            Kind::Opaque if !pointers.is_private(flow, own) => {
                return self.needs_of_call(flow, pointers, at);
            }
            Kind::Marker(marker) => marker,
            _ => return Vec::new(),
        };
        if matches!(marker, Marker::Leave | Marker::Caught) {
            let is_over = self.retag.scope().is_some() && !is_protected;
            let mut needs = Vec::from_iter(is_over.then_some(Need::NoteRelease));
            if marker == Marker::Leave && self.may_be_struck_by(flow, pointers, at.operand(0)) {
                needs = vec![Need::Wake];
            }
            return needs;
        }
        let is_access = matches!(marker, Marker::Read | Marker::Reborrow | Marker::Write);
        if !is_access && !matches!(marker, Marker::Retag | Marker::Keep | Marker::Expose) {
            return Vec::new();
        }
        let pointer = at.operand(0);
        let bytes = is_access.then(|| pointers.extent(pointer, at.operand(1))).flatten();
        let need = if pointers.descends_from(flow, pointer, own) {
            match marker {
                Marker::Write => Some(self.need_of_write(flow, pointers, event, bytes)),
                Marker::Read | Marker::Reborrow => {
                    let start = pointers.extent(own, pointers.module.word(0));
                    let start = pointers.extent(pointer, pointers.module.word(0)).zip(start);
                    let offset =
                        start.filter(|(a, b)| a.base == b.base).map(|(a, b)| a.start - b.start);
                    let may_stray = is_protected && !self.retag.holds(offset, at.operand(1));
                    may_stray.then_some(Need::GuardRange(at))
                }
                _ => plans.get(at).is_none().then_some(Need::Wake),
            }
        } else {
            let matters = match marker {
                Marker::Keep => false,
                Marker::Write | Marker::Expose => true,
                Marker::Retag if self.must_precede(Retag(at)) => true,
                // A foreign read only ever takes away the right to write.
                _ => self.may_write,
            };
            let is_apart = self.footprint.zip(bytes).is_some_and(|(a, b)| a.is_apart_from(b));
            self.guard(flow, pointers, pointer).filter(|_| matters && !is_apart)
        };
        need.into_iter().collect()
    }

    /// The core takes a protector, or a reference with cells, to have shown its first read to each
    /// unique protector whose node is older. So neither may sleep through the other's birth.
    fn must_precede(&self, later: Retag) -> bool {
        let is_trusted = |retag: Retag| retag.scope().is_some() || !retag.is_frozen();
        let is_told = |retag: Retag| retag.scope().is_some() && retag.is_unique();
        (is_trusted(self.retag) && is_told(later)) || (is_told(self.retag) && is_trusted(later))
    }

    fn guard(&self, flow: &Flow, pointers: &mut Pointers, foreign: Value) -> Option<Need> {
        let own = self.retag.0;
        let is_certain = pointers.allocation(flow, foreign) == pointers.allocation(flow, own);
        let need = if is_certain { Need::Wake } else { Need::Guard(foreign) };
        pointers.may_alias(flow, foreign, own).then_some(need)
    }

    fn needs_of_call(&self, flow: &Flow, pointers: &mut Pointers, call: Value) -> Vec<Need> {
        let (mut needs, written) = if call.is_call() && names::is_allocator(call.callee()) {
            let blocks = call.arguments().filter(|argument| argument.ty().is_pointer());
            (vec![Need::GuardAllocator], blocks.collect())
        } else {
            match written_by(call).filter(|_| !self.may_write) {
                Some(written) => (Vec::new(), written),
                None => return vec![Need::Wake],
            }
        };
        needs.extend(written.into_iter().filter_map(|pointer| self.guard(flow, pointers, pointer)));
        needs
    }

    /// The frame has one note for each instruction, so a loop may repeat only the same bytes.
    fn need_of_write(
        &self,
        flow: &Flow,
        pointers: &Pointers,
        event: usize,
        bytes: Option<Extent>,
    ) -> Need {
        let own = pointers.extent(self.retag.0, pointers.module.word(0));
        let is_fixed = bytes.zip(own).is_some_and(|(bytes, own)| bytes.base == own.base);
        let fits = is_fixed || !flow.repeats(event, Some(self.birth));
        if fits && self.retag.is_unique() { Need::NoteWrite } else { Need::Wake }
    }

    /// The end of a protector repeats its writes. Only those before this retag's birth have met no
    /// guard, and they matter only outside its range, which they would have forbidden it to read.
    fn may_be_struck_by(&self, flow: &Flow, pointers: &mut Pointers, scope: Value) -> bool {
        let own = self.retag.0;
        let stays_in_range =
            self.footprint.is_some() && self.footprint == pointers.extent(own, self.retag.size());
        let others: Vec<Retag> = scope.users().filter_map(Retag::of).collect();
        !stays_in_range
            && self.retag.scope() != Some(scope)
            && (has_unseen_protectors(scope)
                || others.into_iter().any(|other| {
                    other.is_unique()
                        && flow.event(other.0) < Some(self.birth)
                        && !pointers.descends_from(flow, own, other.0)
                        && pointers.may_alias(flow, other.0, own)
                }))
    }
}
