//! Picks bsan's flags out of a command line that is mostly another program's.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};

use anyhow::{Result, bail};

/// The number of arguments before `--`. The rest are the program's.
pub fn own_count(args: &[OsString]) -> usize {
    args.iter().position(|arg| arg == "--").unwrap_or(args.len())
}

pub fn take_flag(args: &mut Vec<OsString>, flag: &str) -> bool {
    args.extract_if(..own_count(args), |arg| arg == flag).count() > 0
}

/// Removes each `FLAG VALUE` and `FLAG=VALUE`, and returns the values.
pub fn take_values(args: &mut Vec<OsString>, flag: &str) -> Result<Vec<OsString>> {
    let joined = format!("{flag}=");
    let mut values = Vec::new();
    let mut index = 0;
    while index < own_count(args) {
        if let Some(value) = args[index].as_bytes().strip_prefix(joined.as_bytes()) {
            values.push(OsString::from_vec(value.to_vec()));
            args.remove(index);
        } else if args[index] == flag {
            args.remove(index);
            if index == own_count(args) {
                bail!("{flag} needs a value");
            }
            values.push(args.remove(index));
        } else {
            index += 1;
        }
    }
    Ok(values)
}

pub fn has(args: &[OsString], flag: &str) -> bool {
    let is_flag = |arg: &OsString| arg.to_string_lossy().split('=').next() == Some(flag);
    args[..own_count(args)].iter().any(is_flag)
}

/// The index of the first argument that is neither an option of cargo or nextest, nor its value.
pub fn subcommand(args: &[OsString]) -> Option<usize> {
    #[rustfmt::skip]
    const TAKE_A_VALUE: [&str; 26] = [
        "--color", "--config", "--explain", "-C", "-Z", "--manifest-path", "-m", "--config-file",
        "--user-config-file", "--tool-config-file", "--profile", "-P", "--target-dir", "-p",
        "--package", "--bin", "--example", "-F", "--features", "-j", "--jobs", "--target",
        "--message-format", "--lockfile-path", "--report-json", "--report-sarif",
    ];
    let is_value = |index: usize| index > 0 && TAKE_A_VALUE.iter().any(|it| args[index - 1] == *it);
    let is_option = |index: usize| args[index].as_encoded_bytes().starts_with(b"-");
    (0..own_count(args)).find(|&index| !is_option(index) && !is_value(index))
}

/// The arguments that are surely cargo's. Those of `cargo run` end at the first bare word.
pub fn for_cargo<'a>(command: &str, args: &'a mut [OsString]) -> &'a mut [OsString] {
    let first_word = subcommand(args).filter(|_| matches!(command, "run" | "r"));
    let end = first_word.unwrap_or(own_count(args));
    &mut args[..end]
}
