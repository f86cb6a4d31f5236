//! A function as a graph of events, with everything else left out.

use std::ops::Range;

use hashbrown::{HashMap, HashSet};

use crate::ir::{Block, Opcode, Position, Value};
use crate::markers::{HARMLESS, Marker, has_protectors};
use crate::names;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Marker(Marker),
    /// The life of the slot that is the first operand starts or ends.
    Start,
    End,
    /// Code that may do anything to any memory that it can reach: a call, or another thread that an
    /// atomic operation synchronises with.
    Opaque,
    /// A pointer is put in memory.
    Store,
    /// Checks that were added since the graph was made.
    Unlisted,
    Removed,
}

#[derive(Clone, Copy)]
pub struct Event {
    pub at: Value,
    pub kind: Kind,
    pub block: usize,
    /// The innermost scope with protectors that is open just after it.
    pub scope: Option<Value>,
}

pub struct Node {
    pub block: Block,
    pub events: Range<usize>,
    pub predecessors: Vec<usize>,
    pub successors: Vec<usize>,
    /// No loop around it begins later than this block.
    loop_start: Option<usize>,
}

pub struct Flow {
    pub function: Value,
    /// In reverse postorder.
    pub blocks: Vec<Node>,
    pub events: Vec<Event>,
    block_numbers: HashMap<Block, usize>,
    event_numbers: HashMap<Value, usize>,
    /// For each scope, the one with protectors that was open when it began.
    outer_scopes: HashMap<Value, Option<Value>>,
    removed: Vec<Value>,
}

/// Walks give up after this many steps, which keeps the stage linear in the size of a function.
pub const WALK_LIMIT: usize = 1500;

/// What a walk does after an event.
pub enum Step {
    Continue,
    /// This path is done.
    Stop,
    Fail,
}

fn kind_of(at: Value) -> Option<Kind> {
    if at.is_atomic() {
        return Some(Kind::Opaque);
    }
    if !at.is_call() {
        let is_pointer = |value: Value| value.ty().is_pointer() && !value.is_constant();
        return (at.is(Opcode::LLVMStore) && is_pointer(at.operand(0))).then_some(Kind::Store);
    }
    if let Some(marker) = Marker::of(at) {
        return match marker {
            Marker::RetagAll => Some(Kind::Opaque),
            _ => (!marker.is_claim()).then_some(Kind::Marker(marker)),
        };
    }
    match at.intrinsic() {
        Some(name) if name.starts_with("lifetime.start") => Some(Kind::Start),
        Some(name) if name.starts_with("lifetime.end") => Some(Kind::End),
        Some(name) if name.starts_with("stackrestore") => Some(Kind::Opaque),
        Some(_) => None,
        None if at.has(Position::Function, HARMLESS) || at.is_empty_assembly() => None,
        None => (!names::starts_panic(at)).then_some(Kind::Opaque),
    }
}

impl Flow {
    pub fn new(function: Value) -> Self {
        let order = function.reverse_postorder();
        let block_numbers: HashMap<Block, usize> = order.iter().copied().zip(0..).collect();
        let node = |&block: &Block| Node {
            block,
            events: 0..0,
            predecessors: Vec::new(),
            successors: block.successors().map(|next| block_numbers[&next]).collect(),
            loop_start: None,
        };
        let mut flow = Self {
            function,
            blocks: order.iter().map(node).collect(),
            events: Vec::new(),
            block_numbers,
            event_numbers: HashMap::new(),
            outer_scopes: HashMap::new(),
            removed: Vec::new(),
        };
        let mut open_at_end = Vec::with_capacity(order.len());
        for number in 0..order.len() {
            let scope =
                flow.blocks[number].predecessors.first().and_then(|&from| open_at_end[from]);
            open_at_end.push(flow.add_events(number, scope));
            for next in flow.blocks[number].successors.clone() {
                flow.blocks[next].predecessors.push(number);
                for inside in flow.blocks.get_mut(next..=number).into_iter().flatten() {
                    inside.loop_start = inside.loop_start.max(Some(next));
                }
            }
        }
        flow
    }

