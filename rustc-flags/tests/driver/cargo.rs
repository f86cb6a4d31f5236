//! `cargo bsan` on Rust projects.

use serde_json::Value;

use crate::project::{Expect, Project, REPORT, VIOLATE_RS, text};

pub fn faulty_program() -> Project {
    let project = Project::package("");
    project.write("src/fault.rs", VIOLATE_RS);
    project.write("src/main.rs", "mod fault; fn main() { fault::violate(); println!(\"done\") }");
    project
}

/// Cargo's message about the target of that name.
fn artifact(messages: &str, name: &str) -> Value {
    let mut messages = messages.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    messages.find(|it| it["reason"] == "compiler-artifact" && it["target"]["name"] == name).unwrap()
}

#[test]
fn a_violation_is_reported_unless_nop() {
    let project = faulty_program();
    assert_eq!(project.bsan("run").reports("fault.rs:5:").status.code(), Some(1));
    assert_eq!(project.bsan("run --nop").passes(), "done\n");
    project.bsan("run").reports("fault.rs:5:");
    project.bsan("run --release").reports("fault.rs:5:");
}

#[test]
#[ignore = "optimises all of std again"]
fn link_time_optimisation_and_aborting_panics_are_checked() {
    let project = faulty_program();
    project.member(".", "demo", "[profile.release]\nlto = 'thin'\npanic = 'abort'");
    project.bsan("run --release").reports("fault.rs:5:");
}

#[test]
fn a_built_program_runs_on_its_own() {
    let project = faulty_program();
    let messages = project.bsan("build --message-format=json").passes();
    let program = artifact(&messages, "demo")["executable"].as_str().unwrap().to_owned();
    assert!(program.starts_with(project.path("target/bsan").to_str().unwrap()), "{program}");
    // Only the backtrace names the caller.
    let expected = [REPORT, "fault.rs:5:", "main.rs:1:"];
    project.command(program).env_clear().current_dir("/").fails_with(&expected);
}

#[test]
fn the_profile_flags_and_arguments_keep_their_effect() {
    let project = Project::package("[lints.rust]\nunexpected_cfgs = 'deny'");
    project.write(".cargo/config.toml", "build.rustflags = ['--check-cfg=cfg(a,b)', '--cfg=a']");
    project.write(
        "src/main.rs",
        r#"fn main() {
            std::panic::set_hook(Box::new(|_| ()));
            let overflow = std::panic::catch_unwind(|| std::hint::black_box(255u8) + 1).is_err();
            let set = [(cfg!(bsan), "bsan"), (cfg!(debug_assertions), "assertions"),
                       (overflow, "overflow"), (cfg!(a), "a"), (cfg!(b), "b")];
            set.iter().filter(|it| it.0).for_each(|it| print!("{} ", it.1));
            print!("{:?}", std::env::args().skip(1).collect::<Vec<_>>());
        }"#,
    );
    assert_eq!(project.bsan("run -- --nop").passes(), r#"bsan assertions overflow a ["--nop"]"#);
    let mut release = project.bsan("run --release");
    assert_eq!(release.env("RUSTFLAGS", "--check-cfg=cfg(a,b) --cfg=b").passes(), "bsan b []");
}

/// A program whose build script and proc macro call the library that it calls too.
pub fn program_with_host_tools() -> Project {
    let project = Project::package(
        "[dependencies]\nshared.path = 'shared'\nmacros.path = 'macros'\n\
         [build-dependencies]\nshared.path = 'shared'",
    );
    project.member("shared", "shared", "");
    project
        .write("shared/src/lib.rs", &format!("{VIOLATE_RS} pub const CHECKED: bool = cfg!(bsan);"));
    let host_code = "assert!(!cfg!(bsan) && !shared::CHECKED); shared::violate();";
    project.write("build.rs", &format!("fn main() {{ {host_code} }}"));
    project.member(
        "macros",
        "macros",
        "[lib]\nproc-macro = true\n[dependencies]\nshared.path = '../shared'",
    );
    project.write(
        "macros/src/lib.rs",
        &format!(
            "use proc_macro::TokenStream;
            #[proc_macro] pub fn same(input: TokenStream) -> TokenStream {{ {host_code} input }}"
        ),
    );
    project.write(
        "src/main.rs",
        "fn main() { println!(\"began\"); macros::same!(shared::violate()) }",
    );
    project
}

