//! The last writes to the bytes of one leaf.

use std::ops::Range;
use std::rc::Rc;

use crate::store::mark::Mark;
use crate::store::node::Id;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct LastWrite {
    pub writer: Id,
    pub tip: Id,
    pub time: u64,
    pub written: Mark,
    /// The read that last raised the tip.
    pub frozen: Mark,
}

impl LastWrite {
    /// Whether they differ at most in the places that a report would name.
    #[inline(always)]
    pub fn is_like(&self, other: &LastWrite) -> bool {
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

#[derive(Clone, Copy, Default)]
pub struct Entry {
    pub mask: u64,
    pub state: LastWrite,
}

/// Bytes with no entry have not been written since the allocation's oldest node was born. The entries
/// in use come first, and the others have empty masks. A clone shares them until one is changed.
#[derive(Clone)]
pub struct Entries(Rc<[Entry]>);

/// There are few sizes, because a block that is outgrown can be used again only at its own.
fn room_for(count: usize) -> usize {
    if count <= 2 { 2 } else { count.next_power_of_two().max(8) }
}

impl Default for Entries {
    #[inline(always)]
    fn default() -> Self {
        Self(Rc::new([Entry::default(); 2]))
    }
}

impl Entries {
    pub fn whole(state: LastWrite) -> Self {
        Self(Rc::new([Entry { mask: u64::MAX, state }, Entry::default()]))
    }

    #[inline(always)]
    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.0.iter().take_while(|entry| entry.mask != 0)
    }

    #[inline(always)]
    pub fn get(&self, index: usize) -> Option<&Entry> {
        self.0.get(index).filter(|entry| entry.mask != 0)
    }

    /// The state of every byte, if they have the same.
    #[inline(always)]
    pub fn only(&self) -> Option<&LastWrite> {
        self.0.first().filter(|entry| entry.mask == u64::MAX).map(|entry| &entry.state)
    }

    #[inline(always)]
    fn own(&mut self) -> &mut [Entry] {
        if Rc::get_mut(&mut self.0).is_none() {
            self.resize(self.0.len());
        }
        Rc::get_mut(&mut self.0).expect("they were just made its own")
    }

    #[inline(never)]
    fn resize(&mut self, room: usize) {
        self.0 = (0..room).map(|index| self.0.get(index).copied().unwrap_or_default()).collect();
    }

    /// `index` is at most the number of entries in use.
    #[inline(always)]
    fn put(&mut self, index: usize, entry: Entry) {
        if index == self.0.len() {
            self.resize(room_for(index + 1));
        }
        self.own()[index] = entry;
    }

    /// Gives some bytes of an entry another state, of the same time.
    pub fn change(&mut self, index: usize, mask: u64, state: LastWrite) {
        let entry = &mut self.own()[index];
        if mask == entry.mask {
            entry.state = state;
            return;
        }
        entry.mask &= !mask;
        let place = self.entries().take_while(|entry| entry.state != state).count();
        let mask = mask | self.get(place).map_or(0, |equal| equal.mask);
        self.put(place, Entry { mask, state });
    }

    /// Returns the bytes whose state is now like the new one.
    #[inline(always)]
    pub fn write(&mut self, mask: u64, state: LastWrite) -> u64 {
        let (mut alike, mut unplaced, mut emptied) = (mask, mask, 0_u64);
        let (entries, mut count) = (self.own(), 0);
        for entry in entries.iter_mut().take_while(|entry| entry.mask != 0) {
            entry.mask &= !mask;
            if entry.state.is_like(&state) {
                alike |= entry.mask;
                if entry.state.written == state.written {
                    entry.mask |= std::mem::take(&mut unplaced);
                }
            }
            emptied |= u64::from(entry.mask == 0) << count;
            count += 1;
        }
        if unplaced != 0 && emptied == 0 {
            self.put(count, Entry { mask, state });
            return alike;
        }
        if unplaced != 0 {
            entries[emptied.trailing_zeros() as usize] = Entry { mask, state };
            emptied &= emptied - 1;
        }
        while let Some(gap) = emptied.checked_ilog2() {
            (count, emptied) = (count - 1, emptied ^ 1 << gap);
            entries[gap as usize] = entries[count];
            entries[count].mask = 0;
        }
        alike
    }

    /// Passes each state newer than `time` through `map`, which may drop it, and merges equal ones.
    /// Returns how many there were.
    pub fn rewrite(
        &mut self,
        time: u64,
        map: &mut impl FnMut(LastWrite) -> Option<LastWrite>,
    ) -> usize {
        let (entries, mut count, mut kept) = (self.own(), 0, 0);
        while let Some(entry) = entries.get_mut(count).filter(|entry| entry.mask != 0) {
            let (mask, state) = (std::mem::take(&mut entry.mask), entry.state);
            count += 1;
            let Some(state) = (if state.time > time { map(state) } else { Some(state) }) else {
                continue;
            };
            match entries[..kept].iter_mut().find(|entry| entry.state == state) {
                Some(entry) => entry.mask |= mask,
                None => (entries[kept], kept) = (Entry { mask, state }, kept + 1),
            }
        }
        if kept > 0 && room_for(kept) < entries.len() {
            self.resize(room_for(kept));
        }
        count
    }
}
