//! Tells `cargo bsan` what went unchecked: the libraries that were given pointers, and what a limit
//! made bsan give up.

use std::collections::BTreeSet;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicUsize};

use serde_json::json;

use super::loaded::Objects;
use super::{journal, symbols};

/// What glibc links into each program, apart from names that begin with `_`.
const STATIC_LIBC: [&str; 3] = ["atexit", "at_quick_exit", "pthread_atfork"];
/// Each takes a search of a symbol table.
const MAX_FUNCTIONS_NAMED: usize = 64;

/// A callee from each page of code. They are only looked at when the process or a library ends, since
/// asking the loader at a call could deadlock.
static CALLEES: [AtomicUsize; 4096] = [const { AtomicUsize::new(0) }; _];

#[inline(always)]
pub fn note_callee(address: usize) {
    const PLACES_TRIED: usize = 4;
    let page = address >> 12;
    for place in (page..page + PLACES_TRIED).map(|index| &CALLEES[index % CALLEES.len()]) {
        match place.load(Relaxed) {
            0 => return place.store(address, Relaxed),
            known if known >> 12 == page => return,
            _ => {}
        }
    }
}

pub fn tell_callees() {
    if !journal::is_kept_for_this_process() {
        return;
    }
    let objects = Objects::list();
    let (mut libraries, mut linked_in) = (BTreeSet::new(), Vec::new());
    for callee in CALLEES.iter().map(|place| place.swap(0, Relaxed)).filter(|callee| *callee != 0) {
        let Some(object) = objects.0.iter().find(|it| it.contains(callee) && !it.is_system())
        else {
            continue;
        };
        if objects.is_checked_function(callee) {
            continue;
        } else if object.is_library() {
            libraries.insert(object.file_name());
        } else if !crate::hosted::is_on() {
            linked_in.push(callee);
        }
    }
    let names = linked_in.into_iter().take(MAX_FUNCTIONS_NAMED);
    let names = names.filter_map(|callee| symbols::mangled_name(&objects, callee));
    let functions: Vec<_> =
        names.filter(|name| is_users(name)).map(|name| symbols::demangle(&name)).collect();
    if !libraries.is_empty() || !functions.is_empty() {
        journal::append(&json!({"unchecked": {"libraries": libraries, "functions": functions}}));
    }
}

fn is_users(symbol: &str) -> bool {
    (!symbol.starts_with('_') || symbol.starts_with("_Z")) && !STATIC_LIBC.contains(&symbol)
}

#[derive(Clone, Copy)]
pub enum Limit {
    HugeAllocation,
    Layouts,
    ExposedPointers,
    Forsaken,
    InterruptedThread,
    CancellableThread,
}

/// Takes no lock and allocates nothing.
#[cold]
#[inline(never)]
pub fn note_limit(limit: Limit) {
    static TOLD: AtomicU32 = AtomicU32::new(0);
    macro_rules! line {
        ($($text:literal)*) => { concat!("{\"limit\":\"", $($text,)* "\"}\n") };
    }
    let bit = 1 << limit as u32;
    if TOLD.fetch_or(bit, Relaxed) & bit != 0 {
        return;
    }
    crate::system::unnoticed(|| {
        journal::append_line(match limit {
            Limit::HugeAllocation => line!("aliasing in an allocation of 4 GiB or more"),
            Limit::Layouts => line!("the cells of types past the first million"),
            Limit::ExposedPointers => line!(
                "casts from integers into an allocation that had too many exposed pointers to follow"
            ),
            Limit::Forsaken => line!(
                "aliasing in an allocation that was in use during a `fork` or a jump out of a "
                "signal handler"
            ),
            Limit::InterruptedThread => line!(
                "a thread whose signal handler did not go back, and from then on the arguments "
                "and integer casts of all threads"
            ),
            Limit::CancellableThread => line!(
                "a thread that allowed asynchronous cancellation, and from then on the arguments "
                "and integer casts of all threads"
            ),
        })
    });
}
