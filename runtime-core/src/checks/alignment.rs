//! Addresses that lack the alignment which the compiler claims for them.

use bsan_abi::Site;
use bsan_abi::checks::{Claim, Purpose, Switch};
use bsan_report::fault::Fault;

use super::report;

#[unsafe(no_mangle)]
extern "C" fn __bsan_misaligned(address: usize, claim: Claim, site: *const Site) {
    let (alignment, purpose) = (claim.alignment() as usize, claim.purpose());
    if address == 0 {
        report(Switch::InvalidValues, site, || Fault::Null {
            is_reference: purpose == Purpose::Reference,
        });
    } else {
        report(Switch::Misalignment, site, || Fault::Misaligned { address, alignment, purpose });
    }
}
