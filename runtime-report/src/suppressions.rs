//! The suppressions of `bsan.toml`, which `cargo bsan` links into each program and shared library
//! in the form that `rustc-flags/src/config/suppressions.rs` gives them.

use std::ffi::{CStr, OsStr, c_char};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock};

use serde_json::Value;

use crate::finding::{Finding, Spot};
use crate::switches;
use crate::turn::Turn;

/// JSON arrays. The reporter's turn guards them too, so no thread waits for this lock.
static LISTS: Mutex<Vec<Vec<u8>>> = Mutex::new(Vec::new());

/// A file of rules that `cargo bsan exec` gives instead, since it does not link the modules again.
static REPLACEMENT: OnceLock<PathBuf> = OnceLock::new();

/// # Safety
/// `list` is a C string.
#[unsafe(no_mangle)]
unsafe extern "C" fn __bsan_suppress(list: *const c_char) {
    let _turn = Turn::take();
    // SAFETY: the caller's promise.
    let list = unsafe { CStr::from_ptr(list) }.to_bytes();
    if let Ok(mut lists) = LISTS.try_lock()
        && !lists.iter().any(|known| known == list)
    {
        // It is copied, since its library may be unloaded.
        lists.push(list.into());
    }
    if REPLACEMENT.get().is_none() && switches::take_from(list) {
        // SAFETY: any constructor may call it. It has the wrapper read the switches again.
        unsafe { bsan_abi::entry::__bsan_init() };
    }
}

pub fn start<'a>(variable: impl Fn(&str) -> Option<&'a [u8]>) {
    if let Some(path) = variable("BSAN_RULES") {
        _ = REPLACEMENT.set(OsStr::from_bytes(path).into());
    }
    REPLACEMENT.get().and_then(crate::files::read).inspect(|rules| _ = switches::take_from(rules));
}

/// The rules whose conditions on the kind and the cause hold.
fn candidates(finding: &Finding, _: &Turn) -> Vec<Value> {
    let lists = match REPLACEMENT.get() {
        Some(path) => crate::files::read(path).into_iter().collect(),
        None => LISTS.try_lock().map(|lists| lists.clone()).unwrap_or_default(),
    };
    let rules = lists.iter().filter_map(|list| serde_json::from_slice::<Vec<Value>>(list).ok());
    let has_kind = |kinds: &Vec<Value>| kinds.iter().any(|kind| kind == finding.kind.name());
    let applies = |rule: &Value| {
        rule["kinds"].as_array().is_none_or(has_kind) && covers(&rule["cause"], finding.cause)
    };
    rules.flatten().filter(applies).collect()
}

/// The names of the suppressions that match.
pub fn matching(finding: &Finding, turn: &Turn) -> Vec<Value> {
    let rules = candidates(finding, turn).into_iter();
    rules
        .filter(|rule| covers(&rule["access"], finding.access))
        .map(|it| it["name"].clone())
        .collect()
}

/// The same, or none if the place of the access could matter.
pub fn matching_by_cause(finding: &Finding, turn: &Turn) -> Vec<Value> {
    let name = |rule: Value| rule["access"].is_null().then(|| rule["name"].clone());
    candidates(finding, turn).into_iter().map(name).collect::<Option<_>>().unwrap_or_default()
}

/// Each condition that is given must hold.
fn covers(wanted: &Value, spot: Spot) -> bool {
    let path = spot.location.map(|location| location.direct_path());
    let ends_with = |end| path.as_ref().is_some_and(|path| path.ends_with(end));
    let is_on = |line| spot.location.is_some_and(|at| u64::from(at.line) == line);
    // The program may run where its source is missing.
    let reads = |code| spot.code().is_none_or(|found| found == code);
    matches(wanted, path.as_deref(), spot.function)
        && wanted["line"].as_u64().is_none_or(is_on)
        && wanted["path_end"].as_str().is_none_or(ends_with)
        && wanted["code"].as_str().is_none_or(reads)
}

fn matches(rule: &Value, path: Option<&Path>, function: Option<&str>) -> bool {
    let is_at = |path| is_under(rule, path) || is_generated(rule, path);
    let is_in = |wanted| function.is_some_and(|function| is_within(function, wanted));
    (rule["paths"].is_null() || path.is_some_and(is_at))
        && rule["function"].as_str().is_none_or(is_in)
}

/// A package's folder may hold other packages. The nearest one is the file's.
fn is_under(rule: &Value, path: &Path) -> bool {
    let nearest = |field: &str| {
        let folders = rule[field].as_array().into_iter().flatten().filter_map(Value::as_str);
        folders.filter(|folder| path.starts_with(folder)).map(str::len).max()
    };
    nearest("paths") > nearest("except")
}

/// Whether a file is in the `OUT_DIR` of the rule's package: `build/NAME-HASH/out`.
fn is_generated(rule: &Value, path: &Path) -> bool {
    let Some(package) = rule["package"].as_str() else { return false };
    let steps: Vec<_> = path.iter().map(|step| step.to_str().unwrap_or_default()).collect();
    steps.windows(3).any(|steps| {
        matches!(steps, ["build", folder, "out"]
            if folder.rsplit_once('-').is_some_and(|(name, _)| name == package))
    })
}

/// Whether a function is at or under a path, in which `*` at the end of a segment is any text.
fn is_within(function: &str, wanted: &str) -> bool {
    let mut segments = function.split("::");
    function == wanted
        || wanted.split("::").all(|wanted| {
            segments.next().is_some_and(|segment| match wanted.strip_suffix('*') {
                Some(start) => segment.starts_with(start),
                None => segment == wanted,
            })
        })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_crate_has_its_folder_and_its_generated_files_but_not_the_packages_inside() {
        let rule = json!({"paths": ["/w"], "except": ["/w/inner", "/w/target"], "package": "a-b"});
        for (path, expected) in [
            ("/w/src/lib.rs", true),
            ("/w/inner-too/lib.rs", true),
            ("/w/inner/src/lib.rs", false),
            ("/work/src/lib.rs", false),
            ("/w/target/debug/build/a-b-0123/out/x.c", true),
            ("/w/target/debug/build/a-b-sys-0123/out/x.c", false),
        ] {
            assert_eq!(matches(&rule, Some(path.as_ref()), None), expected, "{path}");
        }
        assert!(!matches(&rule, None, Some("a_b::f")));
    }

    #[test]
    fn a_function_covers_what_is_under_it_and_every_key_must_match() {
        let rule = json!({"paths": ["/w/a.rs"], "function": "a::get"});
        let applies = |path: &str, function| matches(&rule, Some(path.as_ref()), function);
        assert!(
            applies("/w/a.rs", Some("a::get")) && applies("/w/a.rs", Some("a::get::{closure#0}"))
        );
        assert!(!applies("/w/a.rs", Some("a::get_mut")) && !applies("/w/a.rs", Some("a")));
        assert!(!applies("/w/b.rs", Some("a::get")) && !applies("/w/a.rs", None));
        assert!(is_within("a::get_mut", "a::get*"));
    }
}
