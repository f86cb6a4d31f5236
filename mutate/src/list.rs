//! The lists of breaks in `mutate/breaks`. `docs/testing.md` describes their form.

use std::collections::BTreeSet;
use std::fs;

use anyhow::{Context, Result, bail, ensure};
use bsan_tests::repository;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Part {
    Core,
    Wrapper,
    Pass,
}

impl Part {
    pub const ALL: [Self; 3] = [Self::Core, Self::Wrapper, Self::Pass];

    pub fn name(self) -> &'static str {
        match self {
            Self::Core => "core",
            Self::Wrapper => "wrapper",
            Self::Pass => "pass",
        }
    }

    pub fn folder(self) -> &'static str {
        match self {
            Self::Core => "runtime-core",
            Self::Wrapper => "runtime-wrapper",
            Self::Pass => "llvm-pass",
        }
    }
}

#[derive(Debug)]
pub struct Break {
    pub part: Part,
    /// Begins with its part's name and a slash.
    pub name: String,
    /// The file or folder that holds it, from the root of the repository.
    pub within: String,
    /// The text before the expression, the expression, and the text after it.
    pub anchor: [String; 3],
    pub replacement: String,
    /// Parts of the paths of the UI programs that are worth building with a break of the pass.
    pub programs: Vec<String>,
    /// Why no test can notice it.
    pub harmless: Option<String>,
}

pub fn read_all() -> Result<Vec<Break>> {
    let mut breaks = Vec::new();
    for part in Part::ALL {
        let path = format!("mutate/breaks/{}.txt", part.name());
        let read = || parse(part, &fs::read_to_string(repository().join(&path))?);
        breaks.extend(read().with_context(|| format!("cannot read {path}"))?);
    }
    Ok(breaks)
}

pub fn parse(part: Part, text: &str) -> Result<Vec<Break>> {
    let (mut breaks, mut names) = (Vec::<Break>::new(), BTreeSet::new());
    let mut within = format!("{}/src", part.folder());
    for (number, line) in (1..).zip(text.trim_start_matches('\u{feff}').lines().map(str::trim)) {
        let (keyword, rest) = line.split_once(' ').unwrap_or((line, ""));
        match (keyword, breaks.last_mut()) {
            ("" | "#", _) => {}
            ("in", _) => {
                within = match rest.strip_prefix('/') {
                    Some(from_root) => from_root.to_owned(),
                    None => format!("{}/src/{rest}", part.folder()),
                }
            }
            ("-", Some(latest)) => {
                let split = rest.split_once('«').and_then(|(a, b)| Some((a, b.split_once('»')?)));
                let (before, (expression, after)) =
                    split.with_context(|| format!("line {number} marks no «expression»"))?;
                latest.anchor = [before, expression, after].map(str::to_owned);
            }
            ("+", Some(latest)) => latest.replacement = rest.to_owned(),
            ("try", Some(latest)) => {
                latest.programs.extend(rest.split_whitespace().map(str::to_owned))
            }
            ("harmless", Some(latest)) => latest.harmless = Some(rest.to_owned()),
            (name, _)
                if rest.is_empty()
                    && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-') =>
            {
                ensure!(names.insert(name), "line {number} repeats the name `{name}`");
                breaks.push(Break {
                    part,
                    name: format!("{}/{name}", part.name()),
                    within: within.clone(),
                    anchor: Default::default(),
                    replacement: String::new(),
                    programs: Vec::new(),
                    harmless: None,
                });
            }
            _ => bail!("line {number} is not understood"),
        }
    }
    for Break { name, anchor, replacement, .. } in &breaks {
        ensure!(
            !anchor[1].trim().is_empty() && !replacement.is_empty(),
            "{name} needs a `-` and a `+` line"
        );
    }
    Ok(breaks)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Whether they still fit the source is left to `xb mutate --check`.
    #[test]
    fn the_lists_are_well_formed() {
        assert!(read_all().unwrap().len() >= 100);
    }

    #[test]
    fn in_narrows_the_search_or_leaves_the_crate() {
        let text = "a\n- «x»\n+ y\nin gc\nb\n- «x»\n+ y\nin /other/src\nc\n- «x»\n+ y";
        let within = parse(Part::Core, text).unwrap().into_iter().map(|one| one.within);
        assert_eq!(
            Vec::from_iter(within),
            ["runtime-core/src", "runtime-core/src/gc", "other/src"]
        );
    }

    #[test]
    fn mistakes_are_named() {
        for (text, complaint) in [
            ("in f\na\n- x\n+ y", "line 3 marks no"),
            ("\u{feff}in f\r\na\r\n- «x»\r\n", "core/a needs"),
            ("in f\na\na", "repeats the name"),
            ("in f\na\ntyr x", "line 3 is not understood"),
        ] {
            let error = parse(Part::Core, text).unwrap_err().to_string();
            assert!(error.contains(complaint), "{error}");
        }
    }
}
