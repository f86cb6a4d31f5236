//! C and C++, from build scripts and on their own.

use crate::project::{Expect, Project, VIOLATE_RS};

/// Reads out of bounds on line 9 when given 4.
const PEEK_C: &str = "\
#include <stdlib.h>
#if !__has_include(<bsan.h>) || !defined(FROM_CFLAGS)
#error
#endif
#ifdef __cplusplus
extern \"C\"
#endif
int peek(const volatile char *bytes, size_t index) {
    return bytes[index];
}
";

/// A program that has `peek` read its block at an index that is the number of its arguments.
fn calling_peek(manifest: &str, build_script: &str) -> Project {
    let project = Project::package(manifest);
    project.write("build.rs", &format!("fn main() {{ {build_script} }}"));
    project.write("peek.c", PEEK_C);
    project.write(
        "src/main.rs",
        r#"unsafe extern "C" { fn peek(bytes: *const u8, index: usize) -> i32; }
        fn main() {
            let block = vec![7u8; 4];
            println!("{}", unsafe { peek(block.as_ptr(), std::env::args().len() - 1) });
        }"#,
    );
    project
}

#[track_caller]
fn assert_peek_is_checked(project: &Project, place: &str) {
    let run = |args| {
        let mut command = project.bsan(args);
        command.envs(["CFLAGS", "CXXFLAGS"].map(|name| (name, "-DFROM_CFLAGS -Wall -Werror")));
        command
    };
    assert_eq!(run("run -- 1 2 3").passes(), "7\n");
    run("run -- 1 2 3 4").reports(place);
}

#[test]
fn the_cc_crate_builds_checked_code_for_the_target_only() {
    let project = calling_peek(
        "[build-dependencies]\ncc = '1'\ntool.path = 'tool'",
        r#"assert_eq!(tool::is_checked(), 0);
        cc::Build::new().cpp(true).file("peek.cpp").file("data.S").compile("peek");"#,
    );
    project.write("peek.cpp", PEEK_C);
    project.write("data.S", ".section .note.GNU-stack,\"\",@progbits\n.data\n.byte 1\n");
    project.member("tool", "tool", "[build-dependencies]\ncc = '1'");
    project.write("tool/build.rs", r#"fn main() { cc::Build::new().file("t.c").compile("t") }"#);
    project.write(
        "tool/t.c",
        "int is_checked(void) {\n#if __has_include(<bsan.h>)\nreturn 1;\n#endif\nreturn 0;\n}\n",
    );
    project.write("tool/src/lib.rs", r#"unsafe extern "C" { pub safe fn is_checked() -> i32; }"#);
    assert_peek_is_checked(&project, "peek.cpp:9:");
}

#[test]
fn make_builds_checked_code_and_runs_its_probes() {
    let project = calling_peek(
        "",
        r#"assert!(std::process::Command::new("make").status().unwrap().success());
        println!("cargo::rustc-link-search={}", env!("CARGO_MANIFEST_DIR"));
        println!("cargo::rustc-link-lib=static=peek");"#,
    );
    project.write("probe.c", "#include <stdlib.h>\nint main(void) { free(malloc(1)); }\n");
    project.write(
        "Makefile",
        "CFLAGS += -O2 -D_FORTIFY_SOURCE=2\nlibpeek.a: peek.o probe\n\t./probe\n\tar rc $@ $<\n",
    );
    assert_peek_is_checked(&project, "peek.c:9:");
}

#[test]
#[ignore = "needs CMake"]
fn cmake_builds_checked_code() {
    let project = calling_peek(
        "[build-dependencies]\ncmake = '0.1'",
        r#"println!("cargo::rustc-link-search={}", cmake::build(".").display());
        println!("cargo::rustc-link-lib=static=peek");"#,
    );
    project.write(
        "CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.20)\nproject(peek C CXX)\n\
         add_library(peek STATIC peek.c)\ninstall(TARGETS peek DESTINATION .)\n",
    );
    assert_peek_is_checked(&project, "peek.c:9:");
}

#[test]
fn the_preprocessor_sees_the_users_level_and_no_fortification() {
    let project = Project::empty();
    project.write("empty.c", "");
    for (level, optimised) in [("-O0", false), ("-O2", true)] {
        let mut cc = project.bsan("cc -Werror -E -dM empty.c -D_FORTIFY_SOURCE=2");
        let macros = cc.arg(level).passes();
        assert_eq!(macros.contains("__OPTIMIZE__"), optimised, "{level}");
        assert_eq!(macros.contains("__NO_INLINE__"), !optimised, "{level}");
        assert!(!macros.contains("_FORTIFY_SOURCE"), "{level}");
    }
}

#[test]
fn a_c_program_is_checked_together_with_a_rust_library() {
    let project = Project::package("[lib]\ncrate-type = ['staticlib', 'cdylib']");
    project.write(
        "src/lib.rs",
        "#[unsafe(no_mangle)] extern \"C\" fn make() -> Box<u8> { Box::new(7) }
        #[unsafe(no_mangle)] extern \"C\" fn release(_: Box<u8>) {}",
    );
    project.write(
        "main.c",
        r#"#include <dlfcn.h>
        char *make(void); void release(char *);
        int main(int count, char **) {
        #ifdef LOAD
            void *library = dlopen("libdemo.so", RTLD_NOW);
            char *(*make)(void) = dlsym(library, "make");
            void (*release)(char *) = dlsym(library, "release");
        #endif
            char *block = make(), first = *block;
            release(block);
            return count > 1 ? *block : first - 7;
        }"#,
    );
    project.bsan("build").passes();
    let libraries = "target/bsan/x86_64-unknown-linux-gnu/debug";
    for link in ["-l:libdemo.a", "-ldemo", "-DLOAD"] {
        project.bsan(&format!("cc -std=c23 -Werror main.c -o main -L{libraries} {link}")).passes();
        let mut main = project.command(project.path("main"));
        main.env("LD_LIBRARY_PATH", libraries).passes();
        main.arg("use after free").reports("main.c:11:");
    }
}

#[test]
fn an_unchecked_program_can_use_a_checked_library() {
    let project = Project::package("[lib]\ncrate-type = ['cdylib']");
    let entry = "#[unsafe(no_mangle)] extern \"C\" fn entry(bad: bool) { if bad { violate() } }";
    project.write("src/lib.rs", &format!("{VIOLATE_RS} {entry}"));
    project.write(
        "main.c",
        r#"#include <dlfcn.h>
        void entry(_Bool);
        int main(int count, char **args) {
        #ifdef LOAD
            void *library = dlopen("libdemo.so", RTLD_NOW);
            if (!library) return 2;
            void (*entry)(_Bool) = dlsym(library, "entry");
        #endif
            entry(count > 1);
        }"#,
    );
    project.bsan("build").passes();
    let libraries = "target/bsan/x86_64-unknown-linux-gnu/debug";
    for link in ["-ldemo", "-DLOAD"] {
        project.command("cc").args(["main.c", "-o", "main", "-L", libraries, link]).passes();
        let mut main = project.command(project.path("main"));
        main.env("LD_LIBRARY_PATH", libraries).passes();
        main.arg("violate").reports("lib.rs:5:");
    }
}
