//! What the page says. Each ratio compares two figures of one run, never of two.

use std::collections::{BTreeMap, BTreeSet};

use bsan_bench::goals::{self, Verdict};
use bsan_bench::results::{
    Group, Mode, Outcome, Quantity, Results, Run, Unit, WALL, WHOLE, figure,
};
use maud::{DOCTYPE, Markup, PreEscaped, html};

use crate::charts::{self, Series};
use crate::commit::short;
use crate::statistics::Statistics;

/// `history` is in order of date.
pub fn render(history: &[Results], statistics: Option<&Statistics>) -> Markup {
    let mut architectures = BTreeMap::<_, Vec<_>>::new();
    for results in history {
        architectures.entry(&results.machine.architecture).or_default().push(results);
    }
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { "bsan: cost and tests" }
                style { (PreEscaped(include_str!("style.css"))) }
            }
            body {
                h1 { "bsan: cost and tests" }
                p {
                    "Each ratio is to a plain debug build in the same run, so lower is better. "
                    "The method is in " code { "docs/testing.md" } "."
                }
                nav {
                    @for (index, name) in architectures.keys().enumerate() { a href={ "#cost-" (index) } { "Cost on " (name) } }
                    a href="#tests" { "Tests" }
                }
                @if history.is_empty() { p { "There are no measurements yet. Run " code { "./xb bench" } "." } }
                @for (index, (name, history)) in architectures.iter().enumerate() {
                    h2 id={ "cost-" (index) } { "Cost on " (name) }
                    (architecture(history))
                }
                h2 #tests { "Tests" }
                @match statistics {
                    Some(statistics) => (statistics.render()),
                    None => p { "There are no test statistics yet. Run " code { "./xb stats" } "." },
                }
            }
        }
    }
}

fn architecture(history: &[&Results]) -> Markup {
    html! {
        (limits(history))
        @for group in Group::ALL { (Latest::of(history, group).render()) }
        (trends(history))
        (runs(history))
    }
}

/// The runs that measured as many workloads as any did. A mean over fewer is another quantity.
fn complete<'a>(history: &[&'a Results]) -> Vec<&'a Results> {
    let count = |results: &Results| results.runs_of(Group::Workloads, Mode::Plain).count();
    let most = history.iter().map(|results| count(results)).max().filter(|&most| most > 0);
    history.iter().copied().filter(|results| Some(count(results)) == most).collect()
}

fn limits(history: &[&Results]) -> Markup {
    let is_checked = |results: &&Results| results.modes_of(Group::Workloads).contains(&Mode::Full);
    let latest = complete(history).into_iter().rfind(is_checked);
    let Some(results) = latest.or(history.last().copied()) else { return html! {} };
    // The groups may be measured apart. What this run left out comes from the latest that has it.
    let others = history.iter().filter(|other| !is_checked(other)).rev();
    let mut rows = Vec::from_iter(goals::judge(results).into_iter().map(|goal| (goal, None)));
    for other in others {
        for (row, goal) in rows.iter_mut().zip(goals::judge(other)) {
            if row.0.verdict == Verdict::NotMeasured && goal.verdict != Verdict::NotMeasured {
                *row = (goal, Some(short(&other.commit)));
            }
        }
    }
    html! {
        h3 { "Goals, at commit " code { (short(&results.commit)) } }
        .scrolls { table {
            thead { tr { th { "Goal" } th { "Measured" } th { "Must reach" } th { "Aim" } th { "Verdict" } } }
            tbody { @for (goal, commit) in rows { tr {
                th { (goal.title) }
                td { (goal.measured) @if let Some(commit) = commit { ", at " code { (commit) } } }
                td { (goal.limit) } td { (goal.aim) }
                td.bad[goal.verdict == Verdict::Fails].good[matches!(goal.verdict, Verdict::Passes | Verdict::ReachesAim)] {
                    (goal.verdict.name())
                }
            } } }
        } }
    }
}

/// The latest measurement of each of a group's programs in each mode.
struct Latest<'a> {
    group: Group,
    programs: Vec<&'a str>,
    modes: BTreeSet<Mode>,
    runs: BTreeMap<(&'a str, Mode), (&'a Results, &'a Run)>,
}

