//! Protectors that begin and end without the allocation's lock.
//!
//! A protected shared reference forbids every write to its plain bytes, through whichever node, so it
//! needs no place among the other protectors. A thread that passes the same reference to call after
//! call has a *loan* of one node, and says there whether a call is under way.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use bsan_abi::Provenance;

use super::history::Mark;
use super::{Tree, Verdict, fault, is_plain_in, state};
use crate::local::Local;
use crate::node::{Id, flag};
use bsan_report::violation::{Action, Place, Problem};

/// Each write that takes the lock looks at all of an allocation's loans.
const MAX_LOANS: usize = 256;

pub struct Loan {
    word: Provenance,
    /// Only its thread writes it.
    is_held: AtomicBool,
}

impl Loan {
    #[inline(always)]
    pub fn is_held(&self) -> bool {
        self.is_held.load(Relaxed)
    }

    #[inline(always)]
    pub fn hold(&self) {
        self.is_held.store(true, Relaxed);
    }

    /// A release repeats the reference's read, which matters only to a protector born meanwhile.
    #[inline(always)]
    pub fn release(&self, local: &mut Local, place: Place) {
        #[inline(never)]
        fn read_again(local: &mut Local, word: Provenance, place: Place) {
            if let Some((tree, node)) = Tree::of(word)
                && !tree.state().has(state::DEAD)
                && tree.has_unique_protector_since(node)
            {
                for part in node.reference().cells.get().plain_parts(node.range(), node.range()) {
                    _ = tree.read(local, node, part, Mark::new(Action::Release, place));
                }
            }
        }
        if !Id::of(self.word).is_intact() {
            read_again(local, self.word, place);
        }
        self.is_held.store(false, Relaxed);
    }

    /// None if it has been collected.
    fn node(&self) -> Option<Id> {
        Some(Id::of(self.word)).filter(|node| node.word() == self.word)
    }
}

impl Tree {
    #[inline(always)]
    fn loans<'a>(&self) -> Option<&'a mut Vec<Arc<Loan>>> {
        Some(&mut self.existing_history()?.rare.as_mut()?.loans)
    }

    /// The nodes that loans protect now. The allocation is live.
    #[inline(always)]
    pub(super) fn held_on_loan<'a>(&self) -> impl Iterator<Item = Id> + use<'a> {
        let loans: &'a [Arc<Loan>] = self.loans().map_or(&[], |loans| loans);
        loans.iter().filter(|loan| loan.is_held()).filter_map(|loan| loan.node())
    }

    /// The node is a shared reference with cells, which has just been [renewed](Self::renew).
    pub fn lend(&self, node: Id) -> Option<Arc<Loan>> {
        let loans = &mut self.history().rare.get_or_insert_default().loans;
        loans.retain(|loan| Arc::strong_count(loan) > 1 && loan.node().is_some());
        (loans.len() < MAX_LOANS && !node.is(flag::PROTECTED)).then(|| {
            let loan = Arc::new(Loan { word: node.word(), is_held: false.into() });
            loans.push(loan.clone());
            loan
        })
    }

    /// Checks a write that its own path allows.
    #[inline(always)]
    pub(super) fn check_loans(&self, bytes: &Range<usize>) -> Verdict {
        #[inline(never)]
        fn search(tree: &Tree, bytes: &Range<usize>) -> Verdict {
            match tree.held_on_loan().find(|&node| is_plain_in(node, bytes.clone())) {
                Some(node) => {
                    fault(Problem::Protected { protector: tree.describe(node), written: None })
                }
                None => Ok(()),
            }
        }
        if self.loans().is_some() { search(self, bytes) } else { Ok(()) }
    }

    pub(super) fn is_protected(&self, node: Id) -> bool {
        node.is(flag::PROTECTED) || self.held_on_loan().any(|held| held == node)
    }
}
