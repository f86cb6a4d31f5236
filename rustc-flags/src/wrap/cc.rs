//! The C and C++ compiler wrappers.

use std::ffi::OsString;
use std::path::Path;
use std::process::{Command, ExitCode};
use std::{env, fs};

use anyhow::{Result, ensure};

use crate::flags;
use crate::process::{Run, joined};
use crate::setup::kit::{Kit, Plugin, role};
use crate::setup::runtime::{Linked, NEEDS_SHARED_LIBC};

#[derive(Clone, Copy)]
pub enum Language {
    C,
    Cxx,
}

impl Language {
    fn pick(self, c: &'static str, cxx: &'static str) -> &'static str {
        match self {
            Language::C => c,
            Language::Cxx => cxx,
        }
    }

    pub fn role(self) -> &'static str {
        self.pick(role::CC, role::CXX)
    }

    /// The variable that names this language's compiler.
    pub fn variable(self) -> &'static str {
        self.pick("CC", "CXX")
    }

    /// The variable that keeps the user's own compiler, for code that is not checked.
    pub fn host_variable(self) -> &'static str {
        self.pick("BSAN_HOST_CC", "BSAN_HOST_CXX")
    }
}

pub fn run(kit: &Kit, language: Language, args: Vec<OsString>) -> Result<ExitCode> {
    if is_building_for_host() || crate::fuzz_build::is_building_engine() {
        return host_compiler(language).args(args).replace_process();
    }
    let job = Job::of(&args);
    let mut clang = kit.llvm.clang(language.pick("clang", "clang++"))?;
    kit.plugin.configure(&mut clang);
    Plugin::choose_effort(&mut clang, job.optimised);

    // What comes before the user's arguments yields to them.
    let mut before = vec![OsString::from("-Wno-unknown-warning-option")];
    if !job.warnings_are_errors {
        before.extend(flags::CLANG_LENIENCY.iter().map(OsString::from));
    }
    if let Some(linked) = job.linked() {
        ensure!(!job.is_static, "{NEEDS_SHARED_LIBC}; remove -static");
        before.extend([joined("-B", kit.linker_folder()), "-fuse-ld=lld".into()]);
        before.extend(kit.link_args(linked));
    }
    let mut after = vec!["-isystem".into(), kit.root.join("include").into()];
    after.extend(crate::fuzz_build::clang_flags(job.linked() == Some(Linked::Executable)));
    if job.has_source || !job.has_input {
        after.extend(flags::CLANG.iter().map(OsString::from));
        after.push(joined("-fpass-plugin=", &kit.clang_plugin));
        if !job.optimised {
            // Level 0 has no lifetime markers, and forbids the optimiser to touch the checks.
            after.push(joined("-O", flags::LOWEST_OPT_LEVEL));
            before.extend(["-U__OPTIMIZE__".into(), "-D__NO_INLINE__".into()]);
        }
    }
    // Clang takes all that follows `--` as inputs.
    let (options, inputs) = args.split_at(crate::arguments::own_count(&args));
    clang.args(unwarned(before)).args(options).args(unwarned(after)).args(inputs).replace_process()
}

/// Keeps clang from warning of arguments that this command has no use for.
fn unwarned(mut args: Vec<OsString>) -> Vec<OsString> {
    args.insert(0, "--start-no-unused-arguments".into());
    args.push("--end-no-unused-arguments".into());
    args
}

/// Whether the caller is the build script of a crate that is not checked, such as a dependency of
/// another build script. The host and the target have one name, so only their settings differ.
fn is_building_for_host() -> bool {
    env::var_os("CARGO_CFG_TARGET_ARCH").is_some()
        && env::var_os("CARGO_CFG_BSAN").is_none()
        && !env::var("CARGO_ENCODED_RUSTFLAGS")
            .is_ok_and(|flags| flags.contains("sanitizer=borrow"))
}

fn host_compiler(language: Language) -> Command {
    let users = env::var(language.host_variable()).unwrap_or_default();
    let is_wrapper = users.ends_with(language.role());
    if !is_wrapper && Path::new(&users).is_file() {
        return Command::new(users);
    }
    let mut words = users.split_whitespace().filter(|_| !is_wrapper);
    let mut compiler = Command::new(words.next().unwrap_or(language.pick("cc", "c++")));
    compiler.args(words);
    compiler
}

