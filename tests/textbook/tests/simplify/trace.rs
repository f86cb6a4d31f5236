//! Random traces of one small allocation.

use std::ops::Range;

use bsan_textbook::{Access, Kind, Pointer, ROOT, Retag, Textbook};
use fastrand::Rng;

pub const SIZE: usize = 2;

/// The index of the event that made a node.
pub type Node = usize;
/// The root, which the first event makes.
pub const OWNER: Node = 0;

#[derive(Clone, Debug)]
pub enum Event {
    Allocate,
    Retag(Node, Retag),
    Access(Node, Access, Range<usize>),
    /// Ends the protectors of the latest call.
    Leave(Vec<Node>),
    Free(Node),
    /// A check that the allocation is live, and no access.
    Span,
    Removed,
    /// The read of a retag whose node comes later.
    Deferred(Node, Retag, Sleep),
}

#[derive(Clone, Debug)]
pub struct Sleep {
    /// As it is on waking.
    pub retag: Retag,
    /// The event before which the node is made, and its writes are repeated.
    pub wakes: usize,
    pub writes: Vec<Range<usize>>,
}

impl Event {
    pub fn redirect(&mut self, from: Node, to: Node) {
        if let Self::Retag(via, _) | Self::Access(via, ..) | Self::Free(via) = self
            && *via == from
        {
            *via = to;
        }
    }

