//! The wording of faults in the blocks and borrows that a program declares.

use super::Teller;
use crate::violation::{Action, Problem, Reference, ReferenceKind, Storage};

impl Teller<'_> {
    /// Returns whether the problem is one of a declaration's, and so has been explained.
    pub fn explain_declared(&mut self, problem: &Problem) -> bool {
        let is_free = self.action() == Action::Free;
        match (problem, self.storage()) {
            (Problem::Protected { protector, .. } | Problem::FreeProtected { protector }, _)
                if protector.kind.is_declared() =>
            {
                self.borrowed(protector);
            }
            (Problem::Dangling, Some(Storage::Block)) => {
                self.story.title = match is_free {
                    true => "double free of a pool block".into(),
                    false => {
                        format!("use after free: {} a pool block that has ended", self.action_on())
                    }
                };
                self.story.rule = "a block ends when its allocator says so, or when the memory that \
                    it was cut from ends. That ends every pointer into it";
                self.story.help = Some(
                    "the allocator itself reaches the memory through its own pointer, or the one \
                     that `bsan_block_end` returns",
                );
                self.note_end("it ended");
            }
            (Problem::Dangling, Some(Storage::SharedBorrow | Storage::UniqueBorrow)) => {
                self.story.title = match is_free {
                    true => "a declared borrow is ended or freed after its end".into(),
                    false => format!("{} a declared borrow that has ended", self.action_through()),
                };
                self.story.rule = "the pointer of a declared borrow, and all that come from it, last until its end";
                self.story.help = Some(
                    "copy the data instead of keeping the pointer, or end the borrow later. \
                     `bsan_outer_pointer` gives a pointer that outlasts it",
                );
                self.note_end("it ended");
            }
            (Problem::WriteToConstant, Some(Storage::SharedBorrow)) => {
                self.story.title = "write through a declared shared borrow".into();
                self.story.rule = "a shared borrow is read-only, whatever its pointer is cast to";
                self.story.help = Some("write to a copy, or declare a unique borrow");
            }
            (Problem::InvalidFree, Some(storage)) if storage.is_declared() => {
                self.story.title = match storage {
                    Storage::Block => {
                        "a pool block is freed by another allocator, or not by its start"
                    }
                    _ => "deallocation through a declared borrow",
                }
                .into();
                self.story.rule = "a block or a borrow gives no right to free the memory around it, \
                    and a block is ended by the very address that it began with";
                self.story.help = Some("end it first, and free the pointer that its end returns");
            }
            _ => return false,
        }
        true
    }

    fn borrowed(&mut self, borrow: &Reference) {
        let (kind, rule) = match borrow.kind {
            ReferenceKind::DeclaredShared => {
                ("shared", "until a shared borrow ends, its memory must not change or be freed")
            }
            _ => (
                "unique",
                "until a unique borrow ends, only the pointer that its declaration returned, and \
                 those that come from it, may use its memory",
            ),
        };
        let action = if self.action() == Action::Retag { "reborrow of" } else { self.action_on() };
        self.story.title = format!("{action} memory that a declared {kind} borrow holds");
        self.story.rule = rule;
        self.story.help = Some("end the borrow first, or do this after its end");
        self.note("the borrow has not ended, and was declared", borrow.made);
    }
}