/// Options whose value is the next argument, which is therefore not an input.
#[rustfmt::skip]
const TAKE_A_VALUE: &[&str] = &[
    "-o", "-I", "-D", "-U", "-L", "-B", "-T", "-u", "-z", "-e", "-MF", "-MT", "-MQ", "-MJ",
    "-include", "-include-pch", "-imacros", "-isystem", "-iquote", "-idirafter", "-isysroot",
    "-iprefix", "-iwithprefix", "-iwithprefixbefore", "-target", "-arch", "-mllvm", "-Xclang",
    "-Xlinker", "-Xassembler", "-Xpreprocessor", "--param", "--sysroot", "--output", "-rpath",
];

/// What a command line asks of the compiler.
#[derive(Debug, Default, PartialEq)]
struct Job {
    has_input: bool,
    /// Some input is C or C++, rather than assembly or an object.
    has_source: bool,
    /// Some input is not a header to precompile.
    has_linkable: bool,
    stops_before_link: bool,
    shared: bool,
    is_static: bool,
    optimised: bool,
    warnings_are_errors: bool,
}

impl Job {
    fn of(args: &[OsString]) -> Job {
        let mut job = Job::default();
        let mut language = String::from("none");
        let mut args = args.iter().flat_map(|arg| expand(&arg.to_string_lossy()));
        while let Some(arg) = args.next() {
            match &*arg {
                "-c" | "-S" | "-E" | "-M" | "-MM" | "-r" | "-fsyntax-only" | "--precompile"
                | "--analyze" | "-Wl,-r" => job.stops_before_link = true,
                "-shared" | "--shared" => job.shared = true,
                "-static" | "--static" | "-static-pie" => job.is_static = true,
                "-Werror" => job.warnings_are_errors = true,
                "-x" => language = args.next().unwrap_or_default(),
                _ if TAKE_A_VALUE.contains(&&*arg) => _ = args.next(),
                _ if arg.starts_with("-x") => language = arg[2..].to_owned(),
                _ if arg.starts_with("-O") => job.optimised = arg != "-O0",
                _ if arg.starts_with("-l") => job.add_input("", "none"),
                _ if arg == "-" || !arg.starts_with('-') => job.add_input(&arg, &language),
                _ => {}
            }
        }
        job
    }

    fn add_input(&mut self, path: &str, language: &str) {
        let extension = Path::new(path).extension().and_then(|extension| extension.to_str());
        let (header, source) = match (language, extension.unwrap_or_default()) {
            ("none", "h" | "H" | "hh" | "hpp" | "hxx") => (true, true),
            ("none", "c" | "i" | "C" | "cc" | "cp" | "cpp" | "CPP" | "cxx" | "c++" | "ii") => {
                (false, true)
            }
            ("none", "cppm" | "ll" | "bc") => (false, true),
            ("none", _) => (false, path == "-"),
            _ => (language.ends_with("-header"), !language.starts_with("assembler")),
        };
        self.has_input = true;
        self.has_source |= source;
        self.has_linkable |= !header;
    }

    fn linked(&self) -> Option<Linked> {
        let kind = if self.shared { Linked::SharedLibrary } else { Linked::Executable };
        (self.has_linkable && !self.stops_before_link).then_some(kind)
    }
}

/// The arguments that one argument stands for. Clang complains of a bad response file by itself.
fn expand(arg: &str) -> Vec<String> {
    let text = arg.strip_prefix('@').and_then(|path| fs::read_to_string(path).ok());
    let words = text.and_then(|text| shlex::split(&text.replace('\r', " ")));
    words.unwrap_or_else(|| vec![arg.to_owned()])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn job(line: &str) -> Job {
        Job::of(&line.split_whitespace().map(OsString::from).collect::<Vec<_>>())
    }

    #[test]
    fn only_a_link_gets_the_runtime() {
        for line in ["a.c", "a.o -o a", "-x c -", "-lmain", "-MD -MF a.d a.c"] {
            assert_eq!(job(line).linked(), Some(Linked::Executable), "{line}");
        }
        assert_eq!(job("-shared a.o").linked(), Some(Linked::SharedLibrary));
        for line in ["-v", "-I x -v", "-c a.c", "-E a.c", "-r a.o", "a.h", "-x c++-header a"] {
            assert_eq!(job(line).linked(), None, "{line}");
        }
    }

    #[test]
    fn assembly_is_not_source() {
        for line in ["-c a.S -o a.c", "-c -x assembler-with-cpp a.c", "-xassembler -"] {
            assert!(!job(line).has_source, "{line}");
        }
        assert!(job("-c -x c a.S").has_source);
    }

    #[test]
    fn the_last_level_counts() {
        assert!(job("-O0 -O2 a.c").optimised);
        assert!(!job("-O2 -O0 a.c -Xlinker -O1").optimised);
    }
}
