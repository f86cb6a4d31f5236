//! What a second build reuses, and what it must not.

use std::collections::BTreeSet;
use std::fs;
use std::time::SystemTime;

use crate::project::{Expect, Project, VIOLATE_RS};

/// The objects that rustc keeps, each known by when it was written. A reused one is a hard link.
fn kept_objects(project: &Project, profile: &str) -> BTreeSet<SystemTime> {
    let folder =
        project.path(&format!("target/bsan/x86_64-unknown-linux-gnu/{profile}/incremental"));
    let is_of_program = |file: &walkdir::DirEntry| {
        file.depth() != 1 || file.file_name().to_string_lossy().starts_with("demo-")
    };
    let files = walkdir::WalkDir::new(folder).into_iter().filter_entry(is_of_program);
    let files = files.map(Result::unwrap);
    let objects = files.filter(|file| file.path().extension().is_some_and(|end| end == "o"));
    objects.map(|object| object.metadata().unwrap().modified().unwrap()).collect()
}

fn two_modules(manifest: &str) -> Project {
    let project = Project::package(manifest);
    project
        .write("src/main.rs", "mod own; mod other; fn main() { other::greet(); own::violate() }");
    project.write("src/other.rs", "pub fn greet() { println!(\"{}\", cfg!(debug_assertions)) }");
    project.write("src/own.rs", VIOLATE_RS);
    project
}

#[test]
fn an_edit_or_a_flag_takes_effect_and_other_modules_are_reused() {
    let project = two_modules("");
    // With an integration test, cargo builds the program too.
    project.write("tests/starts.rs", "");
    let program = || {
        project.bsan("test --no-run --test starts").passes();
        project.command(project.path("target/bsan/x86_64-unknown-linux-gnu/debug/demo"))
    };
    program().reports("src/own.rs:5:");
    let before = kept_objects(&project, "debug");
    project.write("src/own.rs", &format!("\n\n{VIOLATE_RS}"));
    program().reports("src/own.rs:7:");
    let after = kept_objects(&project, "debug");
    assert_eq!((after.difference(&before).count(), after.len() > 3), (1, true));

    project.write("src/own.rs", &VIOLATE_RS.replace("unsafe { *first = 2 }", "_ = first"));
    assert_eq!(program().passes(), "true\n");
    assert_eq!(project.bsan("run").passes(), "true\n");
    assert_eq!(project.bsan("run --config profile.dev.debug-assertions=false").passes(), "false\n");
}

#[test]
fn a_changed_suppression_makes_no_object_in_any_profile() {
    for (profile, folder) in [("dev", "debug"), ("release", "release")] {
        let project = two_modules("");
        let run = || project.bsan(&format!("run --profile {profile}"));
        run().reports("src/own.rs:5:");
        let before = kept_objects(&project, folder);
        project.write("bsan.toml", "[[suppress]]\nfile = 'src/own.rs'\nreason = 'Known'");
        run().passes();
        assert!(!before.is_empty());
        assert_eq!(kept_objects(&project, folder), before, "{profile}");
    }
}

/// Cargo is left out, since it may keep the builds of two compilers apart by itself.
#[test]
fn another_scope_or_another_bsan_reuses_nothing() {
    let project = two_modules("");
    // A copy of the kit, whose description then changes as a set-up would change it.
    let original = project.tool("driver");
    let description = fs::read(original.ancestors().nth(2).unwrap().join("kit.json")).unwrap();
    let mut kit: serde_json::Value = serde_json::from_slice(&description).unwrap();
    fs::create_dir_all(project.path("kit/bin")).unwrap();
    std::process::Command::new("cp").arg(original).arg(project.path("kit/bin/bsan-rustc")).passes();
    let build_and_run = |kit: &serde_json::Value| {
        project.write("kit/kit.json", &kit.to_string());
        let mut rustc = project.command(project.path("kit/bin/bsan-rustc"));
        rustc.args(["src/main.rs", "-Cincremental=kept"]).passes();
        project.command(project.path("main"))
    };
    build_and_run(&kit).reports("src/own.rs:5:");
    kit["plugin"]["scope"]["listed"] = ["main::other"].as_slice().into();
    kit["compile_key"] = "another".into();
    build_and_run(&kit).passes();
}