#[test]
fn build_scripts_and_proc_macros_are_not_checked() {
    let output = program_with_host_tools().bsan("run").reports("lib.rs:5:");
    assert_eq!(text(&output.stdout), "began\n");
}

#[test]
fn a_proc_macros_own_tests_are_said_to_be_unchecked() {
    let project = Project::package("[lib]\nproc-macro = true");
    project.write("src/lib.rs", "#[test] fn plain() { assert!(!cfg!(bsan)) }");
    let output = project.bsan("test").output().unwrap();
    let errors = text(&output.stderr);
    assert!(output.status.success() && errors.contains("does not check the tests of"), "{errors}");
}

/// A library with a good and a bad unit test, and a good and a bad doctest.
pub fn library_with_tests() -> Project {
    let project = Project::package("");
    project.write("src/fault.rs", VIOLATE_RS);
    project.write(
        "src/lib.rs",
        "pub mod fault;
        #[test] #[should_panic = \"true\"] fn good() { panic!(\"{}\", cfg!(bsan)) }
        #[test] fn bad() { fault::violate() }
        /// ```
        /// assert!(cfg!(bsan));
        /// demo::good_doc();
        /// ```
        pub fn good_doc() {}
        /// ```
        /// demo::fault::violate();
        /// ```
        pub fn bad_doc() {}",
    );
    project
}

#[test]
fn builds_go_under_the_target_folder_and_clean_removes_only_them() {
    let project = Project::empty();
    project.member("inner", "demo", "");
    project.write("inner/src/lib.rs", "");
    project.write("out/plain", "");
    let places = "--manifest-path inner/Cargo.toml --target-dir=out";
    let library = project.path("out/bsan/x86_64-unknown-linux-gnu/debug/libdemo.rlib");
    for clean in ["clean -p demo", "clean"] {
        project.bsan(&format!("build {places}")).passes();
        assert!(library.exists());
        project.bsan(&format!("{clean} {places}")).passes();
        assert!(!library.exists(), "{clean}");
    }
    assert!(project.path("out/plain").exists() && !project.path("out/bsan").exists());
}

#[test]
fn a_new_runtime_relinks_programs_and_spares_libraries() {
    let project = Project::package("[lib]\nname = 'library'");
    project.write("src/lib.rs", "");
    project.write("src/main.rs", "fn main() {}");
    let rustc = project.tool("rustc").with_file_name("bsan-target-rustc");
    let fresh_with = |runtime| {
        let mut cargo = project.command(env!("CARGO"));
        cargo.args(["build", "--target=x86_64-unknown-linux-gnu", "--message-format=json"]);
        let messages = cargo.env("RUSTC", &rustc).env("BSAN_LINKED_RUNTIME", runtime).passes();
        ["library", "demo"].map(|name| artifact(&messages, name)["fresh"] == true)
    };
    assert_eq!(fresh_with("old"), [false, false]);
    assert_eq!(fresh_with("old"), [true, true]);
    assert_eq!(fresh_with("new"), [true, false]);
}

#[test]
fn the_error_codes_of_doctests_are_ignored_as_on_stable() {
    let project = Project::package("");
    let block = |code| format!("```compile_fail,{code}\nlet byte: u8 = \"\";\n```\n");
    project.write("README.md", &block("E0502"));
    project.write("guide.md", &block("E0503"));
    project.write(
        "src/macros.rs",
        r#"macro_rules! refused { ($code:literal, $name:ident) => {
            #[doc = concat!("```compile_fail,", $code, "\nlet byte: u8 = ();\n```")] pub struct $name;
        } }"#,
    );
    project.write(
        "src/lib.rs",
        &format!(
            r#"#![feature(never_type)]
            #[macro_use] mod macros;
            /**{}*/ pub struct Comment;
            #[doc = include_str!("../README.md")] pub struct Included;
            /// Mixed.
            #[doc = include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/guide.md"))] pub struct Mixed;
            refused!("E0505", Made);"#,
            format_args!("\n{}", block("E0499"))
        ),
    );
    assert!(project.bsan("test --doc").passes().contains("4 passed"));

    project.write("src/lib.rs", "//! ```compile_fail,E0499\n//! let _compiles = 1;\n//! ```");
    assert!(text(&project.bsan("test --doc").fails_with(&[]).stdout).contains("1 failed"));
}
