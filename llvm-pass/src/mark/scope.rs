//! Whose references are checked. A function outside the scope loses its retags, so its accesses
//! count as those of the nearest reference that was made inside. That can only hide violations.
//!
//! Without `BSAN_SCOPE`, everything is inside. With it, the standard library is outside, and so is
//! each function that is not at or under one of the paths that it lists, separated by spaces. A
//! `*` at the end of a path's segment stands for any text.

use std::path::Path;
use std::sync::LazyLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::{env, fs};

use crate::ir::Value;
use crate::names;

struct Pattern {
    text: String,
    has_matched: AtomicBool,
}

static PATTERNS: LazyLock<Option<Vec<Pattern>>> = LazyLock::new(|| {
    let pattern = |text: &str| Pattern { text: text.into(), has_matched: false.into() };
    Some(env::var("BSAN_SCOPE").ok()?.split_whitespace().map(pattern).collect())
});

impl Pattern {
    fn covers(&self, path: &[String]) -> bool {
        let mut path = path.iter();
        self.text.split("::").all(|wanted| {
            path.next().is_some_and(|segment| match wanted.strip_suffix('*') {
                Some(start) => segment.starts_with(start),
                None => segment == wanted,
            })
        })
    }

    /// Leaves a file in the folder `BSAN_SCOPE_MATCHES`, so that a mistyped path can be named.
    fn note_match(&self) {
        if !self.has_matched.swap(true, Relaxed)
            && let Some(folder) = env::var_os("BSAN_SCOPE_MATCHES")
        {
            _ = fs::write(Path::new(&folder).join(&self.text), "");
        }
    }
}

/// Whether every Rust function can be relied on to retag its arguments.
pub fn is_everything() -> bool {
    PATTERNS.is_none()
}

/// Takes the retags out of a function that is outside the scope. Returns whether it is inside.
pub fn apply(function: Value) -> bool {
    if PATTERNS.as_ref().is_none_or(|patterns| is_listed(function, patterns)) {
        return true;
    }
    super::retags::remove(function);
    false
}

fn is_listed(function: Value, patterns: &[Pattern]) -> bool {
    let Some(line) = function.first_line().filter(|&line| !names::is_in_library(line)) else {
        return false;
    };
    let names::Paths { declared, of_type } = names::Paths::of(line.scope(function.module()));
    let covers = |it: &&Pattern| it.covers(&declared) || of_type.iter().any(|path| it.covers(path));
    patterns.iter().filter(covers).map(Pattern::note_match).count() > 0
}
