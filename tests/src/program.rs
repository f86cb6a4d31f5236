//! Reads a test program: its cases, the verdict that each expects, and how it is built.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

/// Programs that get the right verdict, relative to the package.
pub const SUITE: &str = "ui";
/// Programs that get the wrong verdict for a known cause.
pub const KNOWN_MISSES: &str = "known-miss";
/// Holds companions, which are not tests themselves.
const AUXILIARY: &str = "auxiliary";
/// The only case of a program that lists none.
pub const ONLY_CASE: &str = "main";

#[derive(Debug, Default)]
pub struct Program {
    pub path: PathBuf,
    pub cases: Vec<Case>,
    pub companions: Vec<Companion>,
    pub flags: Vec<String>,
    pub environment: Vec<(String, String)>,
    pub unchecked_main: bool,
    /// Its standard error varies from run to run.
    pub unblessed: bool,
    /// It depends on scheduling, so each case runs several times.
    pub repeat: bool,
    /// Why a known miss gets the wrong verdict.
    pub cause: Option<String>,
}

#[derive(Debug)]
pub struct Case {
    pub name: String,
    /// The identifiers of lines in `tests/conformance.md`.
    pub covers: Vec<String>,
    /// `None` if the case is a correct program.
    pub fault: Option<Fault>,
}

/// A report, or what an annotation asks of one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fault {
    /// The file's name, without its directory.
    pub file: String,
    pub line: usize,
    /// The report's first line. An annotation gives a part of it.
    pub message: String,
}

#[derive(Debug)]
pub struct Companion {
    pub path: PathBuf,
    pub flags: Vec<String>,
    pub checked: bool,
    /// It becomes a shared library instead of a part of the executable.
    pub shared: bool,
}

pub fn is_program(path: &Path) -> bool {
    path.extension().is_some_and(|extension| ["rs", "c", "cpp"].iter().any(|e| extension == *e))
        && !path.iter().any(|part| part == AUXILIARY)
}

/// Reads every program under `directory`.
pub fn read_all(directory: &Path) -> Result<Vec<Program>> {
    let mut programs = Vec::new();
    for entry in WalkDir::new(directory).sort_by_file_name() {
        let entry = entry?;
        if is_program(entry.path()) {
            programs.push(Program::read(entry.path())?);
        }
    }
    Ok(programs)
}

impl Program {
    pub fn read(path: &Path) -> Result<Self> {
        let mut program = Self::parse(path, &read_source(path)?)?;
        let companions: Vec<_> = program.companions.iter().map(|c| c.path.clone()).collect();
        for companion in companions {
            program.annotate(&companion, &read_source(&companion)?)?;
        }
        Ok(program)
    }

    /// The name of the folder that the program is in.
    pub fn topic(&self) -> String {
        self.path.parent().map(file_name).unwrap_or_default()
    }

    pub fn case(&self, name: &str) -> Option<&Case> {
        self.cases.iter().find(|case| case.name == name)
    }

    fn parse(path: &Path, source: &str) -> Result<Self> {
        let new_case = |name: &str| Case { name: name.to_owned(), covers: Vec::new(), fault: None };
        let cases = listed_cases(source).into_iter().map(new_case).collect();
        let mut program = Self { path: path.to_owned(), cases, ..Self::default() };
        let mut covers = Vec::new();
        for (number, line) in (1..).zip(source.lines()) {
            let place = || format!("{}:{number}", path.display());
            if let Some(directive) = line.strip_prefix("//@") {
                program.direct(directive).with_context(place)?;
            } else if let Some(list) = line.strip_prefix("/// Covers ") {
                let list = list.split([':', '.']).next().unwrap_or_default();
                covers.extend(list.split(',').map(|id| id.trim().to_owned()));
            } else if let Some(name) = defined_function(line) {
                match program.cases.iter_mut().find(|case| case.name == name) {
                    Some(case) => case.covers.append(&mut covers),
                    None => {
                        let looks_like_case = line.starts_with(&format!("fn {name}() {{"))
                            && source.matches(name).count() == 1;
                        let unlisted = looks_like_case || !covers.is_empty();
                        ensure!(!unlisted, "{}: `{name}` is not in the list of cases", place());
                    }
                }
            }
        }
        program.annotate(path, source)?;
        Ok(program)
    }

