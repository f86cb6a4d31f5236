//! `xb fix`: runs the known misses, and moves those that now behave into the main suite.

use std::ffi::OsString;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use bsan_tests::program::{self, KNOWN_MISSES, Program, SUITE};

use crate::suite;

pub fn run(args: &[OsString]) -> Result<()> {
    let without_asking = match args {
        [] => false,
        [flag] if flag == "--yes" => true,
        _ => bail!("`fix` takes only `--yes`"),
    };
    let package = crate::root().join("tests");
    let records = suite::run(&[format!("{KNOWN_MISSES}/")])?;
    let mut moved = Vec::new();
    for runs in records.chunk_by(|a, b| a.program == b.program) {
        let path = &runs[0].program;
        let cause = Program::read(&package.join(path))?.cause.unwrap_or_default();
        println!("\n{}\n  cause: {cause}", path.display());
        runs.iter().for_each(|run| println!("  {}", suite::describe(run)));
        match runs.iter().filter(|run| run.is_right()).count() {
            0 => {}
            right if right < runs.len() => println!("  Part of it behaves now: split the program."),
            _ if without_asking || confirm("  It behaves now. Move it to the main suite?")? => {
                moved.push(promote(&package, path)?.into_os_string());
            }
            _ => {}
        }
    }
    if moved.is_empty() {
        println!("\nNothing was moved.");
        return Ok(());
    }
    let bless = ["--bless", "-p", "bsan-tests", "--test", "ui"].map(OsString::from);
    crate::test::run(&[&bless[..], &moved].concat())?;
    println!("Moved {moved:?}. Read the new .stderr files, and update docs/limits.md.");
    Ok(())
}

fn confirm(question: &str) -> Result<bool> {
    print!("{question} [y/N] ");
    io::stdout().flush()?;
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    Ok(matches!(&*answer.trim().to_lowercase(), "y" | "yes"))
}

/// Moves a known miss with its companions, and returns its new path within the package.
fn promote(package: &Path, path: &Path) -> Result<PathBuf> {
    let (misses, suite) = (package.join(KNOWN_MISSES), package.join(SUITE));
    let program = Program::read(&package.join(path))?;
    let source = fs::read_to_string(&program.path)?;
    let kept = source.split_inclusive('\n').filter(|line| !line.starts_with("//@ cause:"));
    let mut files = vec![(&program.path, kept.collect::<String>().into_bytes())];
    for companion in &program.companions {
        files.push((&companion.path, fs::read(&companion.path)?));
    }

    let target = |file: &Path| file.strip_prefix(&misses).map(|relative| suite.join(relative));
    for (file, contents) in &files {
        let target = target(file)?;
        let is_free = !target.exists() || fs::read(&target)? == *contents;
        ensure!(is_free, "{} exists already: rename one of the two", target.display());
    }
    for (file, contents) in &files {
        let target = target(file)?;
        fs::create_dir_all(target.parent().context("a file has a folder")?)?;
        fs::write(target, contents)?;
    }
    fs::remove_file(&program.path)?;
    let others = program::read_all(&misses)?;
    for companion in &program.companions {
        if !others.iter().flat_map(|other| &other.companions).any(|c| c.path == companion.path) {
            fs::remove_file(&companion.path)?;
        }
    }
    Ok(Path::new(SUITE).join(path.strip_prefix(KNOWN_MISSES)?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_promoted_program_loses_its_cause_and_overwrites_nothing() {
        let package = tempfile::tempdir().unwrap();
        let at = |path| package.path().join(path);
        let source = "//@ cause: Why.\n//@ checked: auxiliary/side.c\nfn main() {}\n";
        fs::create_dir_all(at("known-miss/c/auxiliary")).unwrap();
        fs::write(at("known-miss/c/auxiliary/side.c"), "int side;\n").unwrap();
        fs::write(at("known-miss/c/one.rs"), source).unwrap();
        fs::write(at("known-miss/c/two.rs"), source).unwrap();

        let moved = promote(package.path(), Path::new("known-miss/c/one.rs")).unwrap();
        assert_eq!(moved, Path::new("ui/c/one.rs"));
        assert_eq!(Program::read(&at("ui/c/one.rs")).unwrap().cause, None);
        assert!(
            !at("known-miss/c/one.rs").exists() && at("known-miss/c/auxiliary/side.c").exists()
        );

        fs::write(at("ui/c/two.rs"), "// Another program.\n").unwrap();
        assert!(promote(package.path(), Path::new("known-miss/c/two.rs")).is_err());
        assert!(at("known-miss/c/two.rs").exists());
    }
}
