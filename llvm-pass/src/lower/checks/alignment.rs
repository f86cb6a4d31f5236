//! Checks of alignment.

use bsan_abi::checks::{Claim, Purpose};

use super::super::Lowering;
use super::check;
use crate::ir::{Builder, Value};
use crate::markers::{Marker, TOLERATED_NOTE};

impl Lowering<'_> {
    pub(super) fn lower_aligned(&mut self, builder: &Builder, at: Value) {
        let claim = Claim(at.operand(1).unsigned().expect("the claim is constant"));
        let name = if claim.refuses_null() { "aligned_reference" } else { "aligned" };
        let arguments = [builder.to_word(at.operand(0)), at.operand(1), self.site(at)];
        check(builder, name, self.module.void(), &arguments);
    }

    /// Checks a scalar access of C's together with its alignment. Returns whether it is one.
    pub fn lower_tolerated(
        &mut self,
        builder: &Builder,
        at: Value,
        word: Value,
        site: Value,
    ) -> bool {
        let (Some(&[power]), Some(size)) = (at.note(TOLERATED_NOTE), at.operand(1).unsigned())
        else {
            return false;
        };
        let (name, purpose) = match Marker::of(at) {
            Some(Marker::Write) => ("write_tolerated", Purpose::Write),
            _ => ("read_tolerated", Purpose::Read),
        };
        // One constant for both saves an instruction at each access.
        let both = self.module.word(Claim::new(1 << power, purpose).0 << 16 | size);
        let fits = size < 1 << 16;
        fits.then(|| {
            check(
                builder,
                name,
                self.module.void(),
                &[builder.to_word(at.operand(0)), both, word, site],
            )
        });
        fits
    }
}
