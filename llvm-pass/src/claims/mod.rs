//! What the compilers take for granted of values and addresses. `mark` states these claims, `simplify`
//! drops those that plainly hold, and `lower` checks the rest.

mod alignment;
mod expected;
mod sources;

pub use alignment::known_alignment;
pub use expected::{Expected, Grounds, SURROGATES};
pub use sources::{Source, sources};