impl<'a> Latest<'a> {
    fn of(history: &[&'a Results], group: Group) -> Self {
        let (mut programs, mut modes, mut runs) = (Vec::new(), BTreeSet::new(), BTreeMap::new());
        for &results in history {
            for run in results.runs.iter().filter(|run| (run.group, run.percent) == (group, WHOLE))
            {
                let is_new = runs.insert((&*run.program, run.mode), (results, run)).is_none();
                programs.extend((is_new && run.mode == Mode::Plain).then_some(&*run.program));
                modes.extend((run.mode != Mode::Plain).then_some(run.mode));
            }
        }
        Self { group, programs, modes, runs }
    }

    fn render(&self) -> Markup {
        let title = match self.group {
            Group::Workloads => "Workloads",
            Group::Shapes => "Shapes",
            Group::Threads => "Threads",
            Group::Crates => "Test suites of crates",
            Group::Applications => "Applications",
            Group::CleanBuilds => "Clean builds",
            Group::SingleCrates => "Builds of single crates",
            Group::TestAdded => "Builds after a test is added",
            Group::LineChanged => "Builds after a line is changed",
            Group::Statements => "Builds of long functions",
        };
        html! { @if !self.programs.is_empty() {
            h3 { (title) }
            @for (index, (name, quantity, unit)) in self.group.quantities().into_iter().enumerate() {
                details open[index == 0] {
                    summary { "By " (name) }
                    (self.chart(&format!("{title}: {name}"), quantity))
                    (self.table(quantity, unit, index == 0 && self.group.has_growth()))
                }
            }
        } }
    }

    fn chart(&self, title: &str, quantity: Quantity) -> Markup {
        let series = self.modes.iter().map(|&mode| {
            let ratio = |&program| {
                let (results, run) = self.runs.get(&(program, mode))?;
                results.ratio(run, quantity)
            };
            Series {
                name: mode.to_string(),
                colour: mode as usize,
                values: self.programs.iter().map(ratio).collect(),
            }
        });
        charts::dots(title, &self.programs, &Vec::from_iter(series))
    }

    fn table(&self, quantity: Quantity, (unit, scale): Unit, with_growth: bool) -> Markup {
        let cell = |program, mode| {
            let Some((results, run)) = self.runs.get(&(program, mode)) else {
                return html! { td {} };
            };
            html! { @match &run.outcome {
                Outcome::Failed(reason) => td.bad { (reason) },
                Outcome::Measured(cost) => td title={ "Commit " (short(&results.commit)) ", runs: " (cost.repeats) } {
                    @if mode == Mode::Plain { (figure(quantity(cost).median * scale)) " " (unit) }
                    @else { (times(results.ratio(run, quantity).map(|ratio| ratio.median))) }
                },
            } }
        };
        let growth = |program| {
            self.runs.get(&(program, Mode::Full)).and_then(|(results, run)| results.growth(run))
        };
        html! { .scrolls { table {
            thead { tr {
                th { "Program" } th { (Mode::Plain) } @for mode in &self.modes { th { (mode) } }
                @if with_growth { th { "full, against a tenth of the work" } }
            } }
            tbody { @for &program in &self.programs { tr {
                th { (program) } (cell(program, Mode::Plain)) @for &mode in &self.modes { (cell(program, mode)) }
                @if with_growth { td { (times(growth(program))) } }
            } } }
        } } }
    }
}

fn times(ratio: Option<f64>) -> String {
    ratio.map_or_else(String::new, |ratio| figure(ratio) + "×")
}

fn trends(history: &[&Results]) -> Markup {
    let complete = complete(history);
    let means = Mode::ALL.into_iter().filter(|&mode| mode != Mode::Plain).map(|mode| {
        let means = complete.iter().map(|results| results.mean_ratio(Group::Workloads, mode, WALL));
        Series { name: mode.to_string(), colour: mode as usize, values: means.collect() }
    });
    html! {
        h3 { "History" }
        (trend("Wall time by mode: the geometric mean of the workloads", &complete, means.collect()))
        (trend_by_program("Wall time with full checks, by workload", history, Group::Workloads))
        (trend_by_program("Wall time with full checks, by crate", history, Group::Crates))
        (trend_by_program("Wall time with full checks, by application", history, Group::Applications))
        (trend_by_program("CPU time of a clean checked build", history, Group::CleanBuilds))
        (trend_by_program("CPU time of a checked build after a test is added", history, Group::TestAdded))
        (trend_by_program("CPU time of a checked build after a line is changed", history, Group::LineChanged))
    }
}

fn trend_by_program(title: &str, history: &[&Results], group: Group) -> Markup {
    let has_group = |results: &&Results| results.modes_of(group).contains(&Mode::Full);
    let history: Vec<_> = history.iter().copied().filter(has_group).collect();
    let programs = Latest::of(&history, group).programs;
    let series = programs.into_iter().enumerate().map(|(colour, program)| {
        let ratio = |results: &&Results| {
            let run = results.runs_of(group, Mode::Full).find(|run| run.program == program)?;
            Some(results.ratio(run, group.time())?.median)
        };
        Series { name: program.to_owned(), colour, values: history.iter().map(ratio).collect() }
    });
    trend(title, &history, series.collect())
}

fn trend(title: &str, history: &[&Results], mut series: Vec<Series<f64>>) -> Markup {
    series.retain(|one| one.values.iter().any(Option::is_some));
    let commits: Vec<_> = history.iter().map(|results| short(&results.commit)).collect();
    let labels: Vec<_> = commits.iter().map(String::as_str).collect();
    html! { @if !series.is_empty() { h4 { (title) } (charts::lines(title, &labels, &series)) } }
}

fn runs(history: &[&Results]) -> Markup {
    html! {
        h3 { "Runs" }
        p { "A + marks a commit with changes on top. Where the load was not near 0, trust CPU time over wall time." }
        .scrolls { table {
            thead { tr { th { "Date" } th { "Commit" } th { "Processor" } th { "Cores" } th { "Load" } } }
            tbody { @for Results { date, commit, machine, .. } in history.iter().rev() { tr {
                th { (date) } td { code { (short(commit)) } }
                td { (machine.processor) } td { (machine.cores) } td { (machine.load) }
            } } }
        } }
    }
}