    /// The node whose pointer it uses.
    pub fn via(&self) -> Option<Node> {
        match *self {
            Self::Retag(via, _) | Self::Access(via, ..) | Self::Free(via) => Some(via),
            _ => None,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Trace(pub Vec<Event>);

impl Trace {
    /// The index of the first event that is undefined.
    pub fn verdict(&self) -> Option<usize> {
        let mut model = Textbook::new(SIZE);
        let mut pointers = vec![Pointer::Tagged(ROOT); self.0.len()];
        let mut sleeper: Option<(Node, Node, &Sleep)> = None;
        self.0.iter().enumerate().position(|(index, event)| {
            if let Some((node, parent, sleep)) = sleeper.filter(|(.., sleep)| sleep.wakes == index)
            {
                pointers[node] = model.add_node(pointers[parent], &sleep.retag);
                for bytes in &sleep.writes {
                    _ = model.access(pointers[node], Access::Write, bytes.clone());
                }
            }
            match *event {
                Event::Allocate | Event::Removed => false,
                Event::Span => model.is_freed(),
                Event::Access(via, access, ref bytes) => {
                    model.access(pointers[via], access, bytes.clone()).is_err()
                }
                Event::Free(via) => model.free(pointers[via]).is_err(),
                Event::Retag(via, ref retag) => {
                    model.retag(pointers[via], retag).map(|new| pointers[index] = new).is_err()
                }
                Event::Deferred(parent, ref retag, ref sleep) => {
                    sleeper = Some((index, parent, sleep));
                    model.read_for_retag(pointers[parent], retag).is_err()
                }
                Event::Leave(ref nodes) => {
                    let tag = |&node: &Node| match pointers[node] {
                        Pointer::Tagged(tag) => tag,
                        Pointer::Wildcard => unreachable!("a trace has no casts"),
                    };
                    model.release(&nodes.iter().map(tag).collect::<Vec<_>>());
                    false
                }
            }
        })
    }

    /// The parent and the retag of a node other than the root.
    pub fn birth(&self, node: Node) -> Option<(Node, &Retag)> {
        match &self.0[node] {
            Event::Retag(parent, retag) => Some((*parent, retag)),
            _ => None,
        }
    }

    /// The node itself, then its ancestors.
    pub fn path(&self, node: Node) -> impl Iterator<Item = Node> {
        std::iter::successors(Some(node), |&node| Some(self.birth(node)?.0))
    }

    pub fn is_within(&self, node: Node, ancestor: Node) -> bool {
        self.path(node).any(|step| step == ancestor)
    }

    /// The events during which a node is protected.
    pub fn scope(&self, node: Node) -> Range<usize> {
        let ends = |event: &Event| matches!(event, Event::Leave(nodes) if nodes.contains(&node));
        match self.birth(node) {
            Some((_, retag)) if retag.protected => {
                node..self.0.iter().position(ends).unwrap_or(self.0.len())
            }
            _ => node..node,
        }
    }

    /// The nodes that an event acts through. For the end of a call, those whose accesses it repeats.
    pub fn actors(&self, event: usize) -> impl Iterator<Item = Node> {
        let released = match &self.0[event] {
            Event::Leave(nodes) => &nodes[..],
            _ => &[],
        };
        self.0[event].via().into_iter().chain(released.iter().copied())
    }

    /// A correct trace.
    pub fn random(rng: &mut Rng) -> Self {
        let (mut trace, mut calls) = (Self(vec![Event::Allocate]), Vec::<Vec<Node>>::new());
        let length = rng.usize(3..=10);
        while trace.0.len() < length {
            let may_leave = !calls.is_empty() && rng.u32(..100) < 22;
            let event = match calls.pop_if(|_| may_leave) {
                Some(nodes) => Event::Leave(nodes),
                None => trace.random_event(rng),
            };
            let index = trace.0.len();
            trace.0.push(event);
            if trace.verdict().is_some() {
                trace.0.pop();
            } else if trace.birth(index).is_some_and(|(_, retag)| retag.protected) {
                // A parameter's retag comes straight after that of the one before.
                let is_next = |call: &&mut Vec<Node>| {
                    call.last() == Some(&(index - 1))
                        && !call.iter().any(|&other| trace.is_within(index, other))
                };
                match calls.last_mut().filter(is_next).filter(|_| rng.bool()) {
                    Some(call) => call.push(index),
                    None => calls.push(vec![index]),
                }
            }
        }
        trace
    }

    fn random_event(&self, rng: &mut Rng) -> Event {
        let nodes: Vec<_> = self.nodes().collect();
        let via = if rng.u32(..100) < 35 {
            nodes[nodes.len() - 1]
        } else {
            nodes[rng.usize(..nodes.len())]
        };
        let bytes = [0..1, 0..1, 0..1, 0..SIZE, 0..SIZE, 1..SIZE][rng.usize(..6)].clone();
        match rng.u32(..100) {
            0..14 => Event::Access(via, Access::Read, bytes),
            14..40 => Event::Access(via, Access::Write, bytes),
            40..42 => Event::Free(via),
            _ => {
                let bytes = if rng.u32(..100) < 12 { 0..0 } else { bytes };
                let kind = [
                    Kind::Shared,
                    Kind::Shared,
                    Kind::Mutable,
                    Kind::Mutable,
                    Kind::Mutable,
                    Kind::Box,
                ];
                let cells = match rng.u32(..100) {
                    0..72 => None,
                    72..88 => Some(vec![bytes.clone()]),
                    _ => Some(Vec::from_iter((bytes.len() > 1).then_some(1..SIZE))),
                };
                let (kind, protected) = (kind[rng.usize(..kind.len())], rng.u32(..100) < 40);
                Event::Retag(via, Retag { kind, protected, bytes, cells })
            }
        }
    }

    pub fn nodes(&self) -> impl Iterator<Item = Node> {
        (0..self.0.len()).filter(|&node| node == OWNER || self.birth(node).is_some())
    }

    /// The trace with each access or free that could come next.
    pub fn continuations(&self) -> impl Iterator<Item = Self> {
        let events = |via| {
            let both = move |at| {
                [Access::Read, Access::Write].map(|access| Event::Access(via, access, at..at + 1))
            };
            (0..SIZE).flat_map(both).chain([Event::Free(via)])
        };
        self.nodes().flat_map(events).map(|event| Self([&self.0[..], &[event]].concat()))
    }
}
