//! A run's results as Markdown tables.

use crate::goals;
use crate::results::{
    CPU, Group, MEMORY, Mode, Outcome, Quantity, Results, Run, WALL, WHOLE, figure,
};

pub fn report(results: &Results) -> String {
    let Results { commit, date, machine, .. } = results;
    let mut text = format!(
        "Commit {commit}, {date}, on {} cores of {}. The load before the run was {}.\n",
        machine.cores, machine.processor, machine.load
    );
    let quantities =
        [("wall time", WALL, "ms"), ("CPU time", CPU, "ms"), ("peak memory", MEMORY, "MiB")];
    for group in Group::ALL {
        for (name, quantity, unit) in quantities {
            text += &ratios(results, group, &format!("{group}: {name}"), quantity, unit);
        }
    }

    let shapes = results.runs.iter().filter(|run| run.group == Group::Shapes);
    let growth = shapes.filter(|run| run.percent == WHOLE && run.mode == Mode::Full).map(|run| {
        let plain = results.beside(run, Mode::Plain, WHOLE).and_then(|plain| results.growth(plain));
        vec![run.program.clone(), optional(plain), optional(results.growth(run))]
    });
    text += &table(["shapes: time for ten times the work", "plain", "full"], growth);

    let throughputs = Mode::ALL.into_iter().filter_map(|mode| {
        Some(vec![mode.to_string(), optional(goals::throughput(results, mode)?)])
    });
    text += &table(["threads", "throughput of two against one"], throughputs);

    let builds = results.builds.iter().map(|build| {
        let (wall, cpu) = (figure(build.wall_seconds), figure(build.cpu_seconds));
        let ratio = optional(results.build_ratio(build));
        vec![build.package.clone(), build.mode.to_string(), wall, cpu, ratio]
    });
    text += &table(["clean build", "mode", "wall, s", "CPU, s", "wall, to plain"], builds);

    let goals = goals::judge(results).into_iter().map(|goal| {
        let verdict = goal.verdict.name().to_owned();
        vec![goal.title.to_owned(), goal.measured, goal.limit, goal.aim.to_string(), verdict]
    });
    text + &table(["Goal", "Measured", "Must reach", "Aim", "Verdict"], goals)
}

/// The plain build's own figure, and each other mode's ratio to it.
fn ratios(results: &Results, group: Group, title: &str, quantity: Quantity, unit: &str) -> String {
    let modes = results.modes_of(group);
    let cell = |run: &Run| match &run.outcome {
        Outcome::Failed(reason) => reason.clone(),
        Outcome::Measured(cost) if run.mode == Mode::Plain => {
            let scale = if unit == "ms" { 1000.0 } else { 1.0 };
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
