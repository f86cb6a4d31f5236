//! What the tools for digging in need of the loaded files and the terminal.

use std::sync::OnceLock;

use bsan_abi::Provenance;

use crate::backtrace::Backtrace;
use crate::details::Details;
use crate::drawing::Canvas;
use crate::loaded::Objects;
use crate::options::{self, Stop};
use crate::output;
use crate::source_line::SourceLine;
use crate::violation::{Allocation, Place};

static ON_REPORT: OnceLock<extern "C" fn()> = OnceLock::new();

/// Lets a fuzzer save the input that it is trying when a report is made. The first call counts.
#[unsafe(no_mangle)]
extern "C" fn __bsan_on_report(callback: extern "C" fn()) {
    _ = ON_REPORT.set(callback);
}

/// Follows the writing of each report.
pub fn after_report() {
    ON_REPORT.get().inspect(|callback| callback());
    if options::get().stop_at == Stop::AtReport {
        crate::debugger::enter();
    }
}

pub fn is_on(place: Place, line: &SourceLine) -> bool {
    Objects::list().site(place).is_some_and(|at| at.line == line.line && at.is_in(&line.file))
}

/// An address in each call that is in progress.
pub fn calls() -> Vec<usize> {
    crate::stack::call_addresses()
}

pub fn is_in_entry_point(code: usize) -> bool {
    let name = crate::symbols::mangled_name(&Objects::list(), code);
    name.is_some_and(|name| name.starts_with("__bsan_"))
}

pub fn print_backtrace() {
    let backtrace = Backtrace::new(crate::symbols::resolve(&Objects::list(), &calls()), None);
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

/// An allocation that has ended has no tree.
pub fn print_tree(allocation: &Allocation, details: &Details) {
    let objects = Objects::list();
    let canvas = Canvas {
        allocation,
        locate: &|place| objects.site(place),
        current_directory: &std::env::current_dir().unwrap_or_default(),
        colored: false,
    };
    let mut text = details.tree.as_ref().map_or_else(|| canvas.ended(), |it| canvas.whole_tree(it));
    text.extend(details.trace.as_ref().map(|trace| format!("\n\n{}", canvas.trace(trace))));
    output::to_stderr(&(text + "\n\n"));
}

pub fn print_untracked(word: Provenance) {
    output::to_stderr(match word {
        Provenance::NONE => "it has no provenance, so it may access nothing\n\n",
        Provenance::WILDCARD => "it was cast from an integer, and no exposed memory is there\n\n",
        _ => "its provenance is unknown, so its accesses are not checked\n\n",
    });
}
