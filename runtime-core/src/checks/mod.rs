//! The checks that need no borrow tree, each with its entry points. Inline code has mostly decided
//! already, so these only ask whether the report is wanted, and gather its facts.

mod alignment;
mod bindings;
mod leaks;
mod promises;
mod values;

use bsan_abi::Site;
use bsan_abi::checks::{Switch, Switches};
use bsan_report::fault::Fault;
use bsan_report::switches::is_on;
use bsan_report::violation::{Action, Problem};

use crate::ops::attempt::Attempt;
use crate::ops::enter::run;

#[unsafe(no_mangle)]
extern "C" fn __bsan_switches() -> Switches {
    let marked_bytes = bsan_report::options::get().uninitialised_bytes;
    Switches {
        marked_bytes: if is_on(Switch::UninitialisedReads) { marked_bytes } else { 0 },
        finds_leaks: is_on(Switch::Leaks) && leaks::watch_exit(),
        is_strict_about_c: is_on(Switch::StrictCAlignment),
    }
}

/// Reports a fault that concerns no allocation.
#[cold]
fn report(switch: Switch, site: *const Site, fault: impl FnOnce() -> Fault) {
    if is_on(switch) {
        run(|thread, _| {
            Attempt::new(thread, Action::Read, site, 0, 0).fail(Problem::Fault(fault()))
        });
    }
}
