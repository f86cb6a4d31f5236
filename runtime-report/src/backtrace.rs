//! Which frames matter to the user, and how they are listed.

use std::path::Path;

use crate::location::Location;
use crate::options::BacktraceStyle;

/// A short backtrace keeps this many lines from each end.
const SHORT_ENDS: usize = 24;
/// The wrapper's function that libFuzzer calls with each input. Backtraces end there.
const FUZZER_ENTRY: &str = "__bsan_fuzz_input";

#[derive(Clone, Debug, Default)]
pub struct Frame {
    pub function: Option<String>,
    pub location: Option<Location>,
}

/// One return address: a function, after those that were inlined into it.
#[derive(Clone, Debug)]
pub struct Call {
    pub frames: Vec<Frame>,
    pub object: String,
    pub offset: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    User,
    /// Rust's, C's or C++'s standard library.
    Standard,
    /// Other code, for which there are no source lines.
    Opaque,
    Runtime,
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct Entry {
    kind: Kind,
    function: String,
    location: Option<Location>,
    object: String,
    /// Which [`Call`] it is part of.
    call: usize,
}

pub struct Backtrace {
    /// Innermost first, without the runtime's own.
    entries: Vec<Entry>,
    /// Describes the thread, unless it is the main one.
    thread: Option<String>,
    /// Whether the entries begin with a libc function that the runtime stood in for.
    intercepted: bool,
}

/// Where the user's code was when the violation happened.
pub struct Fault<'a> {
    pub location: Option<Location>,
    /// The function that it was calling there, if the violation is inside that.
    pub inside: Option<&'a str>,
}

fn is_in_crate(function: &str, crates: &[&str]) -> bool {
    let path = function.trim_start_matches(['<', '&']);
    path.split_once("::").is_some_and(|(first, _)| crates.contains(&first))
}

/// A function that the compiler merged with another may have lost its crate's name.
fn is_in_core(frame: &Frame) -> bool {
    const SOURCES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/src");
    frame.location.as_ref().is_some_and(|location| location.path.starts_with(SOURCES))
}

fn is_runtime(frame: &Frame) -> bool {
    is_in_core(frame)
        || frame.function.as_ref().is_some_and(|name| {
            // An inlined generic function has no path, but its arguments have.
            name.starts_with("__bsan_")
                || name.contains("<bsan_core::")
                || is_in_crate(name, &["bsan_core", "bsan_report", "bsan_wrapper"])
        })
}

fn kind(frame: &Frame, object: &str) -> Kind {
    let name = frame.function.as_deref().unwrap_or_default();
    // The compiler attributes the allocator's shims to the crate that it puts them in.
    if is_in_crate(name, &["__rustc"]) || object.starts_with("libc.so") {
        return Kind::Standard;
    }
    // Rustdoc writes these to start a doctest.
    if name.starts_with("doctest_runner_") || name.ends_with("::__main_fn") {
        return Kind::Standard;
    }
    match &frame.location {
        Some(location) if location.is_standard() => Kind::Standard,
        Some(_) => Kind::User,
        None if name == "_start" || is_in_crate(name, &["core", "alloc", "std", "test"]) => {
            Kind::Standard
        }
        None => Kind::Opaque,
    }
}

/// glibc's headers turn `sscanf` into `__isoc99_sscanf`, and `strcpy` into `__strcpy_chk`.
fn name_in_source(symbol: &str) -> &str {
    let fortified = || symbol.strip_prefix("__")?.strip_suffix("_chk");
    let versioned =
        ["__isoc99_", "__isoc23_"].iter().find_map(|prefix| symbol.strip_prefix(prefix));
    versioned.or_else(fortified).unwrap_or(symbol)
}

