//! The wording of Tree Borrows' rules, in terms of what the program did and without the names of
//! the model's states.

use super::{Locate, Note, Teller, capture, noun};
use crate::violation::{Action, Event, Problem, Reference, ReferenceKind};

const USE_RAW_POINTERS: &str = "if both pointers must stay usable, derive them from one raw pointer \
    (`&raw mut`, or a single `as_mut_ptr()`), and make no reference in between";

const MUST_STAY_ALLOCATED: &str = "the memory behind a reference argument must stay allocated until \
    the call returns, even if the function has finished with it. That goes for references inside \
    structs too";
const PASS_RAW_TO_FREE: &str =
    "pass a raw pointer or a `NonNull` to a function that may free what it points to";

const CAPTURE_A_RAW_POINTER: &str = "a closure holds what it captures until the call that it is \
    passed to returns. Use the variable before the closure is made, or capture a raw pointer instead";
const KEEP_THE_WHOLE_POINTER: &str = "a reference to one part of an object is read-only in the other \
    parts too, even in their cells and atomics. To reach those, as with a count in a header, keep a \
    raw pointer or a reference to the whole object, and derive this pointer from that";

fn kind(reference: &Reference) -> &'static str {
    match reference.kind {
        ReferenceKind::Owner => "owning pointer",
        ReferenceKind::Shared => "shared reference",
        ReferenceKind::Mutable => "mutable reference",
        ReferenceKind::Box => "`Box`",
        ReferenceKind::InPlace => "moved argument or return value",
        ReferenceKind::DeclaredShared => "declared shared borrow",
        ReferenceKind::DeclaredUnique => "declared unique borrow",
    }
}

/// A short name for a reference.
pub fn reference_name(reference: &Reference, locate: Locate) -> String {
    let kind = kind(reference);
    if let Some(variable) = capture(reference.made, locate) {
        return format!("{kind} capturing `{variable}`");
    }
    match (reference.is_argument, super::name(reference.made, locate)) {
        _ if reference.kind.is_declared() || reference.kind == ReferenceKind::InPlace => {
            kind.into()
        }
        (true, Some(function)) => format!("{kind} passed to `{function}`"),
        (true, None) => format!("{kind} passed to a library function"),
        (false, Some(variable)) => format!("{kind} `{variable}`"),
        (false, None) => kind.into(),
    }
}

/// The making of a reference, as the cause of a violation.
pub fn describe_making(reference: &Reference, locate: Locate) -> String {
    let a_kind = a_kind(reference);
    match (capture(reference.made, locate), super::name(reference.made, locate)) {
        (Some(variable), _) => format!("a closure captures `{variable}` as {a_kind}"),
        _ if reference.kind == ReferenceKind::InPlace => format!("a call takes {a_kind}"),
        (_, Some(_)) if reference.is_argument => format!("{a_kind} is taken as an argument"),
        _ if reference.is_argument => format!("{a_kind} is passed to a library function"),
        _ => format!("{a_kind} is made"),
    }
}

fn a_kind(reference: &Reference) -> String {
    let article = if reference.kind == ReferenceKind::Owner { "an" } else { "a" };
    format!("{article} {}", kind(reference))
}

impl<'a> Teller<'a> {
    pub fn invalidated(&mut self, culprit: &Reference, by: Event) {
        self.story.title = format!("{} through an invalidated {}", self.noun(), kind(culprit));
        self.story.rule = match culprit.kind {
            ReferenceKind::Shared => {
                "a shared reference promises that the memory does not change. Once it has changed, \
                 neither that reference nor any pointer derived from it may be used"
            }
            ReferenceKind::Box => {
                "a `Box` has its memory to itself. Once another pointer has written there, neither \
                 the `Box` nor any pointer derived from it may be used"
            }
            _ => {
                "a mutable reference has its memory to itself. Once another pointer has written \
                 there, neither that reference nor any pointer derived from it may be used"
            }
        };
        self.story.help = Some(match culprit.kind {
            ReferenceKind::Shared => {
                "take the reference after the write, use a raw pointer (`&raw const`) in its place, \
                 or put the data in a `Cell` or an `UnsafeCell`"
            }
            ReferenceKind::Box => {
                "while other pointers to the contents are in use, hold the result of \
                 `Box::into_raw` and derive them all from that"
            }
            _ => USE_RAW_POINTERS,
        });
        self.note_culprit(culprit);
        if self.note_if_outside(culprit) && culprit.kind == ReferenceKind::Shared {
            self.story.help = Some(KEEP_THE_WHOLE_POINTER);
        }
        let text = match by.action {
            Action::Release => {
                "it was invalidated by the end of a call that had written through another reference,"
                    .into()
            }
            action => format!("it was invalidated by a {} through another pointer", noun(action)),
        };
        self.note(text, by.place);
        self.note_pointer(culprit);
    }

