//! The modules of a crate must not import one another in a cycle.
//!
//! Siblings are compared at each level of the module tree, and each answers for its descendants. A
//! child may use what its parent defines, but what the parent only imports counts for its source.

mod graph;
mod modules;

use std::fs;
use std::path::Path;

/// The root file of each crate that is held to this.
const CRATES: &[&str] = &[
    "abi/src/lib.rs",
    "annotations/src/lib.rs",
    "bench/applications/src/main.rs",
    "bench/shapes/src/main.rs",
    "bench/src/lib.rs",
    "bench/workloads/src/main.rs",
    "dashboard/src/main.rs",
    "llvm-pass/src/lib.rs",
    "mutate/src/main.rs",
    "runtime-core/src/lib.rs",
    "runtime-report/src/lib.rs",
    "runtime-wrapper/src/lib.rs",
    "rustc-flags/harness/lib.rs",
    "rustc-flags/src/main.rs",
    "tests/generator/src/lib.rs",
    "tests/generator/src/main.rs",
    "tests/src/lib.rs",
    "tests/textbook/src/lib.rs",
    "xtask/src/main.rs",
];

#[test]
fn no_crate_has_an_import_cycle() {
    let mut found = Vec::new();
    for root in CRATES {
        let cycles = graph::cycles(&modules::read(&bsan_tests::repository().join(root)));
        found.extend(cycles.iter().map(|cycle| format!("{root}: {cycle}")));
    }
    assert!(found.is_empty(), "these modules import one another:\n{}", found.join("\n"));
}

/// The first file is the root.
fn described_cycles(files: &[(&str, &str)]) -> Vec<String> {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap_or(Path::new(""))).unwrap();
        fs::write(path, text).unwrap();
    }
    graph::cycles(&modules::read(&folder.path().join(files[0].0)))
}

fn cycles_in(source: &str) -> Vec<String> {
    let described = described_cycles(&[("lib.rs", source)]);
    described.iter().map(|cycle| cycle.lines().next().unwrap().to_owned()).collect()
}

#[test]
fn a_cycle_is_named_with_the_paths_that_make_it() {
    let cycles = described_cycles(&[
        ("lib.rs", "mod a; mod b; #[path = \"other.rs\"] mod c; mod d { use crate::a; }"),
        ("a.rs", "mod inner;"),
        ("a/inner.rs", "use crate::b::B;"),
        ("b/mod.rs", "use super::c;"),
        ("other.rs", "fn f() { crate::a::g() }"),
    ]);
    let expected = "a -> b -> c -> a
    a::inner names crate::b::B
    b names super::c
    c names crate::a::g";
    assert_eq!(cycles, [expected]);
}

#[test]
fn each_way_to_name_a_sibling_counts() {
    for code in [
        "use crate::{other, a::{self as first}};",
        "use super::a::*;",
        "fn f() { use crate::a::A; }",
        "struct B(Vec<super::a::A>);",
        "fn f() { println!(\"{}\", [crate::a::A]); }",
        "macro_rules! m { () => { $crate::a::f() } }",
        "use crate::Exported;",
        "#[cfg(not(test))] use crate::a;",
        "#[cfg(any(test, unix))] use crate::a;",
    ] {
        let source = format!("pub use a::Exported; mod a {{ use crate::b; }} mod b {{ {code} }}");
        assert_eq!(cycles_in(&source), ["a -> b -> a"], "{code}");
    }
}

#[test]
fn tests_and_the_parents_own_items_do_not_count() {
    for code in [
        "use super::Shared;",
        "use other::a;",
        "#[cfg(test)] use crate::a;",
        "#[cfg(all(unix, test))] mod tests { use crate::a; }",
        "impl B { #[cfg(test)] fn f() { crate::a::f() } }",
        "fn f() { #[cfg(test)] crate::a::f(); }",
    ] {
        let root = "use b::B; struct Shared(a::A, B);";
        let source = format!("{root} mod a {{ use crate::b; }} mod b {{ {code} }}");
        assert_eq!(cycles_in(&source), [""; 0], "{code}");
    }
}

#[test]
fn siblings_are_compared_at_every_level() {
    let source = "mod top { mod a { use super::b; } mod b { mod deep { use crate::top::a; } } }";
    assert_eq!(cycles_in(source), ["top::a -> top::b -> top::a"]);
}
