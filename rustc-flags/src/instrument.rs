//! What every checked rustc command has in common, for the user's crates and the standard library alike.

use crate::flags;
use crate::rustc_args::Args;

/// Makes a command line compile checked code, with the meaning that the user's profile gave it.
pub fn instrument(args: &mut Args) {
    if args.last("-Copt-level").is_none_or(|level| level == "0") {
        // Its default follows the level. Overflow and UB checks follow it in turn.
        if !args.has("-Cdebug-assertions") {
            args.push("-Cdebug-assertions=yes");
        }
        args.push(format!("-Copt-level={}", flags::LOWEST_OPT_LEVEL));
    }
    if !args.has("-Ccodegen-units") && !args.emits_one_file() {
        args.push(format!("-Ccodegen-units={}", flags::CODEGEN_UNITS));
    }
    if !args.has("-Clto") && !args.has("-Clinker-plugin-lto") {
        args.push("-Clto=off");
    }
    // Cargo asks for this by itself whenever a profile has no debug information.
    if args.last("-Cstrip") == Some("debuginfo") {
        args.remove("-Cstrip");
    }
    args.remove("-Csplit-debuginfo");
    // Objects may be reused only under a key that names the plugin.
    args.remove("-Cincremental");
    flags::RUSTC.iter().for_each(|flag| args.push(*flag));
    args.push(format!("-Zllvm-plugins={}", flags::PLUGIN_FILE));
}

#[cfg(test)]
mod tests {
    use super::*;

    fn instrumented(line: &str) -> Args {
        let mut args = Args::from(line);
        instrument(&mut args);
        args
    }

    #[test]
    fn raising_the_level_keeps_debug_assertions_as_they_were() {
        for (line, level, assertions) in [
            ("", flags::LOWEST_OPT_LEVEL, Some("yes")),
            ("-Cdebug-assertions=off", flags::LOWEST_OPT_LEVEL, Some("off")),
            ("-Copt-level=s", "s", None),
        ] {
            let args = instrumented(line);
            assert_eq!(args.last("-Copt-level"), Some(level), "{line}");
            assert_eq!(args.last("-Cdebug-assertions"), assertions, "{line}");
        }
    }

    #[test]
    fn explicit_choices_stay() {
        let args = instrumented("-C lto -C codegen-units=7 -C strip=symbols");
        assert_eq!(args.last("-Clto"), Some(""));
        assert_eq!(args.last("-Ccodegen-units"), Some("7"));
        assert_eq!(args.last("-Cstrip"), Some("symbols"));
    }
}
