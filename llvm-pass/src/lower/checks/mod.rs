//! Turns claims into calls of `checks.ll`, and keeps the marks of unwritten bytes in step with stores.

mod alignment;
mod bindings;
mod marks;
mod values;

pub use bindings::heading_of;
pub use marks::carried;

use hashbrown::{HashMap, HashSet};

use super::{Lowering, runtime};
use crate::expand;
use crate::ir::{Builder, Position, Type, Value};
use crate::markers::{Marker, RUNTIME_MEMORY};

/// The constants that a module's checks share.
#[derive(Default)]
pub struct Constants {
    rules: HashMap<bsan_abi::checks::Rule, Value>,
    shapes: HashMap<bsan_abi::checks::binding::Shape, Value>,
}

/// What is kept for one function.
#[derive(Default)]
pub struct Checks {
    /// The loads and markers that were checked together with an access.
    joined: HashSet<Value>,
    /// Those that wait until it is known which slots are allocations.
    waiting: Vec<Value>,
    /// For each load, the marks of its bytes.
    marks: HashMap<Value, Value>,
}

impl Lowering<'_> {
    pub fn lower_claim(&mut self, builder: &Builder, marker: Marker, at: Value) {
        let (module, void) = (self.module, self.module.void());
        let address = |index| builder.to_word(at.operand(index));
        match marker {
            Marker::Typed => self.checks.waiting.push(at),
            Marker::Aligned => self.lower_aligned(builder, at),
            Marker::Promise => {
                check(builder, "promise", void, &[at.operand(0), at.operand(1), self.site(at)]);
            }
            Marker::Apart => {
                let arguments =
                    [address(0), address(1), at.operand(2), at.operand(3), self.site(at)];
                check(builder, "apart", void, &arguments);
            }
            Marker::Distance => {
                let word = self.provenance(builder, at.operand(0));
                if word != self.unknown() {
                    check(
                        builder,
                        "distance",
                        void,
                        &[address(0), address(1), word, self.site(at)],
                    );
                }
            }
            Marker::Precondition => {
                let arguments = [at.operand(0), at.operand(1), self.site(at)];
                runtime(builder, "__bsan_precondition", module.void(), &arguments);
            }
            Marker::Unwritten => self.mark_unwritten(builder, at.operand(0), at.operand(1)),
            _ => unreachable!("{marker:?} is no claim"),
        }
    }
}

/// Calls a function of `checks.ll`, which may read the program's memory.
fn check(builder: &Builder, name: &str, result: Type, arguments: &[Value]) -> Value {
    /// In LLVM's encoding of `memory`: the arguments', `errno` and all other.
    const READS_ANY: u64 = 0b01_01_00_01;
    builder.call_named(&format!("{}{name}", expand::PREFIX), result, arguments, |function| {
        function.add(Position::Function, "nounwind");
        function.add(Position::Function, "nomerge");
        let looks =
            ["loaded", "marks", "carry", "read_", "strip_"].iter().any(|it| name.starts_with(it));
        let memory = if looks && name != "read_tolerated" { READS_ANY } else { 0 };
        function.add_number(Position::Function, "memory", RUNTIME_MEMORY | memory);
    })
}
