//! Which doctest this process is, and where its code was written. The rustc wrapper lists the
//! doctests in a file beside the program.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use crate::backtrace::Frame;
use crate::files;
use crate::location::Location;

pub struct Doctest {
    pub name: String,
    /// Rustdoc takes any failure of such a test for its panic, and only success for a failure.
    pub should_panic: bool,
    /// The line that opens its code block.
    start: Location,
    form: Form,
}

enum Form {
    /// Compiled under its own file's name, with lines that are this many too low.
    Single(i64),
    /// Copied into a temporary file, as the module of this number.
    Merged(usize),
}

pub fn current() -> Option<&'static Doctest> {
    static CURRENT: LazyLock<Option<Doctest>> = LazyLock::new(read);
    CURRENT.as_ref()
}

fn read() -> Option<Doctest> {
    type Entry = (String, bool, PathBuf, u32, Option<i64>);
    let program = std::env::current_exe().ok().filter(|path| path.ends_with("rust_out"))?;
    let list = files::read(program.with_extension("doctests"))?;
    let (directory, list): (PathBuf, Vec<Entry>) = serde_json::from_slice(&list).ok()?;
    let number = std::env::var("RUSTDOC_DOCTEST_RUN_NB_TEST");
    let number = number.map_or(Some(0), |number| number.parse().ok())?;
    let (name, should_panic, file, line, shift) = list.into_iter().nth(number)?;
    let start = Location::new(&directory, &file, line, 0);
    Some(Doctest {
        name,
        should_panic,
        start,
        form: shift.map_or(Form::Merged(number), Form::Single),
    })
}

/// Moves a place in the code that rustdoc generated to the comment that it came from.
/// `may_be_single` tells a doctest's code from the library's, which has the same file name.
pub fn relocate(location: Location, may_be_single: bool) -> Location {
    current().and_then(|doctest| doctest.source_of(&location, may_be_single)).unwrap_or(location)
}

pub fn relocate_frame(Frame { function, location }: Frame) -> Frame {
    let may_be_single = function.as_ref().is_some_and(|name| name.starts_with("rust_out::"));
    Frame { function, location: location.map(|location| relocate(location, may_be_single)) }
}

impl Doctest {
    fn source_of(&self, location: &Location, may_be_single: bool) -> Option<Location> {
        let read = |path: &Path| Some(String::from_utf8_lossy(&files::read(path)?).into_owned());
        let is_generated = match self.form {
            Form::Single(_) => {
                may_be_single && self.start.path.file_name() == location.path.file_name()
            }
            Form::Merged(_) => location.path.file_name()?.to_str()?.starts_with("doctest_bundle_"),
        };
        let source = read(&self.start.path).filter(|_| is_generated && location.line != 0)?;
        let mut block = source.lines().skip((self.start.line as usize).checked_sub(1)?);
        let margin = block.next()?.find(['`', '~'])?;
        // Rustdoc takes off the margin, and the mark of a hidden line.
        let code: Vec<(usize, &str)> = block
            .map(|line| line.get(margin..).unwrap_or_default())
            .take_while(|code| !code.starts_with("```") && !code.starts_with("~~~"))
            .map(|code| {
                code.trim_start()
                    .strip_prefix("# ")
                    .map_or((0, code), |rest| (code.len() - rest.len(), rest))
            })
            .collect();
        let index = match self.form {
            Form::Single(shift) => {
                usize::try_from(i64::from(location.line) + shift - i64::from(self.start.line) - 1)
                    .ok()?
            }
            Form::Merged(number) => {
                let bundle = read(&location.path)?;
                let before: Vec<_> = bundle.lines().take(location.line as usize).collect();
                let opening = format!("pub mod __doctest_{number} {{");
                let module = &before[before.iter().rposition(|line| *line == opening)?..];
                let text = module.last()?.trim();
                let repeats = module.iter().filter(|line| line.trim() == text).count();
                (0..code.len()).filter(|&index| code[index].1.trim() == text).nth(repeats - 1)?
            }
        };
        // What follows the block is the end of the generated `main`, and stands at the closing fence.
        let (index, hidden) =
            code.get(index).map_or((code.len(), None), |line| (index, Some(line.0)));
        let hidden = hidden.filter(|_| location.column != 0);
        Some(Location {
            line: self.start.line + 1 + index as u32,
            column: hidden.map_or(0, |hidden| location.column + (margin + hidden) as u32),
            name: location.name.clone(),
            ..self.start.clone()
        })
    }
}