    pub fn write_through_shared(&mut self, culprit: &Reference) {
        self.story.title =
            format!("{} through a pointer derived from a shared reference", self.noun());
        self.story.rule = "a shared reference is read-only outside an `UnsafeCell`, and so is every \
            pointer derived from it, whatever it is cast to";
        self.story.help = Some(if self.action() == Action::Free {
            "free through the pointer that the allocator or `into_raw` returned, and not one that \
             has been through a `&`"
        } else {
            "derive the pointer from `&mut`, `&raw mut` or `as_mut_ptr()`, or put the data in an \
             `UnsafeCell`"
        });
        self.note_culprit(culprit);
        if self.note_if_outside(culprit) && self.action() != Action::Free {
            self.story.help = Some(KEEP_THE_WHOLE_POINTER);
        }
        self.note_pointer(culprit);
    }

    pub fn write_after_freeze(&mut self, culprit: &Reference, written: Event, by: Event) {
        self.story.title =
            format!("{} through {} that has become read-only", self.noun(), a_kind(culprit));
        self.story.rule = "from its first write, a mutable reference or `Box` has its memory to \
            itself. A read through another pointer ends that: afterwards it, and every pointer \
            derived from it, may only read";
        self.story.help = Some(if by.action == Action::Retag {
            "making a reference counts as a read, as does passing or moving one. Derive the pointer \
             again after that, or use raw pointers (`&raw mut`) for both"
        } else {
            USE_RAW_POINTERS
        });
        self.note_culprit(culprit);
        self.note("it was written through", written.place);
        self.note(format!("it became read-only when {}", foreign_read(by)), by.place);
        self.note_pointer(culprit);
    }

    pub fn write_after_conflict(&mut self, culprit: &Reference, by: Event) {
        self.story.title =
            format!("{} through an argument whose memory another pointer has read", self.noun());
        self.story.rule = "a `&mut` or `Box` argument has its memory to itself for the whole call. If \
            it writes there, no other pointer may read there during the call, even beforehand";
        self.story.help = Some(
            "pass a raw pointer if the memory is also reached in another way, or do the read before \
             the call",
        );
        self.note_culprit(culprit);
        self.note(format!("during the call, {}", foreign_read(by)), by.place);
        self.note_pointer(culprit);
    }

    pub fn protected(&mut self, protector: &Reference, written: Option<Event>) {
        let held = match protector.kind {
            ReferenceKind::InPlace => "a moved argument or return value".into(),
            _ => format!("{} argument", a_kind(protector)),
        };
        let access = if self.action() == Action::Write {
            "write to".into()
        } else {
            format!("{} of", self.noun())
        };
        self.story.title = format!("{access} memory that a running call holds through {held}");
        self.story.rule = match protector.kind {
            ReferenceKind::Shared => {
                "the memory behind a shared reference argument must not change until the call \
                 returns, even if the function has finished with it"
            }
            ReferenceKind::InPlace => {
                "a call may work directly on a value that is moved into it and on the place for its \
                 result, so no other pointer may use them until it returns"
            }
            _ => {
                "a `&mut` or `Box` argument has its memory to itself until the call returns, even if \
                 the function has finished with it. Only pointers derived from it may be used there"
            }
        };
        self.story.help = match protector.kind {
            ReferenceKind::Shared => {
                Some("pass a raw pointer instead, or put the data in a `Cell` or an `UnsafeCell`")
            }
            ReferenceKind::InPlace => None,
            _ => Some("derive this pointer from the argument, or pass a raw pointer instead"),
        };
        if self.action() == Action::Free
            && !matches!(protector.kind, ReferenceKind::InPlace | ReferenceKind::Box)
        {
            (self.story.rule, self.story.help) = (MUST_STAY_ALLOCATED, Some(PASS_RAW_TO_FREE));
        }
        self.note_protector(protector);
        if let Some(written) = written.filter(|_| protector.kind != ReferenceKind::InPlace) {
            self.note("the argument was written through", written.place);
        }
        if let Some(pointer) = self.pointer_to_show(protector) {
            let subject =
                format!("the {} goes through another pointer, which comes from", self.noun());
            self.note(format!("{subject} {}", self.origin(pointer)), pointer.made);
        }
    }

    pub fn free_protected(&mut self, protector: &Reference) {
        self.story.title =
            "deallocation of memory that an argument of a running call refers to".into();
        (self.story.rule, self.story.help) = (MUST_STAY_ALLOCATED, Some(PASS_RAW_TO_FREE));
        self.note_protector(protector);
    }

