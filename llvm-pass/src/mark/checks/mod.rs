//! States what the compiler takes for granted, other than the rules of references.
//!
//! The standard library's own uses of its unsafe functions are trusted. Those functions get *passing*
//! markers, which `simplify` drops unless they are inlined into the user's code.

mod aborts;
mod alignment;
mod chars;
mod crossings;
mod gaps;
mod promises;
mod unwritten;
mod values;

pub use chars::CharLookalikes;
pub use crossings::{forget_claims, widen_bool_parameters};
pub use unwritten::Paddings;

use bsan_abi::rustc::library;

use super::Body;
use super::pointees::Pointees;
use crate::ir::{Position, Value};
use crate::markers::{PASSING_NOTE, TRUSTED, USERS};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Author {
    User,
    /// It is the library's, and does just what its caller promises to be right.
    Unsafe,
    Trusted,
}

struct Claims<'a> {
    body: &'a Body<'a>,
    author: Author,
    name: &'a str,
}

impl Claims<'_> {
    fn made(&self, marker: Value) {
        if self.author != Author::User {
            marker.set_note(PASSING_NOTE, b"");
        }
    }
}

fn author(body: &Body, name: &str) -> Author {
    let is_raw = || {
        let file = body.function.first_line().map(|line| line.file().1).unwrap_or_default();
        let file = str::from_utf8(file).unwrap_or_default();
        library::RAW_FILES.iter().any(|part| file.contains(part))
    };
    if !body.is_library || !body.is_rust {
        Author::User
    } else if name == library::PRECONDITION_CHECK || name.starts_with(library::DROP_GLUE) {
        Author::Trusted
    } else if name.contains(library::UNCHECKED)
        || [library::FROM_RAW, library::FROM_POINTER, library::TRANSMUTE]
            .iter()
            .any(|it| name.starts_with(it))
        || is_raw()
    {
        Author::Unsafe
    } else {
        Author::Trusted
    }
}

pub fn mark(body: &Body, pointees: &Pointees) {
    let name = str::from_utf8(body.function.source_name()).unwrap_or_default();
    let claims = &Claims { body, author: author(body, name), name };
    if !body.is_rust {
        alignment::mark_c(claims);
        return promises::mark_copies(claims);
    }
    aborts::mark(claims);
    values::spare_constants(claims);
    if claims.author == Author::Trusted {
        return body.function.add(Position::Function, TRUSTED);
    }
    alignment::mark_rust(claims, pointees);
    promises::mark_rust(claims);
    let gaps = if claims.author == Author::User { gaps::mark(claims) } else { Default::default() };
    values::mark(claims, gaps);
    if claims.author == Author::User {
        body.function.add(Position::Function, USERS);
        crossings::mark(claims);
        unwritten::mark(claims);
    }
}
