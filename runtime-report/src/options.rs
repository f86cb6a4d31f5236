//! `BSAN_OPTIONS`, spelled as the LLVM sanitizers spell theirs.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use bsan_abi::checks::Switch;

use crate::source_line::SourceLine;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Color {
    Auto,
    Always,
    Never,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BacktraceStyle {
    Short,
    Full,
    Off,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Text,
    Json,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Log {
    Stderr,
    Stdout,
    /// The process's id is appended to the path.
    File(PathBuf),
}

/// The value of the option `stop_at`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Stop {
    Never,
    AtReport,
    At(SourceLine),
}

impl Stop {
    pub fn parse(text: &[u8]) -> Result<Self, String> {
        match text {
            b"never" => Ok(Self::Never),
            b"report" => Ok(Self::AtReport),
            _ => {
                SourceLine::parse(text).map(Self::At).ok_or("`never`, `report` or FILE:LINE".into())
            }
        }
    }
}

/// The value of the option `trace`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Traced {
    Nothing,
    Everything,
    MadeAt(SourceLine),
}

impl Traced {
    pub fn parse(text: &[u8]) -> Result<Self, String> {
        match text {
            b"0" | b"false" | b"no" => Ok(Self::Nothing),
            b"1" | b"true" | b"yes" => Ok(Self::Everything),
            _ => SourceLine::parse(text).map(Self::MadeAt).ok_or("`0`, `1` or FILE:LINE".into()),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Options {
    /// Node visits between collections. `None` is automatic, and zero is never.
    pub collect_interval: Option<u64>,
    pub lazy_trees: bool,
    pub print_stats: bool,
    pub verify_caches: bool,
    pub color: Color,
    pub backtrace: BacktraceStyle,
    pub log_path: Log,
    pub log_format: Format,
    /// `None` stops a program, but lets a test program go on to its other tests.
    pub halt_on_error: Option<bool>,
    pub exitcode: u8,
    pub abort_on_error: bool,
    pub trace: Traced,
    pub stop_at: Stop,
    pub stop_arrival: u64,
    /// For each [`Switch`], what was asked for.
    pub switches: [Option<bool>; Switch::ALL.len()],
    pub uninitialised_bytes: usize,
    pub(crate) help: bool,
}

const DEFAULTS: Options = Options {
    collect_interval: None,
    lazy_trees: true,
    print_stats: false,
    verify_caches: false,
    color: Color::Auto,
    backtrace: BacktraceStyle::Short,
    log_path: Log::Stderr,
    log_format: Format::Text,
    halt_on_error: None,
    exitcode: 1,
    abort_on_error: false,
    trace: Traced::Nothing,
    stop_at: Stop::Never,
    stop_arrival: 1,
    switches: [None; _],
    uninitialised_bytes: 4096,
    help: false,
};

struct Definition {
    name: &'static str,
    default: &'static str,
    meaning: &'static str,
    /// Fails with what was expected instead.
    set: fn(&mut Options, &[u8]) -> Result<(), String>,
}

macro_rules! check {
    ($switch:ident, $meaning:literal) => {
        Definition {
            name: Switch::$switch.name(),
            default: if Switch::$switch.is_on_by_default() { "1" } else { "0" },
            meaning: $meaning,
            set: |options, value| {
                switch(value).map(|on| options.switches[Switch::$switch as usize] = Some(on))
            },
        }
    };
}

const DEFINITIONS: &[Definition] = &[
    Definition {
        name: "abort_on_error",
        default: "0",
        meaning: "abort after a report, for a debugger or a core dump",
        set: |options, value| switch(value).map(|on| options.abort_on_error = on),
    },
    Definition {
        name: "backtrace",
        default: "short",
        meaning: "short, full (with the standard library's frames) or off",
        set: |options, value| {
            use BacktraceStyle::{Full, Off, Short};
            one_of(value, &[("short", Short), ("full", Full), ("off", Off)])
                .map(|style| options.backtrace = style)
        },
    },
    Definition {
        name: "collect_interval",
        default: "auto",
        meaning: "node visits between collections; 1 is constantly and 0 is never",
        set: |options, value| {
            options.collect_interval = match value {
                b"auto" => None,
                _ => Some(number(value).ok_or("`auto` or a whole number")?),
            };
            Ok(())
        },
    },
    Definition {
        name: "color",
        default: "auto",
        meaning: "auto, always or never",
        set: |options, value| {
            use Color::{Always, Auto, Never};
            one_of(value, &[("auto", Auto), ("always", Always), ("never", Never)])
                .map(|color| options.color = color)
        },
    },
    check!(BrokenPromises, "report false assumptions, unchecked overflow and overlapping copies"),
    check!(InvalidValues, "report values that their Rust type does not allow"),
    check!(Leaks, "report the heap blocks that nothing leads to at exit"),
    check!(Misalignment, "report misaligned accesses and references"),
    check!(MismatchedBindings, "report calls between Rust and C that do not match the definition"),
    check!(UninitialisedReads, "report Rust's reads of memory that was never written"),
    Definition {
        name: "exitcode",
        default: "1",
        meaning: "the exit code after a report",
        set: |options, value| {
            options.exitcode = number(value).ok_or("a number from 0 to 255")?;
            Ok(())
        },
    },
    Definition {
        name: "halt_on_error",
        default: "auto",
        meaning: "1 stops at the first report, 0 carries on, and auto goes on to the next test",
        set: |options, value| {
            options.halt_on_error = match value {
                b"auto" => None,
                _ => Some(switch(value).map_err(|switch| format!("`auto`, or {switch}"))?),
            };
            Ok(())
        },
    },
    Definition {
        name: "help",
        default: "0",
        meaning: "print this list at start-up",
        set: |options, value| switch(value).map(|on| options.help = on),
    },
    Definition {
        name: "lazy_trees",
        default: "1",
        meaning: "give an allocation a borrow tree only at its first reference",
        set: |options, value| switch(value).map(|on| options.lazy_trees = on),
    },
    Definition {
        name: "log_format",
        default: "text",
        meaning: "text, or json for one line for each report",
        set: |options, value| {
            one_of(value, &[("text", Format::Text), ("json", Format::Json)])
                .map(|format| options.log_format = format)
        },
    },
    Definition {
        name: "log_path",
        default: "stderr",
        meaning: "stderr, stdout, or a path: the report goes to PATH.PID",
        set: |options, value| {
            options.log_path = match value {
                b"" => return Err("`stderr`, `stdout` or a path".into()),
                b"stderr" => Log::Stderr,
                b"stdout" => Log::Stdout,
                path => Log::File(OsStr::from_bytes(path).into()),
            };
            Ok(())
        },
    },
    Definition {
        name: "print_stats",
        default: "0",
        meaning: "print the runtime's counters at exit",
        set: |options, value| switch(value).map(|on| options.print_stats = on),
    },
    Definition {
        name: "stop_arrival",
        default: "1",
        meaning: "which arrival at the line of stop_at to stop at",
        set: |options, value| {
            options.stop_arrival = number(value).filter(|n| *n > 0).ok_or("a number from 1 up")?;
            Ok(())
        },
    },
    Definition {
        name: "stop_at",
        default: "never",
        meaning: "stop for a debugger at a report, or at FILE:LINE",
        set: |options, value| Stop::parse(value).map(|stop| options.stop_at = stop),
    },
    check!(StrictCAlignment, "report the unaligned scalar accesses of C and C++ too"),
    Definition {
        name: "trace",
        default: "0",
        meaning: "trace the memory that is made at FILE:LINE, or with 1 all memory, for reports",
        set: |options, value| Traced::parse(value).map(|traced| options.trace = traced),
    },
    Definition {
        name: "uninitialised_bytes",
        default: "4096",
        meaning: "how much at each end of new memory is followed until it is written",
        set: |options, value| {
            options.uninitialised_bytes = number(value).ok_or("a whole number")?;
            Ok(())
        },
    },
    Definition {
        name: "verify_caches",
        default: "0",
        meaning: "hold bsan's own shortcuts against its model after each check, which is slow",
        set: |options, value| switch(value).map(|on| options.verify_caches = on),
    },
];

pub(crate) static IS_HOSTED: AtomicBool = AtomicBool::new(false);
pub(crate) static OPTIONS: OnceLock<Options> = OnceLock::new();

/// The options that the process started with, or the defaults before [`crate::start`].
#[inline]
pub fn get() -> &'static Options {
    static UNSET: Options = DEFAULTS;
    OPTIONS.get().unwrap_or(&UNSET)
}

/// Reads `BSAN_OPTIONS`, and ends the process if it is faulty. Only the first call counts.
///
/// See [`bsan_abi::entry::HOSTED_VARIABLE`].
#[inline(always)]
pub fn is_hosted() -> bool {
    IS_HOSTED.load(Relaxed)
}

/// The value of a variable, among entries of the form `NAME=value`.
pub(crate) fn value_in<'a>(
    mut entries: impl Iterator<Item = &'a [u8]>,
    name: &str,
) -> Option<&'a [u8]> {
    entries.find_map(|entry| entry.strip_prefix(name.as_bytes())?.strip_prefix(b"="))
}

