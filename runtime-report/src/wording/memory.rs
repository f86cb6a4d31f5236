//! The wording of faults in lifetimes, bounds and allocation.

use bsan_abi::entry::Family;

use super::{Teller, bytes, storage_noun};
use crate::location::Location;
use crate::violation::{Action, Place, Storage};

fn allocator(family: Family) -> &'static str {
    match family {
        Family::Malloc | Family::Unchecked => "`malloc`",
        Family::Rust => "Rust's global allocator",
        Family::New => "`new`",
        Family::NewArray => "`new[]`",
    }
}

fn deallocator(family: Family) -> &'static str {
    match family {
        Family::Malloc | Family::Unchecked => "`free`",
        Family::Rust => "Rust's global allocator",
        Family::New => "`delete`",
        Family::NewArray => "`delete[]`",
    }
}

impl Teller<'_> {
    pub fn storage(&self) -> Option<Storage> {
        self.violation.allocation.as_ref().map(|allocation| allocation.storage)
    }

    /// The action, ready for an object.
    pub fn action_on(&self) -> &'static str {
        match self.action() {
            Action::Write => "write to",
            Action::Retag => "reference to",
            Action::Offset => "pointer arithmetic on",
            Action::Free => "deallocation of",
            Action::Allocate => "allocation from",
            Action::Read | Action::Release => "read of",
        }
    }

    /// The action, ready for a pointer.
    pub fn action_through(&self) -> String {
        match self.action() {
            Action::Retag => "reference made from".into(),
            Action::Offset => "pointer arithmetic on".into(),
            _ => format!("{} through", self.noun()),
        }
    }

    pub fn dangling(&mut self) {
        let action = self.action_on();
        let is_reallocated = self.violation.allocation.as_ref().is_some_and(|it| it.is_reallocated);
        let (title, rule, ended) = match self.storage() {
            Some(Storage::Heap(family)) if is_reallocated => (
                match self.action() {
                    Action::Free => "double free: the heap block has been reallocated".into(),
                    _ => format!("use after free: {action} a heap block that has been reallocated"),
                },
                if family == Family::Rust {
                    "reallocating a block, as a growing `Vec` or `String` does, ends every pointer \
                     into it, even if the address stays the same"
                } else {
                    "reallocating a block ends every pointer into it, even if the address stays \
                     the same"
                },
                "it was reallocated",
            ),
            Some(Storage::Heap(_)) if self.action() == Action::Free => {
                ("double free".into(), "a heap block may be freed only once", "it was first freed")
            }
            Some(Storage::Heap(_)) => (
                format!("use after free: {action} a freed heap block"),
                "freeing a block ends every pointer into it",
                "it was freed",
            ),
            Some(Storage::Stack) => (
                match self.violation.allocation.as_ref().and_then(|it| self.name(it.made)) {
                    Some(name) => {
                        format!("use after scope: {action} `{name}`, which no longer exists")
                    }
                    None => {
                        format!("use after scope: {action} a local value that no longer exists")
                    }
                },
                "a local variable lasts until the end of its block, and a temporary usually until \
                 the end of its statement. Pointers do not keep either alive",
                "it went out of scope",
            ),
            Some(Storage::Global | Storage::Constant) => (
                format!("{action} a static of a library that has been unloaded"),
                "the statics of a shared library last only until `dlclose` unloads it",
                "the library was unloaded",
            ),
            Some(Storage::ThreadLocal) => (
                format!("{action} a thread-local whose thread has ended"),
                "a thread-local lasts only as long as its thread",
                "its thread ended",
            ),
            _ => (
                format!("{action} memory that has been freed or has gone out of scope"),
                "a pointer may be used only while the memory that it was made for exists, even if \
                 something else now has the same address",
                "it ended",
            ),
        };
        (self.story.title, self.story.rule) = (title, rule);
        self.help_with_action();
        self.story.help = self.story.help.or_else(|| self.help_with_lifetime());
        self.note_end(ended);
    }

    /// The usual repair for a dangling pointer.
    fn help_with_lifetime(&self) -> Option<&'static str> {
        let allocation = self.violation.allocation.as_ref()?;
        let (made, ended) = (self.location(allocation.made), self.location(allocation.ended?));
        let is_made_in_rust = made.as_ref().is_some_and(Location::is_rust);
        let is_temporary = made.zip(ended).is_some_and(|(made, ended)| {
            // A loop's `push` also makes and frees blocks on one line, but at one column too.
            is_made_in_rust && made.is_same_line(&ended) && made.column < ended.column
        });
        Some(match allocation.storage {
            Storage::Heap(Family::Rust) if self.action() == Action::Free => {
                "only one owner may drop the value. Give up the other with `into_raw`, \
                 `ManuallyDrop` or `mem::forget`"
            }
            _ if self.action() == Action::Free => return None,
            Storage::Heap(_) | Storage::Stack
                if is_temporary && self.name(allocation.made).is_none() =>
            {
                "if the owner is a temporary, as in `CString::new(…)?.as_ptr()`, it ends with its \
                 statement. Bind it with `let`, and take the pointer from the variable"
            }
            Storage::Heap(Family::Rust) => {
                "keep the owner alive until the pointer's last use. If it may grow, keep an index, \
                 or take the pointer again afterwards"
            }
            Storage::Stack => {
                "declare the value in a scope that outlasts the pointer, or move it to the heap \
                 before taking the pointer"
            }
            _ => return None,
        })
    }

    pub fn note_end(&mut self, ended: &str) {
        let place = self.violation.allocation.as_ref().and_then(|allocation| allocation.ended);
        if let Some(place) = place.filter(|place| self.location(*place).is_some()) {
            self.note(ended, place);
        }
    }

    /// For the actions that are easily thought harmless.
    fn help_with_action(&mut self) {
        self.story.help = match self.action() {
            Action::Retag => Some(
                "a reference must point to valid memory even if it is never used; a raw pointer \
                 need not",
            ),
            Action::Offset => Some(
                "`add`, `offset` and field access must stay within a live allocation even if the \
                 result is never used; `wrapping_add` and `wrapping_offset` need not",
            ),
            _ => None,
        };
    }

    pub fn out_of_bounds(&mut self) {
        let action = if self.action() == Action::Retag { "reference" } else { self.noun() };
        self.story.title = format!("out-of-bounds {action}");
        self.story.rule = "a pointer may reach only the allocation that it was derived from, \
            whatever lies next to it";
        self.help_with_action();
        let Some(allocation) = &self.violation.allocation else { return };
        let start = self.offset(allocation) as i128;
        let excess = start + self.violation.size as i128 - allocation.size as i128;
        let memory = self.memory(allocation);
        if start < 0 {
            let distance = bytes(start.unsigned_abs() as usize);
            self.story.title += &format!(", reaching {distance} before the start of {memory}");
        } else if let Ok(excess @ 1..) = usize::try_from(excess) {
            self.story.title += &format!(", reaching {} past the end of {memory}", bytes(excess));
        }
    }

    pub fn write_to_constant(&mut self) {
        self.story.title = format!("{} read-only memory", self.action_on());
        self.story.rule = "literals, constants and statics without `mut` or an `UnsafeCell` never \
            change, whatever a pointer to them is cast to";
        self.story.help =
            Some("write to a copy, or make it a static that holds an atomic or a lock");
    }

    pub fn null(&mut self) {
        self.story.title = format!("{} a null pointer", self.action_through());
        self.story.rule = "no memory lies at or just above address zero";
        if self.violation.address != 0 {
            self.story.title = format!("{} a null or dangling pointer", self.action_through());
            self.story.label += &format!(" at address {:#x}", self.violation.address);
            self.story.rule = "no memory lies at so low an address. It comes from an offset to a \
                null pointer, or from a placeholder such as `NonNull::dangling()` or the pointer of \
                an empty `Vec`";
        }
        self.help_with_action();
    }

    pub fn no_provenance(&mut self) {
        self.story.title = format!("{} a pointer that has no provenance", self.action_through());
        self.story.rule = "a pointer is more than an address: it must be derived from a pointer to \
            the memory that it reaches. This one was made from a bare number, or was copied as an \
            integer or in pieces";
        self.story.help = Some(
            "copy pointers as pointers or as `MaybeUninit`, and give an address to an existing \
             pointer with `with_addr`",
        );
    }

    pub fn uninitialised(&mut self, call: Place) {
        self.story.title = "read of a place that a call has left uninitialised".into();
        self.story.rule = "a place holds no value once it has been moved into a call, nor if it was \
            to take the result of a call that unwound";
        self.note("the place was given to a call", call);
    }

    pub fn invalid_free(&mut self) {
        self.story.title = match self.storage() {
            Some(Storage::Heap(_)) => {
                "deallocation of a pointer that is not the start of its heap block".into()
            }
            Some(storage) => {
                format!("deallocation of a {}, which is not on the heap", storage_noun(storage))
            }
            None => "deallocation of a pointer that no allocator returned".into(),
        };
        self.story.rule = "only the very address that an allocator returned may be freed";
    }

    pub fn mismatched_free(&mut self, family: Family, size: usize, align: usize) {
        self.story.title = "deallocation with the wrong layout".into();
        self.story.rule =
            "a block must be freed with the size and alignment that it was allocated with";
        let Some(allocation) = &self.violation.allocation else { return };
        match allocation.storage {
            Storage::Heap(made) if made != family && made != Family::Unchecked => {
                self.story.title = format!(
                    "memory from {} is freed with {}",
                    allocator(made),
                    deallocator(family)
                );
                self.story.rule = "a block must go back to the allocator that it came from, even \
                    where two allocators happen to share a heap";
                self.story.help =
                    Some("hand the pointer back to the code that allocated it, to be freed there");
                return;
            }
            _ if size != allocation.size => {
                let (given, real) = (bytes(size), bytes(allocation.size));
                self.story.title = format!("a heap block of {real} is freed as one of {given}");
            }
            _ => {
                let real = allocation.align;
                self.story.title =
                    format!("a heap block with alignment {real} is freed with alignment {align}");
            }
        }
        self.story.help = Some(match family {
            Family::Rust => {
                "check the type and capacity given to `Box::from_raw`, `Vec::from_raw_parts` or `Layout`"
            }
            _ => "deleting through a pointer to a base class needs a virtual destructor",
        });
    }

    pub fn invalid_request(&mut self, size: usize, align: usize) {
        self.story.title = if !align.is_power_of_two() {
            format!("allocation with alignment {align}, which is not a power of two")
        } else if size == 0 {
            "allocation of zero bytes".into()
        } else {
            "allocation of more than `isize::MAX` bytes".into()
        };
        self.story.label = format!("asks for {} with alignment {align}", bytes(size));
        self.story.rule = "Rust's allocator needs an alignment that is a power of two, and a size \
            that is not zero and, rounded up to the alignment, at most `isize::MAX`";
    }

    pub fn unreachable(&mut self) {
        self.story.title = "unreachable code was reached".into();
        self.story.label = "the compiler assumes that this never happens".into();
        self.story.rule = "`unreachable_unchecked`, a value of an empty type and an enum with an \
            invalid tag all lead to code that must never run";
    }
}
