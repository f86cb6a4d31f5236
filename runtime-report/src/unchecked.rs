//! Tells `cargo bsan` which unchecked libraries were given pointers.

use std::collections::BTreeSet;
use std::sync::Once;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use serde_json::json;

use crate::loaded::Objects;
use crate::unnoticed::unnoticed;
use crate::{journal, stack, symbols};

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

/// Called for each checked module as it is loaded.
pub fn note_checked_code() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        journal::count_checked_program();
        if journal::is_kept_for_this_process() {
            // SAFETY: the handler takes no arguments and stays loaded until the process ends.
            unnoticed(|| unsafe { libc::atexit(tell_callees_now) });
        }
    });
}

pub extern "C" fn tell_callees_now() {
    let busy = &bsan_abi::Thread::current().busy;
    // A signal handler may exit from inside the runtime.
    if journal::is_kept_for_this_process() && !busy.replace(true) {
        unnoticed(|| stack::run_on_large_stack(&mut tell_callees));
        busy.set(false);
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
        } else if !crate::options::is_hosted() {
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