pub(crate) fn help() -> String {
    let mut text = String::from("BSAN_OPTIONS=name=value:name=value, with these defaults:\n");
    for Definition { name, default, meaning, .. } in DEFINITIONS {
        text += &format!("  {:30}{meaning}\n", format!("{name}={default}"));
    }
    text
}

fn is_separator(byte: &u8) -> bool {
    matches!(byte, b':' | b',') || byte.is_ascii_whitespace()
}

fn split_before(text: &[u8], is_end: impl Fn(&u8) -> bool) -> (&[u8], &[u8]) {
    text.split_at(text.iter().position(is_end).unwrap_or(text.len()))
}

/// No name begins with a digit, so the colon of `FILE:LINE` needs no quotes.
fn split_value(text: &[u8]) -> (&[u8], &[u8]) {
    let ends =
        |&at: &usize| is_separator(&text[at]) && !matches!(text[at..], [b':', b'0'..=b'9', ..]);
    text.split_at((0..text.len()).find(ends).unwrap_or(text.len()))
}

pub(crate) fn parse(mut text: &[u8]) -> Result<Options, String> {
    let mut options = DEFAULTS;
    loop {
        text = split_before(text, |byte| !is_separator(byte)).1;
        if text.is_empty() {
            return Ok(options);
        }
        let (name, rest) = split_before(text, |byte| *byte == b'=' || is_separator(byte));
        let name = String::from_utf8_lossy(name);
        let Some(definition) = DEFINITIONS.iter().find(|known| known.name == name) else {
            let names = DEFINITIONS.iter().map(|known| known.name);
            return Err(format!("there is no option `{name}`{}", suggestion(&name, names)));
        };
        let value;
        (value, text) = match rest {
            [b'=', quote @ (b'"' | b'\''), quoted @ ..] => {
                match split_before(quoted, |byte| byte == quote) {
                    (value, [_, rest @ ..]) => (value, rest),
                    _ => return Err(format!("the value of `{name}` lacks its closing quote")),
                }
            }
            [b'=', plain @ ..] => split_value(plain),
            _ => {
                return Err(format!(
                    "`{name}` needs a value, as in `{name}={}`",
                    example(definition)
                ));
            }
        };
        (definition.set)(&mut options, value).map_err(|expected| {
            format!("`{name}` is `{}`, but it must be {expected}", String::from_utf8_lossy(value))
        })?;
    }
}

