//! What rustc may keep from one compilation of a crate for the next.

use std::env;
use std::path::Path;
use std::process::Command;

use crate::rustc_args::Args;

/// rustc's own number for an incremental build. Fewer make the code no faster, short of one.
const UNITS: &str = "256";

const TESTS_VARIABLE: &str = "BSAN_BUILDS_TESTS";

/// Tells the wrappers under cargo whether its subcommand builds tests.
pub fn announce(cargo: &mut Command, subcommand: &str) {
    match subcommand {
        "test" | "t" | "nextest" => cargo.env(TESTS_VARIABLE, "1"),
        _ => cargo.env_remove(TESTS_VARIABLE),
    };
}

/// Whether it is a program that is built for its own sake. Generic code is instantiated there, and
/// it may run for much longer than a test.
pub fn is_program(args: &Args) -> bool {
    let is_binary = args.lists("--crate-type", "bin") || !args.has("--crate-type");
    is_binary && !args.has("--test") && env::var_os(TESTS_VARIABLE).is_none()
}

/// Divides an incremental crate into units, so that an edit compiles few of them. A program stays
/// whole, since the pass cannot inline across units.
pub fn choose_units(args: &mut Args) {
    let is_settled = args.has("-Ccodegen-units") || args.emits_one_file();
    if args.has("-Cincremental") && !is_program(args) && !is_settled {
        args.push(format!("-Ccodegen-units={UNITS}"));
    }
}

/// Where a crate's objects are kept. Cargo can link a crate again only by calling rustc, so one
/// that `is_relinked` keeps them in every profile.
pub fn folder(args: &Args, is_relinked: bool) -> Option<String> {
    let beside_output = || {
        let folder = Path::new(args.last("--out-dir")?).with_file_name("incremental");
        is_relinked.then(|| folder.display().to_string())
    };
    args.last("-Cincremental").map(String::from).or_else(beside_output)
}

/// `compile_key` stands for what shapes an object unknown to rustc: the plugin and its settings.
pub fn keep_in(folder: &str, args: &mut Args, compile_key: &str) {
    args.push(format!("-Cincremental={folder}"));
    // rustc reuses nothing that was compiled with other metadata.
    args.push(format!("-Cmetadata=bsan-{compile_key}"));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_incremental_libraries_and_tests_are_divided() {
        for (line, units) in [
            ("-Cincremental=i --crate-type lib", Some(UNITS)),
            ("-Cincremental=i --test", Some(UNITS)),
            ("-Cincremental=i --test -Ccodegen-units=3", Some("3")),
            ("-Cincremental=i --test --emit=obj", None),
            ("-Cincremental=i --crate-type bin", None),
            ("--test", None),
        ] {
            let mut args = Args::from(line);
            choose_units(&mut args);
            assert_eq!(args.last("-Ccodegen-units"), units, "{line}");
        }
    }
}
