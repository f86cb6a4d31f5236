//! An [`Event`] in 32 bits, since the history holds two for each state.
//!
//! Sites lie in the few regions of memory that hold checked modules. The top byte of a mark numbers
//! the region, and the rest is the offset in it. Sites are aligned, which leaves two bits for the action.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use bsan_report::violation::{Action, Event, Place};

const REGION_SHIFT: u32 = 24;
const OFFSET: usize = (1 << REGION_SHIFT) - 1;
const ACTIONS: [Action; 4] = [Action::Read, Action::Retag, Action::Write, Action::Release];

/// A hash table of the regions' starts. The first is always the one at zero; elsewhere zero is free.
static REGIONS: [AtomicUsize; 256] = [const { AtomicUsize::new(0) }; 256];

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Mark(u32);

impl Mark {
    #[inline(always)]
    pub fn new(action: Action, place: Place) -> Self {
        let action = ACTIONS.iter().position(|&known| known == action).unwrap_or(2) as u32;
        let is_at_home = REGIONS[home(place)].load(Relaxed) == place.0 & !OFFSET;
        Self(if is_at_home { place.0 as u32 } else { displaced(place) } | action)
    }

    #[inline(always)]
    pub fn is_write(self) -> bool {
        ACTIONS[self.0 as usize & 3] == Action::Write
    }

    pub fn hash(self) -> usize {
        self.0 as usize >> 3
    }

    pub fn event(self) -> Event {
        let start = REGIONS[(self.0 >> REGION_SHIFT) as usize].load(Relaxed);
        let place = Place(start | self.0 as usize & OFFSET & !3);
        Event { action: ACTIONS[self.0 as usize & 3], place }
    }
}

#[inline(always)]
fn home(place: Place) -> usize {
    (place.0 >> REGION_SHIFT) % REGIONS.len()
}

/// Once the table is full, the place is unknown.
#[cold]
fn displaced(place: Place) -> u32 {
    let start = place.0 & !OFFSET;
    let is_ours = |&index: &usize| match REGIONS[index].load(Relaxed) {
        0 => REGIONS[index]
            .compare_exchange(0, start, Relaxed, Relaxed)
            .err()
            .is_none_or(|won| won == start),
        taken => taken == start,
    };
    let found = (home(place).max(1)..REGIONS.len()).chain(1..home(place)).find(is_ours);
    found.map_or(0, |index| (index << REGION_SHIFT | place.0 & OFFSET) as u32)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn places_whose_low_bits_are_equal_stay_apart() {
        let places =
            [0, 0x40, 0x5500_0000_0040, 0x55aa_ff12_3440, 0x7f00_ff12_3440, 0x7f01_ff12_3440];
        let events =
            places.map(|place| ACTIONS.map(|action| Event { action, place: Place(place) }));
        let marks = events.map(|events| events.map(|event| Mark::new(event.action, event.place)));
        assert_eq!(marks.map(|marks| marks.map(Mark::event)), events);
    }
}
