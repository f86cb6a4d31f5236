//! Violations, grouped by the place that the user must change.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use bsan_abi::Kind;

use super::journal::{Cause, Location, Occurrence, Record, Violation};
use crate::config::baseline::Accepted;
use crate::config::words::check_path;

pub struct Group<'a> {
    /// At least one.
    pub violations: Vec<&'a Violation>,
}

/// Those that stop the most tests come first, and the rest in the order of their places.
pub fn group(violations: &[Violation]) -> Vec<Group<'_>> {
    let mut by_place: BTreeMap<_, Vec<&Violation>> = BTreeMap::new();
    for violation in violations {
        let Record { cause, id, .. } = &violation.record;
        let key = cause.location.as_ref().filter(|at| at.line.is_some()).ok_or(id);
        by_place.entry(key).or_default().push(violation);
    }
    let mut groups: Vec<_> =
        by_place.into_values().map(|violations| Group { violations }).collect();
    groups.sort_by_cached_key(|group| std::cmp::Reverse(group.occurrences().len()));
    groups
}

impl<'a> Group<'a> {
    pub fn first(&self) -> &'a Record {
        &self.violations[0].record
    }

    pub fn records(&self) -> impl Iterator<Item = &'a Record> + Clone {
        self.violations.iter().map(|violation| &violation.record)
    }

    pub fn cause(&self) -> &'a Cause {
        &self.first().cause
    }

    pub fn occurrences(&self) -> BTreeSet<&'a Occurrence> {
        self.records().flat_map(|record| &record.occurrences).collect()
    }

    /// The narrowest entry of `bsan.toml` that lets all of it pass, if its place is known.
    pub fn suppression(&self, folder: &Path) -> Option<String> {
        let quoted = |text: &str| toml::Value::from(text).to_string();
        let kinds: BTreeSet<_> = self.records().map(|record| quoted(&record.kind)).collect();
        let kinds: Vec<_> = kinds.into_iter().collect();
        let kind =
            if let [only] = &kinds[..] { only.clone() } else { format!("[{}]", kinds.join(", ")) };

        // The lines of a macro lie in each function that uses it.
        let functions: BTreeSet<_> = self.records().map(|it| named(&it.cause.function)).collect();
        let function = functions.first().filter(|_| functions.len() == 1).copied().flatten();
        let place = self.cause().location.as_ref();
        let file = place.and_then(|at| own_path(at, folder).map(|path| (path, at.line)));
        let file = match (file, function) {
            (Some((path, Some(line))), None) => Some(format!("{path}:{line}")),
            (None, None) => Some(place?.path.display().to_string()),
            (file, _) => file.map(|(path, _)| path),
        };
        let keys = [
            ("match", Some(quoted("cause"))),
            ("kind", Some(kind)),
            ("file", file.as_deref().map(quoted)),
            ("function", function.map(quoted)),
            ("reason", Some(quoted(&format!("Known: {}", self.first().message)))),
        ];
        let lines =
            keys.into_iter().filter_map(|(key, value)| Some(format!("{key} = {}\n", value?)));
        Some(format!("[[suppress]]\n{}", lines.collect::<String>()))
    }
}

/// Its entry in a baseline, if its place is known.
pub fn accepted(record: &Record, folder: &Path) -> Option<Accepted> {
    let place = record.cause.location.as_ref()?;
    let name = || Some(place.path.file_name()?.to_string_lossy().into());
    let is_aliasing = Kind::named(&record.kind).is_some_and(Kind::is_aliasing);
    Some(Accepted {
        file: own_path(place, folder).or_else(name)?,
        function: lasting(&record.cause.function).map(String::from),
        code: record.cause.code.clone(),
        kind: record.kind.clone(),
        used_in: lasting(&record.function).filter(|_| !is_aliasing).map(String::from),
        used_by: record.code.clone().filter(|_| !is_aliasing),
    })
}

/// A function's path without its closures, whose numbers change. A doctest has no lasting name.
fn lasting(function: &Option<String>) -> Option<&str> {
    let path = function.as_deref()?.split("::{").next()?;
    let is_doctest = path.starts_with("rust_out::") || path.starts_with("doctest_bundle_");
    (!is_doctest).then_some(path)
}

/// The same, if `bsan.toml` can spell it.
fn named(function: &Option<String>) -> Option<&str> {
    lasting(function).filter(|path| check_path(path).is_ok())
}

/// The path from a folder, if it is the same in each checkout.
fn own_path(place: &Location, folder: &Path) -> Option<String> {
    let path = place.path.strip_prefix(folder).ok()?;
    let is_built = |ancestor: &Path| folder.join(ancestor).join("CACHEDIR.TAG").exists();
    (!path.ancestors().any(is_built)).then(|| path.display().to_string())
}
