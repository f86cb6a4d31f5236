//! Spares an access the protectors that know of it already. A recursion that passes on two references
//! into one allocation has a foreign protector for each level.

use std::ops::Range;

use super::ancestry::{NEAR, nearby_ancestor};
use crate::store::history::Informed;
use crate::store::ranges::contains;
use crate::store::{Flag, Id, Nursery, Tree};

const MAX_RECORDS: usize = 64;

/// Whether there are enough protectors for a record to be worth it.
#[inline(always)]
pub fn is_deep(tree: &Tree) -> bool {
    tree.protectors().nth(NEAR).is_some()
}

/// The most that the records say about an access.
#[inline(never)]
pub fn find(tree: &Tree, via: Id, bytes: &Range<usize>, is_write: bool) -> Option<Informed> {
    let records = tree.existing_history()?.rare.as_ref()?.informed.iter();
    let alike = records.filter(|it| it.is_write == is_write && contains(&it.bytes, bytes));
    let mut best: Option<Informed> = None;
    for record in alike {
        let Some(horizon) = horizon_for(record, via) else { continue };
        let worth = (horizon, record.bytes.len());
        if best.as_ref().is_none_or(|best| worth >= (best.horizon, best.bytes.len())) {
            best = Some(Informed { via, horizon, bytes: record.bytes.clone(), is_write });
        }
    }
    best
}

/// A record holds for a nearby node too, short of the protectors that are above only one of the two.
#[inline(always)]
fn horizon_for(record: &Informed, via: Id) -> Option<u32> {
    let shared = nearby_ancestor(record.via, via)?;
    let mut horizon = record.horizon;
    for mut node in [record.via, via] {
        while node != shared {
            if node.is(Flag::PROTECTED) {
                horizon = horizon.min(node.serial.get() - 1);
            }
            node = node.parent.get();
        }
    }
    Some(horizon)
}

#[inline(never)]
pub fn record(tree: &Tree, nursery: &mut Nursery, new: Informed) {
    let records = &mut tree.history(nursery).rare.get_or_insert_default().informed;
    let is_outdone = |old: &Informed| {
        old.is_write == new.is_write
            && contains(&new.bytes, &old.bytes)
            && nearby_ancestor(old.via, new.via).is_some()
    };
    match records.iter().position(is_outdone) {
        Some(index) => _ = records.remove(index),
        None if records.len() == MAX_RECORDS => _ = records.remove(0),
        None => {}
    }
    records.push(new);
}

/// Follows a change that may make a protector forbid a write of the bytes.
pub fn withdraw(tree: &Tree, protector: Id, bytes: &Range<usize>) {
    let rare = tree.existing_history().and_then(|history| history.rare.as_mut());
    for record in rare.into_iter().flat_map(|rare| &mut rare.informed) {
        if record.is_write && record.bytes.start < bytes.end && bytes.start < record.bytes.end {
            record.horizon = record.horizon.min(protector.serial.get() - 1);
        }
    }
}
