//! The wording of faults in alignment, values and promises, and of leaks.

use bsan_abi::checks::unwritten::{FILL, ones};
use bsan_abi::checks::{Promise, Purpose, Rule, Sort};

use super::{Teller, bytes};
use crate::fault::{Fault, Place};

impl Teller<'_> {
    pub fn explain_fault(&mut self, fault: &Fault) {
        match *fault {
            Fault::Misaligned { address, alignment, purpose } => {
                self.misaligned(address, alignment, purpose)
            }
            Fault::Null { is_reference } => self.null_value(is_reference),
            Fault::Invalid { value, ref rule } => self.invalid(value, rule),
            Fault::Broken(promise) => self.broken(promise),
            Fault::Precondition(ref text) => self.precondition(text),
            Fault::Overlap { ahead, shared } => self.overlap(ahead, shared),
            Fault::Distance => self.distance(),
            Fault::Binding { callee, ref call, ref definition, difference } => {
                self.binding(callee, call, definition, difference);
            }
            Fault::Unwritten { marks, local } => self.unwritten(marks, local),
            Fault::Leak { blocks, bytes, ref tests } => self.leak(blocks, bytes, tests),
        }
    }

    fn is_in_rust(&self) -> bool {
        self.fault.location.as_ref().is_none_or(|at| at.is_rust())
    }

    fn misaligned(&mut self, address: usize, alignment: usize, purpose: Purpose) {
        let what = match purpose {
            Purpose::Read => "read",
            Purpose::Write => "write",
            Purpose::Reference => "reference",
            Purpose::Use | Purpose::Dereference => "pointer",
        };
        self.story.title =
            format!("misaligned {what}: the address must be a multiple of {alignment}");
        self.story.label =
            format!("the address is {} past such a multiple", bytes(address % alignment));
        self.story.rule = match purpose {
            Purpose::Reference => {
                "a reference or a `Box` must be aligned for its type, even if it is never used"
            }
            _ => {
                "the compiler takes a pointer to be aligned for its type, and may use instructions that fault if it is not"
            }
        };
        self.story.help = Some(match self.is_in_rust() {
            true => {
                "keep a raw pointer and use `read_unaligned` and `write_unaligned`, or align the memory, as `align_to` or `#[repr(align)]` does"
            }
            false => {
                "copy the bytes with `memcpy` from a `char` pointer, use an unaligned intrinsic, or align the memory"
            }
        });
    }

    fn null_value(&mut self, is_reference: bool) {
        self.story.label = "the pointer is null".into();
        if !is_reference {
            self.story.title = "dereference of a null pointer".into();
            self.story.rule = "no memory lies at or just above address zero";
            return;
        }
        self.story.title = "invalid value: a reference made from a null pointer".into();
        self.story.rule = "a reference or a `Box` is never null, even if it covers no bytes";
        self.story.help =
            Some("test the pointer first. For an empty slice, use `&[]` or `NonNull::dangling()`");
    }

    fn invalid(&mut self, value: u64, rule: &Rule) {
        let largest = u64::MAX >> (64 - 8 * u32::from(rule.size));
        let (first, last) = match rule.span {
            u64::MAX => (rule.gap_start + rule.gap, rule.gap_start.wrapping_sub(1) & largest),
            span => (rule.low, rule.low + span),
        };
        // A range that wraps around is one of signed numbers.
        let spare = 64 - 8 * u32::from(rule.size);
        let shown = |it: u64| {
            if first > last { i128::from((it << spare) as i64 >> spare) } else { it.into() }
        };
        let (what, help) = match rule.sort {
            Sort::Bool => (
                format!("{value}, where only 0 and 1 are allowed"),
                "a `bool` or an enum of two variants has no other value. Take it as an integer, and convert that",
            ),
            Sort::Char => (
                format!("{value:#x} is no `char`"),
                "take it as a `u32`, and convert that with `char::from_u32`",
            ),
            Sort::Pointer => (
                "null, for a pointer that is never null".into(),
                "references, `Box`, `NonNull` and function pointers are never null. Wrap the type in `Option`, or use a raw pointer",
            ),
            Sort::StrayTag => (
                format!("{} is the tag of no variant", value as i64),
                "take it as an integer, and convert that with a `match`",
            ),
            Sort::Number if (first, last) == (1, largest) => (
                "0, for a number that is never zero".into(),
                "wrap the type in `Option`, or convert with `NonZero::new`",
            ),
            Sort::Number => (
                format!(
                    "{}, where only {} to {} are allowed",
                    shown(value),
                    shown(first),
                    shown(last)
                ),
                "an enum has only the values that it lists. Take it as an integer, and convert that with a `match`",
            ),
        };
        self.story.title = format!("invalid value: {what}");
        self.story.label =
            if rule.is_received { "receives the value" } else { "gets the value" }.into();
        if value == ones(rule.size.into()) * u64::from(FILL) {
            self.story.label += ", which is what bsan fills uninitialised memory with";
        }
        self.story.rule = "a value must be one that its type allows from the moment that Rust has it, even if it is never used";
        self.story.help = Some(help);
    }

    fn broken(&mut self, promise: Promise) {
        const CHECKED: &str =
            "use the `checked_` or the `wrapping_` method, unless the operands are known to fit";
        let (title, help) = match promise {
            Promise::Assumption => (
                "a condition that was promised to hold is false",
                "test the condition, or use the function's checked form",
            ),
            Promise::Addition => ("an unchecked addition overflows", CHECKED),
            Promise::Subtraction => ("an unchecked subtraction overflows", CHECKED),
            Promise::Multiplication => ("an unchecked multiplication overflows", CHECKED),
            Promise::Shift => ("an unchecked shift is by the type's width or more", CHECKED),
            Promise::Conversion => (
                "a float does not fit the integer type that it is converted to",
                "convert with `as`, which saturates",
            ),
            Promise::WholeDistance => {
                ("two pointers are not a whole number of elements apart", "use `byte_offset_from`")
            }
            Promise::ForwardDistance => {
                ("an unsigned distance between two pointers is negative", "use `offset_from`")
            }
        };
        self.promise(title.into());
        self.story.help = Some(help);
    }

    fn promise(&mut self, title: String) {
        self.story.title = format!("broken promise: {title}");
        self.story.label = "the compiler assumes that this never happens".into();
        self.story.rule = "the caller of an unsafe function promises what its documentation asks for, and the optimiser relies on it";
    }

    fn precondition(&mut self, text: &str) {
        self.promise(text.into());
        self.story.label = "a debug build would abort here".into();
    }

    fn overlap(&mut self, ahead: isize, shared: usize) {
        self.promise(format!(
            "the source and the destination of a copy overlap by {}",
            bytes(shared)
        ));
        self.story.label = match ahead {
            0 => "copies a range onto itself".into(),
            1.. => {
                format!("writes from {} after the start of the source", bytes(ahead.unsigned_abs()))
            }
            _ => format!(
                "writes from {} before the start of the source",
                bytes(ahead.unsigned_abs())
            ),
        };
        self.story.rule = "`copy_nonoverlapping`, `memcpy` and the functions on strings may copy in any order, so their ranges must lie apart";
        self.story.help = Some("use `ptr::copy` or `memmove`");
    }

    fn distance(&mut self) {
        self.promise(
            "the distance is taken between pointers that are not into one live allocation".into(),
        );
        self.story.label = "the pointers are not both in this memory".into();
        self.story.rule =
            "`offset_from` needs two pointers into the same allocation, unless they are equal";
        self.story.help = Some("subtract the addresses that `addr()` gives");
        self.note_end("it ended");
    }

    fn unwritten(&mut self, marks: u64, local: Place) {
        let (size, name) = (self.violation.size, self.name(local));
        let allocation = self.violation.allocation.as_ref();
        let start = allocation.map_or(0, |it| self.offset(it));
        let memory = allocation.map_or("the value".into(), |it| self.memory(it));
        let is_marked = |byte: &isize| marks >> byte & 1 != 0;
        let marked: Vec<isize> =
            (0..size as isize).filter(is_marked).map(|byte| start + byte).collect();
        let runs = marked.chunk_by(|a, b| a + 1 == *b).map(|run| match run {
            [first, .., last] => format!("{first} to {last}"),
            _ => run[0].to_string(),
        });
        let runs = runs.collect::<Vec<_>>().join(", ");
        self.story.title = match marked.len() {
            _ if self.violation.address == 0 => "read of uninitialised memory".into(),
            1 => format!("read of uninitialised memory: byte {runs} of {memory} was never written"),
            _ => {
                format!("read of uninitialised memory: bytes {runs} of {memory} were never written")
            }
        };
        if self.violation.address == 0 {
            self.story.label = "reads a value that was never written".into();
        }
        self.story.label.extend(name.as_ref().map(|name| format!(" of `{name}`")));
        if self.location(local).is_some() {
            match name {
                Some(name) => self.note(format!("`{name}` is a local variable, declared"), local),
                None => self.note("the memory is a local value, made", local),
            }
        }
        self.story.rule = "a number, a pointer or an enum's tag must be initialised when it is read, even if it is never used. A copy of padding or of uninitialised bytes is uninitialised too";
        self.story.help = Some(
            "write the memory first, or zero it, or read it as `MaybeUninit`. If C fills it in, see that it does so on every path",
        );
    }

    fn leak(&mut self, blocks: usize, size: usize, tests: &[String]) {
        self.story.title = match blocks {
            1 => format!("a heap block of {} is never freed", bytes(size)),
            _ => format!("{blocks} heap blocks of {} in all are never freed", bytes(size)),
        };
        self.story.label = match tests {
            [] => "allocated here".into(),
            [test] => format!("allocated here, in the test `{test}`"),
            _ => format!("allocated here, in the tests `{}`", tests.join("`, `")),
        };
        self.story.rule = "when the program ended, no static, running thread or unchecked code could reach this memory";
        self.story.help = Some(
            "free it, or keep a pointer to it in a static. A leak that is meant can be suppressed with `kind = \"leak\"` in bsan.toml",
        );
    }
}
