//! The runtime's entry points, as the ABI's table has them.

use bsan_abi::entry::{PRESERVING_SUFFIX, SIGNATURES};
use bsan_abi::signature::{Class, Signature};

use crate::ir::{Type, Value};

fn spelling(class: Class) -> &'static str {
    match class {
        Class::Nothing => "void",
        Class::Flag => "i1",
        Class::Half => "i32",
        Class::Word => "i64",
        Class::Pointer => "ptr",
        Class::Pair => "{ i64, i64 }",
    }
}

/// Declares the entry points that some IR calls, and does not declare itself.
pub fn missing_declarations(text: &str) -> String {
    let mut declarations = String::new();
    let declared: Vec<&str> = text.lines().filter(|line| line.starts_with("declare")).collect();
    for Signature { name, parameters, result, is_preserving } in SIGNATURES {
        let stub = is_preserving.then_some((PRESERVING_SUFFIX, "preserve_mostcc "));
        for (suffix, convention) in [("", "")].into_iter().chain(stub) {
            let start = format!("@{name}{suffix}(");
            if text.contains(&start) && !declared.iter().any(|line| line.contains(&start)) {
                let list = parameters.iter().map(|&it| spelling(it)).collect::<Vec<_>>().join(", ");
                declarations += &format!(
                    "declare {convention}{} {start}{list}) nounwind nonlazybind nomerge\n",
                    spelling(*result)
                );
            }
        }
    }
    declarations
}

/// Panics unless a function that the pass has just declared is passed as the table says.
pub fn verify(function: Value) {
    let (module, ty) = (function.module(), function.value_type());
    let fits = |ty: Type, class: Class| match class {
        Class::Nothing => ty == module.void(),
        Class::Flag | Class::Half => ty == module.int(32),
        Class::Word | Class::Pointer => ty.is_word(),
        Class::Pair => false,
    };
    let is_right = SIGNATURES.iter().any(|known| {
        known.name == function.name()
            && fits(ty.result(), known.result)
            && ty.parameter_count() == known.parameters.len()
            && ty.parameters().into_iter().zip(known.parameters).all(|(ty, &class)| fits(ty, class))
    });
    assert!(is_right, "the ABI has no entry point `{}` of this type", function.name());
}
