//! Checked modules in programs that bsan did not build, and unchecked libraries in programs that it did.

use crate::project::{Expect, Project, both};

const MODULE_RS: &str = r#"
#[unsafe(no_mangle)]
unsafe extern "C" fn last_after(bytes: *const u8, length: usize, callback: extern "C" fn()) -> u8 {
    let bytes = unsafe { std::slice::from_raw_parts(bytes, length) };
    callback();
    bytes[length - 1]
}
"#;

const SCRIPT_PY: &str = r#"
import ctypes, sys
module = ctypes.CDLL("target/bsan/x86_64-unknown-linux-gnu/debug/libdemo.so")
buffer = bytearray(b"a" * 100)
address = ctypes.addressof(ctypes.c_char.from_buffer(buffer))
def meanwhile():
    global buffer
    if sys.argv[1] == "drop": buffer = None
    if sys.argv[1] == "grow": buffer.extend(b"b" * 10000)
length = 110 if sys.argv[1] == "overrun" else 90
print(module.last_after(ctypes.c_void_p(address + 5), length, ctypes.CFUNCTYPE(None)(meanwhile)) & 255)
"#;

#[test]
#[ignore = "needs python3"]
fn misuse_of_an_interpreters_buffers_is_reported() {
    let project = Project::package("[lib]\ncrate-type = ['cdylib']");
    project.write("src/lib.rs", MODULE_RS);
    project.write("script.py", SCRIPT_PY);
    project.bsan("build").passes();
    let python = |case| project.bsan(&format!("exec python3 script.py {case}"));
    assert_eq!(both(&python("fine").output().unwrap()), "97\n\nbsan: no violations\n");
    python("drop").fails_with(&["read of a freed heap block", "src/lib.rs:6:"]);
    python("grow").fails_with(&["has been reallocated", "src/lib.rs:6:"]);
    python("overrun").fails_with(&["out-of-bounds", "src/lib.rs:4:"]);
    project.bsan("exec --save-baseline python3 script.py overrun").passes();
    python("overrun").passes();
    project.bsan("exec python3 -c pass").fails_with(&["nothing was checked", "loaded no module"]);
}

const HOST_C: &str = r#"
#include <dlfcn.h>
#include <stdlib.h>
int main(int count, char **words) {
    void *module = dlopen("./module.so", RTLD_NOW);
    char *block = calloc(1, 100);
    if (words[1][0] == 'd') {
        void *apart = dlopen("./apart.so", RTLD_NOW | RTLD_DEEPBIND);
        block = ((char *(*)(char *))dlsym(apart, "grow"))(block);
        return ((int (*)(char *))dlsym(module, "read_far"))(block) != 0;
    }
    if (words[1][0] == 't') free(block);
    ((void (*)(char *))dlsym(module, "release"))(block);
}
"#;

#[test]
fn a_host_is_believed_only_as_far_as_its_allocator_is_seen() {
    let project = Project::empty();
    project.write("host.c", HOST_C);
    project.write(
        "apart.c",
        "#include <stdlib.h>\nchar *grow(char *old) { old = realloc(old, 110); old[105] = 0; return old; }",
    );
    project.write("plain.c", "void keep(char *block) {}");
    project.write(
        "module.c",
        "#include <dlfcn.h>\n#include <stdlib.h>\nint read_far(char *block) { return block[105]; }
        void release(char *block) {
            void *plain = dlopen(\"./plain.so\", RTLD_NOW);
            ((void (*)(char *))dlsym(plain, \"keep\"))(block);
            dlclose(plain);
            free(block);
        }",
    );
    let script = "gcc -o host host.c && gcc -shared -fPIC -o apart.so apart.c && gcc -shared -o plain.so plain.c";
    project.command("sh").args(["-c", script]).passes();
    project.bsan("cc -shared -fPIC -o module.so module.c").passes();
    project.bsan("exec ./host deep").passes();
    project.bsan("-q exec ./host twice").fails_with(&[
        "double free",
        "module.c:8:",
        "unchecked: `plain.so`",
    ]);
    project.bsan("exec --nop ./host once").passes();
}

#[test]
fn the_summary_names_what_went_unchecked() {
    let project = Project::package("[lib]\ndoctest = false");
    for (name, argument) in
        [("given", "char *text"), ("plain", "long number"), ("archived", "char *text")]
    {
        project.write(&format!("{name}.c"), &format!("void {name}({argument}) {{}}"));
    }
    let script = "gcc -shared -o libgiven.so given.c && gcc -shared -o libplain.so plain.c && \
                  gcc -c archived.c && ar rc libarchived.a archived.o";
    project.command("sh").args(["-c", script]).passes();
    project.write(
        "build.rs",
        r#"fn main() { println!("cargo::rustc-link-search={}", env!("CARGO_MANIFEST_DIR")) }"#,
    );
    project.write(
        "src/lib.rs",
        r#"#![cfg(test)]
        #[link(name = "given")] #[link(name = "plain")] #[link(name = "archived", kind = "static")]
        unsafe extern "C" { fn given(text: *mut u8); fn plain(number: i64); fn archived(text: *mut u8); }
        #[test] fn calls() { let mut byte = 0; unsafe { given(&mut byte); archived(&mut byte); plain(1) } }
        #[test] fn huge() { std::hint::black_box(Vec::<u8>::with_capacity(4 << 30)); }
        #[test] fn pure() { std::fs::read_dir(".").unwrap().for_each(drop); }"#,
    );
    let summary = |filter: &str| {
        let mut test = project.bsan(&format!("test {filter}"));
        let all = both(&test.env("LD_LIBRARY_PATH", project.path("")).output().unwrap());
        all.split_once("\nbsan: no violations\n").unwrap_or_else(|| panic!("{all}")).1.to_owned()
    };
    let calls = summary("calls");
    assert!(calls.contains("ran unchecked: `libgiven.so`\n"), "{calls}");
    assert!(calls.contains("as in `archived`\n") && calls.contains("`vendored`"), "{calls}");
    assert!(
        summary("huge").contains("a limit stopped the checking of aliasing in an allocation of 4")
    );
    assert_eq!(summary("pure"), "");
}
