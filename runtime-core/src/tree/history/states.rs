//! The last writes to the bytes of one leaf.

use std::ops::Range;

use smallvec::SmallVec;

use crate::node::Id;
use crate::violation::{Action, Event, Place};

/// An [`Event`] in one word. Sites are aligned, which leaves two bits for the action.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Mark(usize);

impl Mark {
    const ACTIONS: [Action; 4] = [Action::Read, Action::Retag, Action::Write, Action::Release];

    #[inline(always)]
    pub fn new(action: Action, place: Place) -> Self {
        Self(place.0 | Self::ACTIONS.iter().position(|&known| known == action).unwrap_or(2))
    }

    pub fn event(self) -> Event {
        Event { action: Self::ACTIONS[self.0 & 3], place: Place(self.0 & !3) }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct State {
    pub writer: Id,
    pub tip: Id,
    pub time: u64,
    pub written: Mark,
    /// The read that last raised the tip.
    pub frozen: Mark,
}

impl State {
    /// Whether they differ at most in the places that a report would name.
    #[inline(always)]
    pub fn is_like(&self, other: &State) -> bool {
        (self.time, self.writer, self.tip) == (other.time, other.writer, other.tip)
    }
}

/// The bytes of an entry that an operation touches.
#[derive(Clone)]
pub enum Bytes {
    Mask { base: usize, mask: u64 },
    Range(Range<usize>),
}

impl Bytes {
    pub fn ranges(&self) -> impl Iterator<Item = Range<usize>> + use<> {
        let (base, mut mask, mut whole) = match self.clone() {
            Self::Mask { base, mask } => (base, mask, None),
            Self::Range(range) => (0, 0, Some(range)),
        };
        std::iter::from_fn(move || {
            if mask == 0 {
                return whole.take();
            }
            let start = mask.trailing_zeros();
            let length = (mask >> start).trailing_ones();
            mask &= mask.wrapping_add(1 << start);
            Some(base + start as usize..base + (start + length) as usize)
        })
    }
}

#[derive(Clone, Copy)]
pub struct Entry {
    pub mask: u64,
    pub state: State,
}

/// Bytes with no entry have not been written since the allocation's oldest node was born.
#[derive(Default)]
pub struct States {
    pub entries: SmallVec<[Entry; 2]>,
}

impl Clone for States {
    fn clone(&self) -> Self {
        Self { entries: SmallVec::from_slice(&self.entries) }
    }
}

impl States {
    pub fn whole(state: State) -> Self {
        let mut states = Self::default();
        states.entries.push(Entry { mask: u64::MAX, state });
        states
    }

    /// The state of every byte, if they have the same.
    pub fn only(&self) -> Option<State> {
        if let [Entry { mask: u64::MAX, state }] = self.entries[..] { Some(state) } else { None }
    }

    /// Gives some bytes of an entry another state, of the same time.
    pub fn change(&mut self, index: usize, mask: u64, state: State) {
        let entry = &mut self.entries[index];
        if mask == entry.mask {
            entry.state = state;
            return;
        }
        entry.mask &= !mask;
        match self.entries.iter_mut().find(|entry| entry.state == state) {
            Some(entry) => entry.mask |= mask,
            None => self.entries.push(Entry { mask, state }),
        }
    }

    /// Returns the bytes whose state is now like the new one.
    #[inline(always)]
    pub fn write(&mut self, mask: u64, state: State) -> u64 {
        let (mut alike, mut unplaced) = (mask, mask);
        let entries = &mut self.entries[..];
        let (mut index, mut count) = (0, entries.len());
        while index < count {
            let entry = &mut entries[index];
            entry.mask &= !mask;
            if entry.state.is_like(&state) {
                alike |= entry.mask;
                if entry.state.written == state.written {
                    entry.mask |= std::mem::take(&mut unplaced);
                }
            }
            if entry.mask != 0 {
                index += 1;
            } else {
                count -= 1;
                entries[index] = entries[count];
            }
        }
        if unplaced != 0 && count < entries.len() {
            entries[count] = Entry { mask, state };
            count += 1;
        } else if unplaced != 0 {
            self.entries.push(Entry { mask, state });
            return alike;
        }
        if count < self.entries.len() {
            self.entries.truncate(count);
        }
        alike
    }

    /// Passes each state newer than `time` through `map`, which may drop it, and merges equal ones.
    pub fn rewrite(&mut self, time: u64, map: &mut impl FnMut(State) -> Option<State>) {
        let (entries, mut kept) = (&mut self.entries[..], 0);
        for index in 0..entries.len() {
            let Entry { mask, state } = entries[index];
            let Some(state) = (if state.time > time { map(state) } else { Some(state) }) else {
                continue;
            };
            match entries[..kept].iter_mut().find(|entry| entry.state == state) {
                Some(entry) => entry.mask |= mask,
                None => (entries[kept], kept) = (Entry { mask, state }, kept + 1),
            }
        }
        self.entries.truncate(kept);
        if self.entries.spilled() && kept <= self.entries.capacity() / 2 {
            self.entries.shrink_to_fit();
        }
    }
}