    pub fn not_exposed(&mut self, cause: Option<&Problem>) {
        if let Some(cause) = cause {
            self.explain(cause);
            self.story.rule = "a pointer cast from an integer can do only what some pointer that was \
                cast to an integer (exposed) could do now, and each of those is invalid or read-only";
        } else {
            self.story.rule = "a pointer cast from an integer can reach only memory to which some \
                pointer was cast to an integer (exposed), and none to this memory was";
            self.story.help = Some(
                "keep the pointer and change its address with `with_addr` or `map_addr`, or expose \
                 it with `expose_provenance()`, which `addr()` does not do",
            );
        }
        self.story.title = format!(
            "{} through a pointer cast from an integer, which no exposed pointer allows",
            self.noun()
        );
    }

    /// Describes a reference, leading up to its place.
    fn origin(&self, reference: &Reference) -> String {
        if let Some(variable) = capture(reference.made, self.locate) {
            return format!("{} by which a closure captured `{variable}`,", a_kind(reference));
        }
        match (reference.is_argument, self.name(reference.made)) {
            (true, Some(function)) => format!("{} passed to `{function}`", a_kind(reference)),
            (true, None) if reference.kind == ReferenceKind::InPlace => {
                format!("{} of a call", a_kind(reference))
            }
            (true, None) => format!("{} passed to a library function", a_kind(reference)),
            (false, Some(variable)) => format!("{} made for `{variable}`", a_kind(reference)),
            (false, None) => format!("{} made", a_kind(reference)),
        }
    }

    fn note_culprit(&mut self, culprit: &Reference) {
        let subject = match self.violation.problem {
            Problem::NotExposed { .. } => "the newest exposed pointer",
            _ => "the pointer",
        };
        self.note(format!("{subject} comes from {}", self.origin(culprit)), culprit.made);
        // A new thread has no place of the user's until it calls something.
        if self.location(culprit.made).is_none() {
            let ancestry = &self.violation.ancestry;
            let older = ancestry.split(|reference| reference == culprit).next().unwrap_or_default();
            if let Some(known) =
                older.iter().rfind(|reference| self.location(reference.made).is_some())
            {
                self.note(format!("that was derived from {}", self.origin(known)), known.made);
            }
        }
    }

    /// Says so if the access lies wholly outside the bytes that a reference was made for.
    fn note_if_outside(&mut self, reference: &Reference) -> bool {
        let Some(allocation) = &self.violation.allocation else { return false };
        let start = self.violation.address.wrapping_sub(allocation.start);
        let (own, accessed) = (&reference.bytes, start..start.saturating_add(self.violation.size));
        // A slice whose length the pass did not find has no bytes either.
        let is_outside =
            !own.is_empty() && (accessed.end <= own.start || own.end <= accessed.start);
        if is_outside {
            let text = format!(
                "that reference covers bytes {own:?}, and the {} of bytes {accessed:?} is outside them",
                self.noun()
            );
            self.story.notes.push(Note { text, location: None });
        }
        is_outside
    }

    fn note_protector(&mut self, protector: &Reference) {
        if let Some(variable) = capture(protector.made, self.locate) {
            self.story.help = Some(CAPTURE_A_RAW_POINTER);
            let held = a_kind(protector);
            let text = format!(
                "the running call was given a closure that captured `{variable}` as {held}"
            );
            return self.note(text, protector.made);
        }
        let text = match self.name(protector.made) {
            _ if protector.kind == ReferenceKind::InPlace => {
                "the memory is a moved argument or the result of the call that is running".into()
            }
            Some(function) => {
                format!("`{function}` has not returned yet, and was given the {}", kind(protector))
            }
            None => format!("the running call was given the {}", kind(protector)),
        };
        self.note(text, protector.made);
    }

    /// The pointer's own reference, unless the report shows its line already.
    fn pointer_to_show(&self, shown: &Reference) -> Option<&'a Reference> {
        let pointer = self.violation.pointer.as_ref()?;
        let made = self.location(pointer.made)?;
        let is_shown = [&self.fault.location, &self.location(shown.made)]
            .into_iter()
            .flatten()
            .any(|location| location.is_same_line(&made));
        (!is_shown && pointer.kind != ReferenceKind::Owner).then_some(pointer)
    }

    fn note_pointer(&mut self, culprit: &Reference) {
        if let Some(pointer) = self.pointer_to_show(culprit) {
            let text = format!(
                "the pointer was derived from that {} by way of {}",
                kind(culprit),
                self.origin(pointer)
            );
            self.note(text, pointer.made);
        }
    }
}

fn foreign_read(by: Event) -> &'static str {
    match by.action {
        Action::Retag => "another reference or `Box` was made, moved or passed",
        Action::Release => "a call that held another reference to the memory returned",
        _ => "another pointer read the memory",
    }
}
