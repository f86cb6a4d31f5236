//! Gives one place to slots whose lives do not overlap. Only LLVM's usual code generator does so itself,
//! and without that a frame would hold the variables of all its inlined calls at once.

use std::collections::BTreeSet;

use hashbrown::{HashMap, HashSet};

use crate::ir::{Block, Builder, Value};

/// A slot that starts while so many are live keeps its own place, which bounds the time.
const MAX_LIVE: usize = 200;

pub fn share(function: Value) {
    let module = function.module();
    let conflicts = conflicts(function);
    let slots = function.entry().instructions().filter(|slot| conflicts.contains_key(slot));
    let mut slots: Vec<(u64, Value)> =
        slots.filter_map(|slot| Some((module.fixed_size(slot)?, slot))).collect();
    slots.sort_by_key(|&(size, _)| std::cmp::Reverse(size));
    // Each place is its first slot, which is the largest.
    let mut places: Vec<Vec<Value>> = Vec::new();
    let mut place_of: HashMap<Value, usize> = HashMap::new();
    for (_, slot) in slots {
        let taken: HashSet<usize> =
            conflicts[&slot].iter().filter_map(|other| place_of.get(other).copied()).collect();
        let free = (0..places.len()).find(|place| !taken.contains(place)).unwrap_or(places.len());
        places.resize_with(places.len().max(free + 1), Vec::new);
        places[free].push(slot);
        place_of.insert(slot, free);
    }
    for members in places.iter().filter(|members| members.len() > 1) {
        let frame = Builder::before(function.entry().start());
        let size = module.fixed_size(members[0]).expect("only such slots were listed");
        let alignment = members.iter().fold(1, |most, slot| slot.alignment().max(most));
        let place = frame.alloca(module.int(8).array(size)).aligned(alignment);
        for &slot in members {
            let marks: Vec<Value> =
                slot.users().filter(|user| user.calls_intrinsic("lifetime")).collect();
            marks.into_iter().for_each(Value::erase);
            slot.replace_with(place);
            slot.erase();
        }
    }
}

/// For each slot whose life has a start, the slots that may be live at the same time.
fn conflicts(function: Value) -> HashMap<Value, HashSet<Value>> {
    let order = function.reverse_postorder();
    let marks_of = |block: &Block| {
        let marks = block.instructions().filter(|at| at.calls_intrinsic("lifetime"));
        marks.map(|at| (at.operand(0), at.calls_intrinsic("lifetime.start"))).collect()
    };
    let marks: Vec<Vec<(Value, bool)>> = order.iter().map(marks_of).collect();
    let numbers: HashMap<Block, usize> = order.iter().copied().zip(0..).collect();
    let mut live_in: Vec<HashSet<Value>> = vec![HashSet::new(); order.len()];
    let mut conflicts: HashMap<Value, HashSet<Value>> = HashMap::new();
    let mut left_out = HashSet::new();
    let mut pending: BTreeSet<usize> = (0..order.len()).collect();
    while let Some(block) = pending.pop_first() {
        let mut live = live_in[block].clone();
        for &(slot, starts) in &marks[block] {
            if starts && (live.len() >= MAX_LIVE || left_out.contains(&slot)) {
                left_out.insert(slot);
            } else if starts {
                conflicts.entry(slot).or_default().extend(&live);
                live.iter().for_each(|&other| _ = conflicts.entry(other).or_default().insert(slot));
                live.insert(slot);
            } else {
                live.remove(&slot);
            }
        }
        // Nothing starts in a block that only gives up, and many lives run into it.
        let matters =
            |&next: &usize| !marks[next].is_empty() || order[next].successors().next().is_some();
        for next in order[block].successors().map(|next| numbers[&next]).filter(matters) {
            let count = live_in[next].len();
            live_in[next].extend(&live);
            pending.extend((live_in[next].len() > count).then_some(next));
        }
    }
    conflicts.retain(|slot, _| !left_out.contains(slot));
    conflicts
}