    fn direct(&mut self, directive: &str) -> Result<()> {
        let (name, value) = directive.split_once(':').unwrap_or((directive, ""));
        let (name, value) = (name.trim(), value.trim());
        let mut words = value.split_whitespace().map(str::to_owned);
        match name {
            "checked" | "unchecked" | "checked-library" | "unchecked-library" => {
                let file = words.next().with_context(|| format!("`{name}` needs a file"))?;
                self.companions.push(Companion {
                    path: self.path.with_file_name(file),
                    flags: words.collect(),
                    checked: name.starts_with("checked"),
                    shared: name.ends_with("library"),
                });
            }
            "flags" => self.flags.extend(words),
            "env" => {
                let (key, value) = value.split_once('=').context("`env` needs NAME=VALUE")?;
                self.environment.push((key.to_owned(), value.to_owned()));
            }
            "unchecked-main" => self.unchecked_main = true,
            "unblessed" => self.unblessed = true,
            "repeat" => self.repeat = true,
            "cause" => {
                let earlier = self.cause.take().map(|cause| cause + " ").unwrap_or_default();
                self.cause = Some(earlier + value);
            }
            _ => bail!("unknown directive `{name}`"),
        }
        Ok(())
    }

    /// Gives each `//~` annotation in `source` to its cases.
    fn annotate(&mut self, path: &Path, source: &str) -> Result<()> {
        let mut function = "";
        for (number, line) in (1..).zip(source.lines()) {
            function = defined_function(line).unwrap_or(function);
            let Some((_, annotation)) = line.split_once("//~") else { continue };
            let place = format!("{}:{number}", path.display());
            let (names, message) = annotation
                .split_once("ERROR:")
                .with_context(|| format!("{place}: an annotation needs `ERROR:`"))?;
            let names = match names.trim().trim_matches(['[', ']']) {
                "" if self.case(ONLY_CASE).is_some() => ONLY_CASE,
                "" => function,
                names => names,
            };
            for name in names.split(',').map(str::trim) {
                let Some(case) = self.cases.iter_mut().find(|case| case.name == name) else {
                    // A companion may serve several programs.
                    ensure!(path != self.path, "{place}: `{name}` is not in the list of cases");
                    continue;
                };
                ensure!(case.fault.is_none(), "{place}: `{name}` has an annotation already");
                let message = message.trim().to_owned();
                case.fault = Some(Fault { file: file_name(path), line: number, message });
            }
        }
        Ok(())
    }
}

pub(crate) fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

fn read_source(path: &Path) -> Result<String> {
    let text = fs::read_to_string(path).with_context(|| format!("reading {}", path.display()))?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

fn listed_cases(source: &str) -> Vec<&str> {
    let list = ["\ncases![", "\nCASES("].iter().find_map(|start| source.split_once(start));
    let Some((_, list)) = list else { return vec![ONLY_CASE] };
    let list = list.split([']', ')']).next().unwrap_or_default();
    list.split(',').map(str::trim).filter(|name| !name.is_empty()).collect()
}

/// The function whose definition starts on this line, if it is not indented.
fn defined_function(line: &str) -> Option<&str> {
    let (head, _) = line.split_once('(').filter(|_| line.starts_with(char::is_alphabetic))?;
    head.split('<').next()?.rsplit([' ', '*']).next()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(source: &str) -> Result<Program> {
        Program::parse(Path::new("ui/topic/sample.rs"), source)
    }

    #[test]
    fn annotations_go_to_the_enclosing_or_the_named_case() {
        let program = parse(
            "fn helper(x: u8) {\r\n  x; //~[second] ERROR: freed\r\n}\r\n\
             /// Covers mut-1, mut-2: both.\nfn first() {\n  y; //~ ERROR: null\n}\n\
             fn second() {}\nfn third() {}\ncases![first, second,\n  third,];",
        )
        .unwrap();
        let lines: Vec<_> = program.cases.iter().map(|c| Some(c.fault.as_ref()?.line)).collect();
        assert_eq!(lines, [Some(6), Some(2), None]);
        assert_eq!(program.cases[0].covers, ["mut-1", "mut-2"]);
    }

    #[test]
    fn mistakes_in_a_program_are_errors() {
        for (source, complaint) in [
            ("fn forgotten() {}\ncases![other];", "`forgotten` is not in the list"),
            ("fn help(x: u8) {} //~ ERROR: x\ncases![other];", "`help` is not in the list"),
            ("fn main() {\n a; //~ ERROR: x\n b; //~ ERROR: y\n}", "an annotation already"),
            ("fn main() {} //~ EROR: x", "needs `ERROR:`"),
            ("//@ cheked: a.c", "unknown directive `cheked`"),
        ] {
            let error = format!("{:#}", parse(source).unwrap_err());
            assert!(error.contains(complaint), "{error}");
        }
    }
}
