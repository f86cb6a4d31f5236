//! Stops the program for a debugger: after a report, or when it arrives at a line.
//!
//! The runtime sees a line only through its checks. So an arrival begins with the line's first
//! check, and the next begins when that check is made again.

use std::collections::BTreeMap;

use super::Operation;
use super::line::Places;
use crate::store::Tree;
use crate::sys::lock::Lock;
use bsan_report::options;
use bsan_report::options::Stop;
use bsan_report::violation::Event;
use bsan_report::{SourceLine, debugger};
use bsan_report::{digging, output};

pub struct Arrivals {
    places: Places,
    count: u64,
    /// For each code address that has been met, whether it is in one of the runtime's entry points.
    is_entry: BTreeMap<usize, bool>,
    /// Each thread's latest.
    latest: BTreeMap<i32, Arrival>,
}

struct Arrival {
    first: Event,
    /// The calls in progress at `first`. Library code that the line calls shares the line's place, so
    /// only these tell a loop's next turn from more of the same turn.
    calls: Vec<usize>,
    has_left_line: bool,
}

/// It is locked after a tree, never before.
pub static ARRIVALS: Lock<Arrivals> = Lock::new(Arrivals {
    places: Places::new(),
    count: 0,
    is_entry: BTreeMap::new(),
    latest: BTreeMap::new(),
});

impl Arrivals {
    /// Returns whether the event begins an arrival.
    fn see(&mut self, event: Event, line: &SourceLine) -> bool {
        // SAFETY: `gettid` has no preconditions.
        let thread = unsafe { libc::gettid() };
        let is_on_line = self.places.is_on(event.place, line);
        let latest = self.latest.get_mut(&thread);
        if !latest.as_ref().map_or(is_on_line, |latest| latest.first == event) {
            latest.into_iter().for_each(|latest| latest.has_left_line |= !is_on_line);
            return false;
        }
        // The runtime's own calls vary with the path that the check took.
        let mut calls = digging::calls();
        let is_entry = |&call: &usize| {
            *self.is_entry.entry(call).or_insert_with(|| digging::is_in_entry_point(call))
        };
        calls.drain(..calls.iter().position(is_entry).map_or(0, |entry| entry + 1));
        let is_new = latest.is_none_or(|latest| latest.has_left_line || latest.calls == calls);
        if is_new {
            self.count += 1;
            self.latest.insert(thread, Arrival { first: event, calls, has_left_line: false });
        }
        is_new
    }
}

pub(super) fn count(tree: &Tree, operation: &Operation) {
    let options = options::get();
    let Stop::At(line) = &options.stop_at else { return };
    let mut arrivals = ARRIVALS.lock();
    let is_due = arrivals.see(operation.event, line) && arrivals.count == options.stop_arrival;
    drop(arrivals);
    if is_due {
        output::to_stderr(&format!("bsan: arrival {} at {line}\n", options.stop_arrival));
        let pointer = operation.made.or(operation.via);
        super::print_tree(tree, pointer, tree.start() + operation.bytes.start);
        debugger::enter();
    }
}

pub(super) extern "C" fn warn_if_not_reached() {
    let options = options::get();
    let count = ARRIVALS.lock().count;
    if let Stop::At(line) = &options.stop_at
        && count < options.stop_arrival
    {
        output::to_stderr(&format!(
            "warning: bsan did not stop at {line}: it saw {count} of {} arrivals there. \
             Only a line that makes a check is seen\n",
            options.stop_arrival
        ));
    }
}