fn entries(index: usize, call: Call) -> Vec<Entry> {
    let entry = |kind, function, location| Entry {
        kind,
        function,
        location,
        object: call.object.clone(),
        call: index,
    };
    if call.frames.iter().any(is_runtime) {
        let symbol =
            call.frames.last().and_then(|frame| frame.function.clone()).unwrap_or_default();
        let runtime = entry(Kind::Runtime, String::new(), None);
        return match symbol.strip_prefix(bsan_abi::intercept::PREFIX) {
            Some(name) => vec![runtime, entry(Kind::Standard, name_in_source(name).into(), None)],
            None if call.frames.last().is_some_and(is_in_core) => vec![runtime],
            // The wrapper's `malloc` family goes by libc's own names.
            None if !symbol.starts_with("__bsan_") && !symbol.contains("::") => {
                vec![runtime, entry(Kind::Standard, symbol, None)]
            }
            None => vec![runtime],
        };
    }
    let describe = |frame: &Frame| {
        let function = frame.function.clone().unwrap_or_else(|| format!("{:#x}", call.offset));
        entry(kind(frame, &call.object), function, frame.location.clone())
    };
    call.frames.iter().map(describe).collect()
}

impl Backtrace {
    pub fn new(calls: Vec<Call>, thread: Option<String>) -> Self {
        let is_fuzzer = |frame: &Frame| frame.function.as_deref() == Some(FUZZER_ENTRY);
        let calls = calls.into_iter().take_while(|call| !call.frames.iter().any(is_fuzzer));
        let mut all: Vec<_> =
            calls.enumerate().flat_map(|(index, call)| entries(index, call)).collect();
        // The runtime has a standard library of its own, whose frames come between its frames.
        let first = all.iter().position(|entry| entry.kind == Kind::Runtime).unwrap_or(0);
        let inner =
            all[first..].iter().take_while(|e| matches!(e.kind, Kind::Runtime | Kind::Standard));
        let last = inner.enumerate().filter(|(_, entry)| entry.kind == Kind::Runtime).last();
        let dropped = last.map_or(0, |(index, _)| first + index + 1);
        let intercepted =
            dropped > 0 && all.get(dropped).is_some_and(|e| e.call == all[dropped - 1].call);
        all.drain(..dropped);
        all.retain(|entry| entry.kind != Kind::Runtime);
        Self { entries: all, thread, intercepted }
    }

