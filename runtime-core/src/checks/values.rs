//! Values that their type does not allow, or that were never written.

use bsan_abi::checks::{Origin, Purpose, Rule, Sort, Switch};
use bsan_abi::entry::Family;
use bsan_abi::{Site, Thread};
use bsan_report::fault::Fault;
use bsan_report::violation::{Action, Allocation, Place, Problem, Storage};

use super::report;
use crate::allocations::{published, stale};
use crate::model::describe::describe_allocation;
use crate::ops::attempt::Attempt;
use crate::ops::enter::{Outcome, run};
use crate::store::{State, Tree};

#[unsafe(no_mangle)]
extern "C" fn __bsan_bad_value(
    address: usize,
    value: u64,
    rule: &Rule,
    origin: u64,
    site: *const Site,
    marks: u64,
) {
    let mut is_unwritten = false;
    if marks != 0 && bsan_report::switches::is_on(Switch::UninitialisedReads) {
        run(|thread, _| {
            let outcome = check_marks(thread, site, address, rule, rule.origin(origin), marks);
            is_unwritten = outcome.is_err();
            outcome
        });
    }
    if is_unwritten || rule.allows(value) {
        return;
    }
    if rule.sort == Sort::Pointer && value != 0 {
        let (address, alignment) = (value as usize, rule.clear_bits as usize + 1);
        report(Switch::Misalignment, site, || Fault::Misaligned {
            address,
            alignment,
            purpose: Purpose::Reference,
        });
    } else {
        report(Switch::InvalidValues, site, || Fault::Invalid { value, rule: Box::new(*rule) });
    }
}

fn check_marks(
    thread: &Thread,
    site: *const Site,
    address: usize,
    rule: &Rule,
    origin: Origin,
    marks: u64,
) -> Outcome {
    // Of a site's flags, none is about this.
    let site = site.map_addr(|site| site & !Site::FLAGS);
    let attempt = Attempt::new(thread, Action::Read, site, address, rule.size.into());
    let problem = |local| Problem::Fault(Fault::Unwritten { marks, local });
    match origin {
        Origin::Local(declared) => attempt.fail(problem(Place(declared))),
        Origin::Pointer(tag) => match Tree::of(tag) {
            Some((tree, _)) if !may_have_unseen_writes(&tree, attempt.event.place) => {
                let allocation = Allocation { ended: None, ..describe_allocation(&tree) };
                attempt.fail_in_block(problem(Place::default()), allocation)
            }
            _ => Ok(()),
        },
    }
}

/// Whether unchecked code or the kernel may know where the allocation is. It may have written the fill's
/// own value there.
fn may_have_unseen_writes(tree: &Tree, place: Place) -> bool {
    tree.has(State::ESCAPED | State::EXPOSED)
        || tree.root.storage() == Storage::Heap(Family::Unchecked)
        || published::leads_to(tree.root)
        || stale::may_have_exposed(tree.root, place)
}
