//! The test statistics, as `xb stats` writes them.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use maud::{Markup, html};
use serde::Deserialize;

#[derive(Deserialize)]
pub struct Statistics {
    commit: Option<String>,
    total: Counts,
    topics: BTreeMap<String, Counts>,
}

#[derive(Deserialize)]
struct Counts {
    true_positives: u32,
    true_negatives: u32,
    false_positives: u32,
    false_negatives: u32,
}

impl Statistics {
    pub fn read(path: &Path) -> Result<Self> {
        let read = || -> Result<Self> {
            Ok(serde_json::from_str(fs::read_to_string(path)?.trim_start_matches('\u{feff}'))?)
        };
        read().with_context(|| format!("cannot read the test statistics in {}", path.display()))
    }

    pub fn render(&self) -> Markup {
        html! {
            p {
                "The cases of the UI suite, known misses included"
                @if let Some(commit) = &self.commit { ", at commit " code { (crate::commit::short(commit)) } }
                ". A case is right only if it is right in debug and in release."
            }
            .scrolls { table {
                thead { tr {
                    th { "Topic" } th { "Faults found" } th { "Correct, and silent" }
                    th { "False reports" } th { "Faults missed" } th { "Right" }
                } }
                tbody { @for (topic, counts) in &self.topics { (counts.row(topic)) } }
                tfoot { (self.total.row("Total")) }
            } }
        }
    }
}

impl Counts {
    fn row(&self, name: &str) -> Markup {
        let right = f64::from(self.true_positives) + f64::from(self.true_negatives);
        let all = right + f64::from(self.false_positives) + f64::from(self.false_negatives);
        html! { tr {
            th { (name) } td { (self.true_positives) } td { (self.true_negatives) }
            @for wrong in [self.false_positives, self.false_negatives] { td.bad[wrong > 0] { (wrong) } }
            // Rounded down, so that only a perfect score shows as 100.
            td { @if all > 0.0 { (format!("{:.1}%", (1000.0 * right / all).floor() / 10.0)) } }
        } }
    }
}