    /// Reconciles the place that the pass recorded with the stack.
    ///
    /// The site is exact if the faulting function has user code in it, whereas the optimiser may
    /// have merged that code's lines. Otherwise it is merely the last call that user code made.
    pub fn fault(&self, site: Option<Location>) -> Fault<'_> {
        let site = site.filter(|site| site.line != 0);
        let Some(index) = self.entries.iter().position(|entry| entry.kind == Kind::User) else {
            return Fault { location: site, inside: None };
        };
        let user = &self.entries[index];
        let inner = &self.entries[..index];
        let faulting = self.entries.get(usize::from(self.intercepted));
        let site_is_exact = faulting.is_some_and(|faulting| faulting.call == user.call);
        let from_stack = user.location.clone().filter(|location| location.line != 0);
        let inside = inner.last().map(|entry| entry.function.as_str());
        match site {
            // The site may be in the opaque code, if its debug information has been stripped.
            Some(site) if inner.iter().any(|entry| entry.kind == Kind::Opaque) => {
                let is_call = from_stack.is_some_and(|location| location.is_same_line(&site));
                Fault { location: Some(site), inside: inside.filter(|_| is_call) }
            }
            Some(site) if site_is_exact || from_stack.is_none() => {
                Fault { location: Some(site), inside }
            }
            _ => Fault { location: from_stack, inside },
        }
    }

    /// The innermost function outside the standard library, if it may be the one at that place.
    pub fn function_at(&self, place: &Location) -> Option<&str> {
        let entry = self.entries.iter().find(|entry| entry.kind != Kind::Standard)?;
        let is_elsewhere = entry.location.as_ref().is_some_and(|at| at.path != place.path);
        (!is_elsewhere && !entry.function.starts_with("0x")).then_some(&entry.function)
    }

    /// Which [`Call`] holds the user's innermost frame, and how many frames are inlined inside that.
    pub fn users_frame(&self) -> Option<(usize, usize)> {
        let index = self.entries.iter().position(|entry| entry.kind == Kind::User)?;
        let call = self.entries[index].call;
        Some((call, self.entries[..index].iter().filter(|inner| inner.call == call).count()))
    }

    /// From the user's innermost frame to the outermost, without what starts a program or a test.
    fn users_part(&self) -> &[Entry] {
        let is_shown = |entry: &Entry| entry.kind != Kind::Standard;
        let mut part = &self.entries[..];
        while let [inner @ .., outermost] = part {
            let caller_of = |name: &str| inner.last().is_some_and(|entry| entry.function == name);
            // rustc generates a C `main`, and a closure around each test.
            let is_generated = outermost.function == "main"
                && outermost.kind == Kind::Opaque
                && inner.last().is_some_and(|entry| entry.function.starts_with("std::rt::"))
                || self.is_test()
                    && outermost
                        .function
                        .rsplit_once("::{")
                        .is_some_and(|(test, _)| caller_of(test));
            if is_shown(outermost) && !is_generated && !self.is_test_main(outermost) {
                break;
            }
            part = inner;
        }
        part.iter().position(is_shown).map_or(&self.entries, |first| &part[first..])
    }

    fn is_test(&self) -> bool {
        self.entries
            .iter()
            .any(|entry| entry.kind == Kind::Standard && entry.function.starts_with("test::"))
    }

    /// With one test thread, tests run under the `main` that the compiler wrote for the harness.
    fn is_test_main(&self, entry: &Entry) -> bool {
        let harness =
            self.entries.iter().rfind(|entry| entry.function.starts_with("test::test_main"));
        harness.is_some_and(|harness| harness.call <= entry.call)
    }

    pub fn render(&self, style: BacktraceStyle, current_directory: &Path) -> Option<String> {
        let users_part = self.users_part();
        let shown = match style {
            BacktraceStyle::Off => return None,
            BacktraceStyle::Short => users_part,
            BacktraceStyle::Full => &self.entries,
        };
        let outermost = users_part.last()?;
        let title = match &self.thread {
            _ if self.is_test() && outermost.kind != Kind::Standard => {
                format!("backtrace of the test `{}`", outermost.function)
            }
            Some(thread) => format!("backtrace of {thread}"),
            None => "backtrace".into(),
        };
        let folds = style == BacktraceStyle::Short && outermost.kind != Kind::Standard;
        let is_folded = |entry: &Entry| folds && entry.kind == Kind::Standard;
        let is_repeat = |a: &Entry, b: &Entry| a.function == b.function && a.location == b.location;
        let mut lines: Vec<_> = shown
            .chunk_by(|a, b| is_folded(a) && is_folded(b) || is_repeat(a, b))
            .map(|run| {
                let entry = &run[run.len() - 1];
                let function = &entry.function;
                let line = match &entry.location {
                    _ if is_folded(entry) => return format!("{function}, in the standard library"),
                    Some(location) => {
                        format!("{function} at {}", location.shown(current_directory))
                    }
                    None => format!("{function} in {}", entry.object),
                };
                if run.len() == 1 { line } else { format!("{line} ({} times)", run.len()) }
            })
            .enumerate()
            .map(|(number, line)| format!("{number:4}: {line}"))
            .collect();
        if style == BacktraceStyle::Short && lines.len() > 2 * SHORT_ENDS + 1 {
            let middle = SHORT_ENDS..lines.len() - SHORT_ENDS;
            let note =
                format!("      ... {} more; BSAN_OPTIONS=backtrace=full shows them", middle.len());
            lines.splice(middle, [note]);
        }
        Some(format!("{title}:\n{}", lines.join("\n")))
    }
}
