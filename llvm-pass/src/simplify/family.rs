//! Everything that a function does with a tag and its descendants.

use std::rc::Rc;

use hashbrown::{HashMap, HashSet};

use super::flow::{Flow, Kind, Step, WALK_LIMIT};
use super::uses::{Role, role};
use crate::ir::{Opcode, Position, Value};
use crate::markers::{KEEPS_NOTHING, Marker, Retag};

/// A family with more values than this is not worth following.
const MAX_MEMBERS: usize = 2000;
/// Stands for a `ret` among the uses: it comes after every event.
const RETURN: usize = usize::MAX;

pub struct Family {
    /// The event at which its head begins, unless that is the start of the function.
    birth: Option<usize>,
    /// The values that may carry one of its tags, until the first leak.
    members: HashSet<Value>,
    /// The events after which anything may.
    leaks: HashSet<usize>,
    /// The events that act through one of its tags, each with the pointer.
    pub uses: Vec<(usize, Value)>,
}

#[derive(Default)]
pub struct Families(HashMap<Value, Option<Rc<Family>>>);

impl Families {
    /// Folding a retag into its parent changes no answer.
    pub fn of(&mut self, flow: &Flow, head: Value) -> Option<Rc<Family>> {
        self.0.entry(head).or_insert_with(|| Family::new(flow, head).map(Rc::new)).clone()
    }
}

impl Family {
    fn new(flow: &Flow, head: Value) -> Option<Self> {
        let starts = || {
            let events = head.users().filter_map(|user| flow.event(user));
            let mut starts = events.filter(|&event| flow.events[event].kind == Kind::Start);
            starts.next().filter(|_| starts.next().is_none())
        };
        let mut family = Self {
            birth: flow.event(head).or_else(starts),
            members: HashSet::from([head]),
            leaks: HashSet::new(),
            uses: Vec::new(),
        };
        let mut pending = vec![head];
        while let Some(value) = pending.pop() {
            for user in value.users().filter(|user| flow.block(user.block()).is_some()) {
                if family.add_use(flow, user, value)? && family.members.insert(user) {
                    pending.push(user);
                }
            }
            if family.members.len() > MAX_MEMBERS {
                return None;
            }
        }
        Some(family)
    }

    /// Returns whether the user is a member too.
    fn add_use(&mut self, flow: &Flow, user: Value, value: Value) -> Option<bool> {
        let role = role(user, value);
        match role {
            Role::Derives | Role::Merges => return Some(true),
            Role::Address => {}
            Role::Checks if Marker::of(user) == Some(Marker::Offset) => {}
            Role::Checks => self.uses.push((flow.event(user)?, value)),
            Role::Retags => {
                self.uses.push((flow.event(user)?, value));
                let ends = Retag(user).scope().into_iter().flat_map(Value::users);
                let ends = ends.filter(|&end| Marker::of(end) == Some(Marker::Leave));
                self.uses.extend(ends.filter_map(|end| Some((flow.event(end)?, user))));
            }
            Role::Escapes if user.is(Opcode::LLVMRet) => self.uses.push((RETURN, value)),
            Role::Escapes if user.is(Opcode::LLVMInsertValue) => return Some(true),
            Role::Passes | Role::Escapes => {
                let event = flow.event(user)?;
                self.uses.push((event, value));
                if role == Role::Escapes || !keeps_nothing(user, value) {
                    self.leaks.insert(event);
                }
            }
        }
        Some(role == Role::Retags)
    }

    pub fn holds(&self, value: Value) -> bool {
        self.members.contains(&value)
    }

    pub fn leaks_at(&self, event: usize) -> bool {
        self.leaks.contains(&event)
    }

    /// Whether an event can happen twice in one life of the head.
    pub fn repeats(&self, flow: &Flow, event: usize) -> bool {
        flow.repeats(event, self.birth)
    }

    /// Whether only its members can carry its tags just before an event.
    pub fn is_confined_before(&self, flow: &Flow, event: usize) -> bool {
        let repeats = self.repeats(flow, event);
        self.leaks.iter().all(|&leak| leak >= event && !repeats)
            || flow.walk_back(vec![flow.before(event)], None, WALK_LIMIT, |at| match at {
                _ if Some(at) == self.birth => Step::Stop,
                _ if self.leaks_at(at) => Step::Fail,
                _ => Step::Continue,
            })
    }
}

/// Whether no tag derived from an argument outlasts the call.
pub fn keeps_nothing(call: Value, argument: Value) -> bool {
    let mut places = call.arguments().enumerate().filter(|(_, value)| *value == argument);
    call.callee().is_function()
        && call.signature() == call.callee().value_type()
        && places.all(|(index, _)| call.callee().has(Position::Parameter(index), KEEPS_NOTHING))
}

/// Tells the function's callers which parameters it keeps nothing of.
pub fn summarise(flow: &Flow) {
    let function = flow.function;
    for (index, parameter) in function.parameters().enumerate() {
        let at = Position::Parameter(index);
        let is_kept = |family: Family| {
            !family.leaks.is_empty() || family.uses.iter().any(|&(event, _)| event == RETURN)
        };
        if parameter.ty().is_pointer()
            && !function.has(at, KEEPS_NOTHING)
            && !Family::new(flow, parameter).is_none_or(is_kept)
        {
            function.add(at, KEEPS_NOTHING);
        }
    }
}