    fn add_events(&mut self, block: usize, mut scope: Option<Value>) -> Option<Value> {
        let first = self.events.len();
        for at in self.blocks[block].block.instructions() {
            let Some(kind) = kind_of(at) else { continue };
            match kind {
                Kind::Marker(Marker::Enter) => {
                    self.outer_scopes.insert(at, scope);
                    scope = if has_protectors(at) { Some(at) } else { scope };
                }
                Kind::Marker(Marker::Caught) if has_protectors(at.operand(0)) => {
                    scope = Some(at.operand(0))
                }
                Kind::Marker(Marker::Leave | Marker::Caught) => {
                    scope = self.outer_scopes[&at.operand(0)]
                }
                _ => {}
            }
            self.event_numbers.insert(at, self.events.len());
            self.events.push(Event { at, kind, block, scope });
        }
        self.blocks[block].events = first..self.events.len();
        scope
    }

    /// None if the instruction is no event, or cannot be reached.
    pub fn event(&self, at: Value) -> Option<usize> {
        self.event_numbers.get(&at).copied()
    }

    pub fn block(&self, block: Block) -> Option<usize> {
        self.block_numbers.get(&block).copied()
    }

    /// Whether an event can happen again before one that dominates it does. None is the entry.
    pub fn repeats(&self, event: usize, since: Option<usize>) -> bool {
        self.blocks[self.events[event].block].loop_start > since.map(|at| self.events[at].block)
    }

    /// Whether `scope` is open just after the event.
    pub fn is_inside(&self, event: usize, scope: Value) -> bool {
        std::iter::successors(self.events[event].scope, |inner| self.outer_scopes[inner])
            .any(|open| open == scope)
    }

    /// The instruction stays until [`Self::erase_removed`], so that its handle is not reused, but it
    /// lets go of its pointers at once.
    pub fn remove(&mut self, event: usize) {
        let at = self.events[event].at;
        self.events[event].kind = Kind::Removed;
        for (index, argument) in
            at.arguments().enumerate().filter(|(_, value)| !value.is_constant())
        {
            at.set_operand(index, argument.ty().zero());
        }
        self.removed.push(at);
    }

    /// Puts a new marker, which stands beside the old one, in an event's place.
    pub fn replace(&mut self, event: usize, new: Value) {
        self.remove(event);
        self.events[event] =
            Event { at: new, kind: kind_of(new).expect("a marker"), ..self.events[event] };
        self.event_numbers.insert(new, event);
    }

    pub fn erase_removed(self) {
        self.removed.into_iter().for_each(Value::erase);
    }

    /// Visits the events that can precede `starts`, each of which is a block and the event in it that
    /// the walk begins before. No walk goes past the head of `barrier`. Returns whether it finished.
    pub fn walk_back(
        &self,
        mut starts: Vec<(usize, usize)>,
        barrier: Option<usize>,
        limit: usize,
        mut visit: impl FnMut(usize) -> Step,
    ) -> bool {
        let (mut entered, mut seen) = (HashSet::new(), HashSet::new());
        'paths: while let Some((block, end)) = starts.pop() {
            for event in (self.blocks[block].events.start..end).rev() {
                if !seen.insert(event) {
                    continue 'paths;
                }
                match visit(event) {
                    Step::Continue => {}
                    Step::Stop => continue 'paths,
                    Step::Fail => return false,
                }
            }
            if seen.len() + entered.len() > limit {
                return false;
            }
            let earlier = self.blocks[block].predecessors.iter().filter(|_| Some(block) != barrier);
            starts.extend(
                earlier.filter(|&&from| entered.insert(from)).map(|&from| self.end_of(from)),
            );
        }
        true
    }

    /// Visits the events that can follow one. `returns` says whether a path may reach a `ret`.
    pub fn walk_on(
        &self,
        from: usize,
        returns: bool,
        mut visit: impl FnMut(usize) -> Step,
    ) -> bool {
        let mut starts = vec![(self.events[from].block, from + 1)];
        let (mut entered, mut steps) = (HashSet::new(), 0);
        'paths: while let Some((block, start)) = starts.pop() {
            let node = &self.blocks[block];
            for event in start..node.events.end {
                steps += usize::from(self.events[event].kind != Kind::Removed);
                match visit(event) {
                    Step::Continue => {}
                    Step::Stop => continue 'paths,
                    Step::Fail => return false,
                }
            }
            if steps + entered.len() > WALK_LIMIT
                || (!returns && node.block.terminator().is(Opcode::LLVMRet))
            {
                return false;
            }
            let later = node.successors.iter().filter(|&&next| entered.insert(next));
            starts.extend(later.map(|&next| (next, self.blocks[next].events.start)));
        }
        true
    }

    pub fn before(&self, event: usize) -> (usize, usize) {
        (self.events[event].block, event)
    }

    pub fn end_of(&self, block: usize) -> (usize, usize) {
        (block, self.blocks[block].events.end)
    }
}
