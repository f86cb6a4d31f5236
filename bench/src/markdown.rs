//! A run's results as Markdown tables.

use crate::goals;
use crate::results::{Group, Mode, Outcome, Quantity, Results, Run, Unit, WHOLE, figure};

pub fn report(results: &Results) -> String {
    let Results { commit, date, machine, .. } = results;
    let mut text = format!(
        "Commit {commit}, {date}, on {} cores of {}. The load before the run was {}.\n",
        machine.cores, machine.processor, machine.load
    );
    for group in Group::ALL {
        for (name, quantity, unit) in group.quantities() {
            text += &ratios(results, group, &format!("{group}: {name}"), quantity, unit);
        }
        if group.has_growth() {
            text += &growth(results, group);
        }
    }

    let throughputs = Mode::ALL.into_iter().filter_map(|mode| {
        Some(vec![mode.to_string(), optional(goals::throughput(results, mode)?)])
    });
    text += &table(["threads", "throughput of two against one"], throughputs);

    let goals = goals::judge(results).into_iter().map(|goal| {
        let verdict = goal.verdict.name().to_owned();
        vec![goal.title.to_owned(), goal.measured, goal.limit, goal.aim.to_string(), verdict]
    });
    text + &table(["Goal", "Measured", "Must reach", "Aim", "Verdict"], goals)
}

/// The plain build's own figure, and each other mode's ratio to it.
fn ratios(
    results: &Results,
    group: Group,
    title: &str,
    quantity: Quantity,
    (unit, scale): Unit,
) -> String {
    let modes = results.modes_of(group);
    let cell = |run: &Run| match &run.outcome {
        Outcome::Failed(reason) => reason.clone(),
        Outcome::Measured(cost) if run.mode == Mode::Plain => {
            format!("{} {unit}", figure(quantity(cost).median * scale))
        }
        Outcome::Measured(_) => optional(results.ratio(run, quantity).map(|ratio| ratio.median)),
    };
    let mut rows = Vec::new();
    for plain in results.runs_of(group, Mode::Plain) {
        let cells = modes.iter().map(|&mode| results.beside(plain, mode, WHOLE).map(cell));
        let cells = cells.map(Option::unwrap_or_default);
        rows.push([plain.program.clone()].into_iter().chain(cells).collect());
    }
    if rows.len() > 1 && group != Group::Threads {
        let means = modes.iter().map(|&mode| optional(results.mean_ratio(group, mode, quantity)));
        rows.push(["geometric mean".to_owned()].into_iter().chain(means).collect());
    }
    table([title.to_owned()].into_iter().chain(modes.iter().map(Mode::to_string)), rows)
}

fn growth(results: &Results, group: Group) -> String {
    let modes = results.modes_of(group);
    let rows = results.runs_of(group, Mode::Plain).map(|plain| {
        let cell = |&mode| results.beside(plain, mode, WHOLE).and_then(|run| results.growth(run));
        [plain.program.clone()].into_iter().chain(modes.iter().map(cell).map(optional)).collect()
    });
    let title = format!("{group}: time for ten times the work");
    table([title].into_iter().chain(modes.iter().map(Mode::to_string)), rows)
}

fn optional(value: Option<f64>) -> String {
    value.map_or_else(|| "none".to_owned(), figure)
}

/// Nothing, if there are no rows.
fn table(
    heading: impl IntoIterator<Item: Into<String>>,
    rows: impl IntoIterator<Item = Vec<String>>,
) -> String {
    let line = |cells: Vec<String>| format!("| {} |\n", cells.join(" | "));
    let body: String = rows.into_iter().map(line).collect();
    if body.is_empty() {
        return body;
    }
    let heading: Vec<String> = heading.into_iter().map(Into::into).collect();
    let rule = "|---".repeat(heading.len());
    format!("\n{}{rule}|\n{body}", line(heading))
}
