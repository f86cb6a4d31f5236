//! Rust's own dynamic libraries, which share one standard library.

use crate::project::{Expect, Project, VIOLATE_RS, text};

/// A program and a test that use two dylibs.
fn two_dylibs() -> Project {
    let project = Project::package("[dependencies]\nmaker.path = 'maker'\ntaker.path = 'taker'");
    project.member("maker", "maker", "[lib]\ncrate-type = ['dylib']");
    project.write(
        "maker/src/lib.rs",
        "pub fn make() -> Box<u8> { Box::new(7) } pub fn fail() { panic!() }",
    );
    project.member("taker", "taker", "[lib]\ncrate-type = ['dylib']");
    let take = "pub fn take(block: Box<u8>) -> u8 { *block }";
    project.write("taker/src/lib.rs", &format!("{VIOLATE_RS}{take}"));
    project.write(
        "src/main.rs",
        r#"fn main() {
            std::panic::set_hook(Box::new(|_| print!("hook ")));
            assert!(std::panic::catch_unwind(maker::fail).is_err());
            let block = Box::into_raw(maker::make());
            print!("{}", taker::take(unsafe { Box::from_raw(block) }));
            if std::env::args().len() > 1 { std::hint::black_box(unsafe { *block }); }
        }"#,
    );
    project.write(
        "src/lib.rs",
        "//! ```\n//! assert_eq!(demo::both(), 7);\n//! ```
        pub fn both() -> u8 { taker::take(maker::make()) }
        #[test] fn good() { assert_eq!(both(), 7) }
        #[test] fn bad() { taker::violate() }",
    );
    project
}

#[test]
fn several_dylibs_are_checked_together() {
    let project = two_dylibs();
    assert_eq!(project.bsan("run").passes(), "hook 7");
    project.bsan("run -- again").fails_with(&["use after free", "src/main.rs:6:"]);
    let mut alone =
        project.command(project.path("target/bsan/x86_64-unknown-linux-gnu/debug/demo"));
    alone.env("LD_LIBRARY_PATH", "target/bsan/x86_64-unknown-linux-gnu/debug/deps");
    assert_eq!(alone.passes(), "hook 7");

    let output = project.bsan("test").fails_with(&["bsan: 1 violation\n  1. taker/src/lib.rs:3:"]);
    let listing = text(&output.stdout);
    assert!(listing.contains("good ... ok") && listing.contains("(line 1) ... ok"), "{listing}");
}

#[test]
fn a_library_that_is_also_an_rlib_can_still_be_linked_statically() {
    let project =
        Project::package("[lib]\ncrate-type = ['staticlib']\n[dependencies]\nboth.path = 'both'");
    project.member("both", "both", "[lib]\ncrate-type = ['dylib', 'rlib']");
    project.write("both/src/lib.rs", VIOLATE_RS);
    project.write("src/lib.rs", "#[unsafe(no_mangle)] extern \"C\" fn entry() { both::violate() }");
    project.write("main.c", "void entry(void); int main(void) { entry(); }");
    project.bsan("build").passes();
    project.bsan("cc main.c -o main target/bsan/x86_64-unknown-linux-gnu/debug/libdemo.a").passes();
    project.command(project.path("main")).reports("lib.rs:5:");
}

#[test]
#[ignore = "needs cargo-nextest"]
fn an_archive_holds_the_shared_standard_library() {
    let project = two_dylibs();
    project.bsan("nextest archive --archive-file tests.tar.zst").passes();
    let mut run =
        project.bsan("nextest run --archive-file tests.tar.zst --extract-to . --extract-overwrite");
    project.bsan("clean").passes();
    run.fails_with(&["1 passed, 1 failed", "bsan: 1 violation"]);
    let mut files = walkdir::WalkDir::new(project.path("target")).into_iter().flatten();
    assert!(files.any(|file| file.file_name() == "libstd-bsan.so"));
}
