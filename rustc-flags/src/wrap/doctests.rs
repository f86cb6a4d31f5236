//! Tells a doctest's program which doctests it holds, for `runtime-report/src/doctest.rs`.
//! Rustdoc says this to no tool, so it is read from what rustdoc compiles.

use std::path::Path;
use std::{env, fs};

use anyhow::Result;

use crate::rustc_args::Args;

/// A doctest's name, whether it should panic, its file and its first line. If it is compiled on its
/// own, the last is what must be added to the compiler's line numbers.
type Doctest = (String, bool, String, i64, Option<i64>);

pub fn describe(args: &Args) -> Result<()> {
    let args = args.as_slice();
    let Some(program) = args.iter().find(|arg| Path::new(arg).ends_with("rust_out")) else {
        return Ok(());
    };
    let is_runner = |arg: &&String| arg.contains("/doctest_runner_") && arg.ends_with(".rs");
    let doctests = match args.iter().find(is_runner) {
        Some(runner) => merged(&fs::read_to_string(runner)?),
        None => Vec::from_iter(single()),
    };
    let list = serde_json::to_vec(&(env::current_dir()?, doctests))?;
    Ok(fs::write(Path::new(program).with_extension("doctests"), list)?)
}

/// Each call has a line of its own: `"name", ignore, "file", line, no_run, should_panic,`.
fn merged(runner: &str) -> Vec<Doctest> {
    let calls = runner.split("::new_doctest(\n").skip(1).filter_map(|rest| rest.lines().next());
    let parse = |call: &str| {
        let values = format!("[{}]", call.trim_end_matches(','));
        let (name, _, file, line, _, should_panic): (_, bool, _, _, bool, _) =
            serde_json::from_str(&values).ok()?;
        Some((name, should_panic, file, line, None))
    };
    calls.map(|call| parse(call).unwrap_or_default()).collect()
}

fn single() -> Option<Doctest> {
    let path = env::var("UNSTABLE_RUSTDOC_TEST_PATH").ok()?;
    // This is the doctest's line, less the few that rustdoc puts before its code.
    let after = env::var("UNSTABLE_RUSTDOC_TEST_LINE").ok()?.parse().ok()?;
    let (line, should_panic) = next_block(&String::from_utf8_lossy(&fs::read(&path).ok()?), after)?;
    Some((format!("{path} - (line {line})"), should_panic, path, line, Some(after)))
}

/// The line that opens the first code block after a line, and whether it says `should_panic`.
fn next_block(source: &str, after: i64) -> Option<(i64, bool)> {
    let text = source.lines().map(|line| line.trim_start_matches([' ', '\t', '/', '!', '*']));
    let fences = (1..).zip(text).filter(|(_, it)| it.starts_with("```") || it.starts_with("~~~"));
    let (line, fence) = fences.step_by(2).find(|(line, _)| *line > after)?;
    Some((line, fence.contains("should_panic")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_closing_fence_opens_no_block() {
        let source = "/// ```\n/// f();\n/// ```\n/// ```should_panic\n/// g();\n/// ```\n";
        assert_eq!(next_block(source, -2), Some((1, false)));
        assert_eq!(next_block(source, 1), Some((4, true)));
        assert_eq!(next_block(source, 4), None);
    }
}
