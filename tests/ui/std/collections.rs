//! Safe code over the standard collections, each held against a simpler one.

include!("../../support/cases.rs");

use std::cmp::Reverse;
use std::collections::*;

/// A fixed sequence of pseudo-random numbers below `limit`.
fn numbers(count: usize, limit: u64) -> impl Iterator<Item = u64> {
    let next = |state: &u64| Some(state.wrapping_mul(6364136223846793005).wrapping_add(1));
    std::iter::successors(Some(7), next).map(move |state| (state >> 33) % limit).take(count)
}

fn maps_agree() {
    let (mut hashed, mut ordered) = (HashMap::new(), BTreeMap::new());
    for (step, key) in numbers(4000, 600).enumerate() {
        if step % 3 == 2 {
            assert_eq!(hashed.remove(&key), ordered.remove(&key));
        } else {
            hashed.entry(key).or_insert_with(String::new).push('x');
            ordered.entry(key).or_insert_with(String::new).push('x');
        }
    }
    hashed.retain(|key, text| (text.push('!'), key % 5 != 0).1);
    ordered.retain(|key, text| (text.push('!'), key % 5 != 0).1);
    let mut upper = ordered.split_off(&300);
    let all_at_once: Vec<&mut String> = upper.range_mut(350..).map(|(_, text)| text).collect();
    all_at_once.into_iter().for_each(|text| text.shrink_to_fit());
    ordered.append(&mut upper);
    assert!(ordered.len() > 100);
    assert_eq!(hashed.clone().into_iter().collect::<BTreeMap<_, _>>(), ordered);
    assert_eq!(hashed.drain().count(), ordered.into_values().rev().count());
}

fn sets_agree() {
    let (left, right): (BTreeSet<_>, BTreeSet<_>) =
        (numbers(200, 300).collect(), numbers(300, 250).collect());
    let hashed = |set: &BTreeSet<u64>| set.iter().copied().collect::<HashSet<_>>();
    assert_eq!(hashed(&(&left & &right)), &hashed(&left) & &hashed(&right));
    assert_eq!(hashed(&(&left ^ &right)), &hashed(&left) ^ &hashed(&right));
}

fn queues_agree() {
    let (mut ring, mut list) = (VecDeque::new(), LinkedList::new());
    for number in numbers(1500, 100) {
        match number % 5 {
            0 => assert_eq!(ring.pop_front(), list.pop_front()),
            1 => assert_eq!(ring.pop_back(), list.pop_back()),
            2 => (ring.push_front(Box::new(number)), list.push_front(Box::new(number))).0,
            _ => (ring.push_back(Box::new(number)), list.push_back(Box::new(number))).0,
        }
    }
    ring.iter_mut().chain(&mut list).for_each(|number| **number += 1);
    ring.rotate_left(17);
    let mut tail = list.split_off(17);
    tail.append(&mut list);
    assert!(ring.make_contiguous().iter().eq(&tail));
    assert!(ring.drain(5..50).eq(tail.into_iter().skip(5).take(45)));
}

fn sorts_agree() {
    let words: Vec<String> = numbers(1200, 5000).map(|number| format!("{number:x}")).collect();
    let (mut stable, mut unstable) = (words.clone(), words.iter().collect::<Vec<_>>());
    stable.sort();
    assert_eq!(*unstable.select_nth_unstable(600).1, &stable[600]);
    unstable.sort_unstable();
    let mut heap: BinaryHeap<_> = words.into_iter().map(Reverse).collect::<BinaryHeap<_>>().clone();
    heap.peek_mut().unwrap().0.shrink_to_fit();
    assert!(std::iter::from_fn(|| heap.pop()).map(|word| word.0).eq(stable.clone()));
    stable.sort_by_cached_key(String::len);
    assert!(stable.is_sorted_by_key(String::len));
}

fn vector_surgery() {
    let mut items: Vec<Box<u32>> = (0..20).map(Box::new).collect();
    let removed: Vec<_> = items.splice(2..5, (100..106).map(Box::new)).collect();
    items.extend_from_within(..3);
    items.retain_mut(|item| (**item /= 2, **item != 4).1);
    items.dedup();
    let odd: Vec<_> = items.extract_if(.., |item| **item % 2 == 1).collect();
    items.insert(1, Box::new(77));
    items.swap_remove(0);
    let [first, last] = items.get_disjoint_mut([0, 3]).unwrap();
    std::mem::swap(first, last);
    let in_place: Vec<usize> = items.into_iter().map(|item| *item as usize).collect();
    assert_eq!((removed.len(), odd.len()), (3, 5));
    assert_eq!(in_place, [52, 77, 50, 50, 2, 6, 8, 0]);
}

fn slice_views() {
    let mut grid: Vec<u16> = (0..24).collect();
    let mut rows: Vec<&mut [u16]> = grid.chunks_exact_mut(6).collect();
    let (top, bottom) = rows.split_at_mut(2);
    top[0].swap_with_slice(bottom[1]);
    top[1].reverse();
    bottom[0].copy_within(..3, 2);
    grid.split_mut(|cell| cell % 7 == 0).for_each(|run| run.sort_unstable());
    assert_eq!(grid.windows(2).count(), 23);
    assert_eq!(grid.iter().sum::<u16>(), 270);
}

cases![maps_agree, sets_agree, queues_agree, sorts_agree, vector_surgery, slice_views];
