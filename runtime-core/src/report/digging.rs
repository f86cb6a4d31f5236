//! What the tools for digging in need of the loaded files and the terminal.

use std::sync::OnceLock;

use bsan_abi::Provenance;

use super::backtrace::Backtrace;
use super::drawing::Canvas;
use super::loaded::Objects;
use super::output;
use crate::node::Id;
use crate::tree::{Tree, state};
use crate::violation::Place;
use crate::watch::{self, SourceLine};

static ON_REPORT: OnceLock<extern "C" fn()> = OnceLock::new();

/// Lets a fuzzer save the input that it is trying when a report is made. The first call counts.
#[unsafe(no_mangle)]
extern "C" fn __bsan_on_report(callback: extern "C" fn()) {
    _ = ON_REPORT.set(callback);
}

/// Follows the writing of each report.
pub fn after_report() {
    ON_REPORT.get().inspect(|callback| callback());
    watch::at_report();
}

pub fn is_on(place: Place, line: &SourceLine) -> bool {
    Objects::list().site(place).is_some_and(|at| at.line == line.line && at.is_in(&line.file))
}

/// An address in each call that is in progress.
pub fn calls() -> Vec<usize> {
    super::stack::call_addresses()
}

pub fn is_in_entry_point(code: usize) -> bool {
    let name = super::symbols::mangled_name(&Objects::list(), code);
    name.is_some_and(|name| name.starts_with("__bsan_"))
}

/// The stack pointer of the user's innermost frame, and how many frames are inlined inside it.
pub fn users_frame() -> Option<(usize, usize)> {
    let objects = Objects::list();
    let mut calls = super::stack::stack_pointers();
    calls.retain(|(code, _)| objects.hold(*code));
    let addresses: Vec<usize> = calls.iter().map(|(code, _)| *code).collect();
    let backtrace = Backtrace::new(super::symbols::resolve(&objects, &addresses), None);
    backtrace.users_frame().map(|(call, inlined)| (calls[call].1, inlined))
}

pub fn print_backtrace() {
    let backtrace = Backtrace::new(super::symbols::resolve(&Objects::list(), &calls()), None);
    let directory = std::env::current_dir().unwrap_or_default();
    let text = backtrace.render(crate::options::get().backtrace, &directory);
    output::to_stderr(&text.map(|text| text + "\n").unwrap_or_default());
}

pub fn print_heading(place: Place) {
    let directory = std::env::current_dir().unwrap_or_default();
    let location = Objects::list().site(place);
    let at = location.map_or("an unknown place".into(), |at| at.shown(&directory));
    output::to_stderr(&format!("bsan: the pointer at {at}\n"));
}

/// `via` is none for a wildcard.
pub fn print_tree(tree: &Tree, via: Option<Id>, address: usize) {
    let (objects, allocation) = (Objects::list(), tree.describe_allocation());
    let canvas = Canvas {
        allocation: &allocation,
        locate: &|place| objects.site(place),
        current_directory: &std::env::current_dir().unwrap_or_default(),
        colored: false,
    };
    let mut text = if tree.state().has(state::DEAD) {
        canvas.ended()
    } else {
        canvas.whole_tree(&tree.snapshot_of_all(via, address))
    };
    text.extend(watch::trace_of(tree).map(|trace| format!("\n\n{}", canvas.trace(&trace))));
    output::to_stderr(&(text + "\n\n"));
}

pub fn print_untracked(word: Provenance) {
    output::to_stderr(match word {
        Provenance::NONE => "it has no provenance, so it may access nothing\n\n",
        Provenance::WILDCARD => "it was cast from an integer, and no exposed memory is there\n\n",
        _ => "its provenance is unknown, so its accesses are not checked\n\n",
    });
}
