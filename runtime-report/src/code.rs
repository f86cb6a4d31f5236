//! What the core asks about the code that is loaded.

use crate::loaded::Objects;
use crate::location::Location;
use crate::violation::Place;
use crate::{stack, symbols};

/// Whether a library other than the system's holds a function's address, as when it calls it directly.
pub fn is_bound_to(function: usize) -> bool {
    let mut others = Objects::list().0.into_iter().filter(|object| !object.is_system());
    others.any(|object| object.holds_word(function))
}

/// The name and the first line of the function at an address.
pub(crate) fn definition_at(address: usize) -> (Option<String>, Option<Location>) {
    let call = symbols::resolve(&Objects::list(), &[address]).pop();
    let frame = call.and_then(|mut call| call.frames.pop()).unwrap_or_default();
    (frame.function, frame.location.filter(|at| at.line != 0))
}

/// Whether a place is known to be in a Rust source file.
pub fn is_in_rust(place: Place) -> bool {
    let location = Objects::list().site(place);
    location.is_some_and(|location| location.path.extension().is_some_and(|kind| kind == "rs"))
}

/// Whether an address on the calling thread's stack may belong to a running function that is neither
/// Rust's nor the runtime's.
pub fn may_be_foreign_frame(address: usize) -> bool {
    let Some(code) = stack::frame_holding(address) else { return false };
    !symbols::mangled_name(&Objects::list(), code).is_some_and(|name| {
        name.starts_with("__bsan_") || rustc_demangle::try_demangle(&name).is_ok() && !is_cpp(&name)
    })
}

/// Rust's older mangling is C++'s for a name without parameters, followed by a hash.
fn is_cpp(name: &str) -> bool {
    name.starts_with("_ZN") && !name.contains("17h")
}
