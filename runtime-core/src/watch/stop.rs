//! Stops the program for a debugger: after a report, or when it arrives at a line.
//!
//! The runtime sees a line only through its checks. So an arrival begins with the line's first
//! check, and the next begins when that check is made again.

use std::collections::BTreeMap;
use std::time::Duration;

use super::Operation;
use super::line::{Places, SourceLine};
use crate::lock::Lock;
use crate::options;
use crate::report::{digging, output};
use crate::tree::Tree;
use crate::violation::Event;

/// Tells the debugger that a trap is bsan's.
const STOP_MARK: u64 = u64::from_be_bytes(*b"bsanstop");

/// The value of the option `stop_at`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Stop {
    Never,
    AtReport,
    At(SourceLine),
}

impl Stop {
    pub fn parse(text: &[u8]) -> Result<Self, String> {
        match text {
            b"never" => Ok(Self::Never),
            b"report" => Ok(Self::AtReport),
            _ => {
                SourceLine::parse(text).map(Self::At).ok_or("`never`, `report` or FILE:LINE".into())
            }
        }
    }
}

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
        digging::print_tree(tree, pointer, tree.start() + operation.bytes.start);
        enter_debugger();
    }
}

pub fn at_report() {
    if options::get().stop_at == Stop::AtReport {
        enter_debugger();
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

fn is_being_debugged() -> bool {
    let status = std::fs::read("/proc/thread-self/status").unwrap_or_default();
    let mut lines = status.split(|byte| *byte == b'\n');
    lines
        .find_map(|line| line.strip_prefix(b"TracerPid:"))
        .is_some_and(|id| id.trim_ascii() != b"0")
}

fn enter_debugger() {
    if !is_being_debugged() {
        // SAFETY: it only lets this user's other processes attach, which Yama may otherwise forbid.
        unsafe { libc::prctl(libc::PR_SET_PTRACER, libc::PR_SET_PTRACER_ANY, 0, 0, 0) };
        let id = std::process::id();
        output::to_stderr(&format!(
            "bsan: waiting for a debugger, such as `cargo bsan gdb -p {id}`\n"
        ));
        while !is_being_debugged() {
            std::thread::sleep(Duration::from_millis(50));
        }
    }
    // `rustc-flags/include/bsan.gdb` reads these registers, and selects the frame.
    let (mark, (frame, inlined)) = digging::users_frame().map_or((0, (0, 0)), |it| (STOP_MARK, it));
    // SAFETY: the debugger takes the trap. Unlike `raise`, it cannot be blocked.
    unsafe { std::arch::asm!("int3", "nop", in("rax") mark, in("rdi") frame, in("rsi") inlined) };
}