/// Whoever names a switch without a value means to turn it on.
fn example(definition: &Definition) -> &'static str {
    if definition.default == "0" { "1" } else { definition.default }
}

fn suggestion<'a>(mistyped: &str, known: impl Iterator<Item = &'a str>) -> String {
    let mistyped = mistyped.to_ascii_lowercase();
    known
        .map(|word| (strsim::jaro_winkler(&mistyped, word), word))
        .filter(|(likeness, _)| *likeness > 0.8)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map_or_else(String::new, |(_, word)| format!("; did you mean `{word}`?"))
}

fn number<T: std::str::FromStr>(value: &[u8]) -> Option<T> {
    str::from_utf8(value).ok()?.parse().ok()
}

fn switch(value: &[u8]) -> Result<bool, String> {
    let words =
        [("0", false), ("1", true), ("false", false), ("true", true), ("no", false), ("yes", true)];
    one_of(value, &words)
}

fn one_of<T: Copy>(value: &[u8], choices: &[(&str, T)]) -> Result<T, String> {
    let words = || choices.iter().map(|(word, _)| *word);
    let chosen = choices.iter().find(|(word, _)| word.as_bytes() == value);
    chosen.map(|(_, choice)| *choice).ok_or_else(|| {
        let list = words().collect::<Vec<_>>().join("`, `");
        format!("one of `{list}`{}", suggestion(&String::from_utf8_lossy(value), words()))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn documented_defaults_are_the_real_ones() {
        let manual = include_str!("../../docs/reference.md");
        for Definition { name, default, .. } in DEFINITIONS {
            let mut parsed = parse(format!("{name}={default}").as_bytes()).unwrap();
            for switch in Switch::ALL {
                parsed.switches[switch as usize].take_if(|&mut on| on == switch.is_on_by_default());
            }
            assert_eq!(parsed, DEFAULTS);
            assert!(manual.contains(&format!("| `{name}` | `{default}` |")), "{name}");
        }
    }

    #[test]
    fn separators_quotes_and_repeats() {
        let text = b" exitcode=3,exitcode=9::log_path='/a b:c\xff' collect_interval=0\r\n\
                     lazy_trees=no:color=\"never\":print_stats=true:backtrace=off:abort_on_error=1 \
                     halt_on_error=no log_format=json";
        let expected = Options {
            exitcode: 9,
            log_path: Log::File(OsStr::from_bytes(b"/a b:c\xff").into()),
            log_format: Format::Json,
            halt_on_error: Some(false),
            collect_interval: Some(0),
            lazy_trees: false,
            color: Color::Never,
            print_stats: true,
            backtrace: BacktraceStyle::Off,
            abort_on_error: true,
            ..DEFAULTS
        };
        assert_eq!(parse(text), Ok(expected));
        assert_eq!(parse(b""), Ok(DEFAULTS));
    }

    #[test]
    fn mistakes_are_named() {
        for (text, message) in [
            ("exit_code=3", "there is no option `exit_code`; did you mean `exitcode`?"),
            ("zzz=1", "there is no option `zzz`"),
            ("print_stats", "`print_stats` needs a value, as in `print_stats=1`"),
            ("exitcode=256", "`exitcode` is `256`, but it must be a number from 0 to 255"),
            ("log_path='a", "the value of `log_path` lacks its closing quote"),
            (
                "color=allways",
                "`color` is `allways`, but it must be one of `auto`, `always`, `never`; \
                 did you mean `always`?",
            ),
        ] {
            assert_eq!(parse(text.as_bytes()), Err(message.into()));
        }
    }
}
