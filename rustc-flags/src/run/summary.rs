//! What ends a run: one report for each cause, the list of causes, and what else the user should know.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::path::Path;

use super::causes::{self, Group};
use super::journal::{Findings, Location, Record};
use crate::config::{Config, Scope, baseline};

/// How many accesses and tests are listed under a report, and in the list. The JSON form has them all.
const UNDER_REPORT: usize = 12;
const IN_LIST: usize = 3;
/// More than this many causes are better accepted by a baseline.
const SUPPRESSIONS_OFFERED: usize = 5;

pub struct Summary<'a> {
    pub findings: &'a Findings,
    pub config: &'a Config,
    pub root: &'a Path,
    pub has_passed: bool,
}

impl Summary<'_> {
    pub fn write(&self) -> String {
        let groups = causes::group(&self.findings.violations);
        let mut text = String::from("\n");
        text.extend(groups.iter().filter_map(|group| self.report(group)));
        let mut lines = vec![self.verdict(groups.len())];
        lines.extend(groups.iter().zip(1..).flat_map(|(group, number)| self.item(group, number)));
        lines.extend(self.offers(&groups));
        lines.extend(self.unchecked());
        lines.extend(self.suppressed());
        lines.iter().for_each(|line| _ = writeln!(text, "{line}"));
        text
    }

    fn verdict(&self, causes: usize) -> String {
        match self.findings.violations.len() {
            0 if !self.has_passed || self.findings.unfinished > 0 => {
                "bsan: no violations were reported, but the run failed".into()
            }
            0 if !self.findings.has_checked => {
                "bsan: nothing was checked: no checked program ran".into()
            }
            0 => "bsan: no violations".into(),
            count if count == causes => format!("bsan: {}", counted(count, "violation")),
            count => format!("bsan: {count} violations from {}", counted(causes, "cause")),
        }
    }

    fn report(&self, group: &Group) -> Option<String> {
        let mut text = group.violations[0].to_show.clone()?;
        if group.violations.len() > 1 {
            text += "the same cause also leads to:\n";
            let others = group.records().skip(1).map(|record| self.access(record)).collect();
            text.extend(capped(others, UNDER_REPORT, "more").map(|line| format!("   {line}\n")));
            text += "\n";
        }
        if group.violations.len() > 1 || group.occurrences().len() > IN_LIST {
            text += "this cause was met:\n";
            text.extend(tests(group, UNDER_REPORT).map(|line| format!("   {line}\n")));
            text += "\n";
        }
        Some(text)
    }

    fn item(&self, group: &Group, number: usize) -> Vec<String> {
        let cause = group.cause();
        let is_at_access = group.records().all(|record| record.location == cause.location);
        let what = if is_at_access { &group.first().message } else { &cause.message };
        let inside = cause.function.as_ref().filter(|_| !is_at_access);
        let inside = inside.map(|function| format!(", in `{function}`")).unwrap_or_default();
        let place = shown(cause.location.as_ref(), self.root);
        let accesses = group.records().filter(|_| !is_at_access).map(|it| self.access(it));
        let details =
            capped(accesses.collect(), IN_LIST, "more accesses").chain(tests(group, IN_LIST));
        let heading = format!("  {number}. {place}: {what}{inside}");
        [heading].into_iter().chain(details.map(|line| format!("       {line}"))).collect()
    }

    fn access(&self, record: &Record) -> String {
        format!("{}: {}", shown(record.location.as_ref(), self.root), record.message)
    }

    fn offers(&self, groups: &[Group]) -> Vec<String> {
        let folder = self.config.folder(self.root);
        let offered = groups.iter().zip(1..).take(SUPPRESSIONS_OFFERED);
        let entries = offered.filter_map(|(group, number)| {
            Some(format!("\n# Cause {number}\n{}", group.suppression(folder)?))
        });
        let entries: String = entries.collect();
        let advice = "bsan: mend each cause, or paste its entry into bsan.toml to let it pass. \
                      `--save-baseline` accepts all of today's findings";
        if entries.is_empty() { vec![] } else { vec![advice.into(), entries] }
    }

    fn unchecked(&self) -> Vec<String> {
        let Findings { unfinished, libraries, functions, limits, .. } = self.findings;
        let listed = |names: &BTreeSet<String>| {
            let names = names.iter().map(|name| format!("`{name}`")).collect();
            capped(names, UNDER_REPORT, "more").collect::<Vec<_>>().join(", ")
        };
        let mut lines = Vec::new();
        if *unfinished > 0 {
            lines.push(format!(
                "bsan: {} could not be checked to the end",
                counted(*unfinished, "run")
            ));
        }
        if !libraries.is_empty() {
            lines.push(format!(
                "bsan: these libraries were given pointers, but ran unchecked: {}",
                listed(libraries)
            ));
        }
        if !functions.is_empty() {
            lines.push(format!(
                "bsan: assembly or prebuilt code was given pointers, but ran unchecked, as in {}",
                listed(functions)
            ));
        }
        if !libraries.is_empty() || !functions.is_empty() {
            lines.push(
                "      To check a library, have its `-sys` crate build it from source (the feature is \
                 often `vendored` or `bundled`), or build it with `CC=$(cargo bsan setup --print cc)`"
                    .into(),
            );
        }
        lines.extend(
            limits.iter().map(|what| format!("bsan: a limit stopped the checking of {what}")),
        );
        if self.config.scope != Scope::All {
            lines.push(format!("bsan: checked only the references made in {}", self.config.scope));
        }
        lines
    }

    fn suppressed(&self) -> Vec<String> {
        let Summary { findings, config, .. } = self;
        let describe = |passed: &BTreeSet<&(u64, String)>, by: &str| {
            let kinds: BTreeSet<&str> = passed.iter().map(|(_, kind)| &**kind).collect();
            let kinds = kinds.into_iter().collect::<Vec<_>>().join(", ");
            let is_said = by.contains(&format!("kind `{kinds}`"));
            let kinds = if is_said { String::new() } else { format!(" ({kinds})") };
            format!("bsan: {} {by}{kinds}", counted(passed.len(), "violation"))
        };
        let (accepted, named): (Vec<_>, Vec<_>) = findings
            .suppressed
            .iter()
            .partition(|(name, _)| name.starts_with(baseline::RULE_PREFIX));
        let mut lines = Vec::new();
        for (name, passed) in named {
            // An archive may have been built with other suppressions than the workspace has now.
            let suppression = config.suppressions.iter().find(|known| known.name() == *name);
            let reason = suppression.map(|it| format!(": {}", it.reason)).unwrap_or_default();
            lines
                .push(describe(&passed.iter().collect(), &format!("suppressed by {name}{reason}")));
        }
        if !accepted.is_empty() {
            let passed = accepted.iter().flat_map(|(_, passed)| *passed).collect();
            lines.push(describe(&passed, "accepted by the baseline"));
        }
        // Otherwise the build may have failed.
        if self.has_passed && findings.has_checked || !findings.violations.is_empty() {
            let names = config.suppressions.iter().map(|suppression| suppression.name());
            let unused = names.filter(|name| !findings.suppressed.contains_key(name));
            lines.extend(unused.map(|name| format!("bsan: unused suppression: {name}")));
            let all = config.baseline.entries.len();
            if accepted.len() < all {
                lines.push(format!(
                    "bsan: this run met {} of the baseline's {all} entries",
                    accepted.len()
                ));
            }
        }
        lines
    }
}

fn tests(group: &Group, most: usize) -> impl Iterator<Item = String> {
    capped(group.occurrences().iter().map(|it| format!("in {it}")).collect(), most, "more tests")
}

/// A line that only says "and 1 more" would save nothing.
fn capped(mut lines: Vec<String>, most: usize, rest: &str) -> impl Iterator<Item = String> + use<> {
    if lines.len() > most + 1 {
        let left_out = lines.drain(most..).count();
        lines.push(format!("and {left_out} {rest}"));
    }
    lines.into_iter()
}

pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

fn shown(location: Option<&Location>, root: &Path) -> String {
    let Some(location) = location else { return "an unknown place".into() };
    // A dependency's file is named from its package's folder, and in full in the report.
    let is_registry =
        |folder: &&Path| folder.parent().is_some_and(|it| it.ends_with("registry/src"));
    let registry = location.path.ancestors().find(is_registry);
    let mut bases = [root].into_iter().chain(registry);
    let path =
        bases.find_map(|base| location.path.strip_prefix(base).ok()).unwrap_or(&location.path);
    let numbers = [location.line, location.column].into_iter().map_while(|number| number);
    numbers.fold(path.display().to_string(), |text, number| format!("{text}:{number}"))
}
