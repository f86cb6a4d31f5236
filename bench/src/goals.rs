//! The limits that bsan's cost must keep, and its aims.

use crate::results::{Cost, Group, MEMORY, Mode, Quantity, Results, Run, WALL, WHOLE, figure};

pub const ONE_THREAD: &str = "one-thread";
pub const TWO_THREADS: &str = "two-threads";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    NotMeasured,
    ReachesAim,
    Passes,
    Fails,
}

impl Verdict {
    pub fn name(self) -> &'static str {
        match self {
            Self::NotMeasured => "not measured",
            Self::ReachesAim => "pass, aim reached",
            Self::Passes => "pass",
            Self::Fails => "FAIL",
        }
    }
}

pub struct Goal {
    pub title: &'static str,
    pub limit: String,
    pub aim: f64,
    /// The worst figure, and whose it is.
    pub measured: String,
    pub verdict: Verdict,
}

/// What a run may use beyond its multiple of the plain build's figure.
#[derive(Clone, Copy)]
struct Allowance {
    quantity: Quantity,
    amount: f64,
    unit: &'static str,
}

const SPARE_MEMORY: Allowance = Allowance { quantity: MEMORY, amount: 100.0, unit: "MiB" };
const SPARE_TIME: Allowance = Allowance { quantity: WALL, amount: 0.3, unit: "s" };

#[derive(Clone, Copy)]
enum Limit {
    AtMost(f64),
    WithAllowance(f64, Allowance),
    AtLeast(f64),
}

struct Reading<'a> {
    program: Option<&'a str>,
    /// `None` if a run failed.
    ratio: Option<f64>,
    /// Puts an allowance on the ratio's scale.
    plain: Option<&'a Cost>,
}

impl Reading<'_> {
    fn overall(ratio: Option<f64>) -> Self {
        Self { program: None, ratio, plain: None }
    }

    fn verdict(&self, limit: Limit, aim: f64) -> Verdict {
        let Some(ratio) = self.ratio else { return Verdict::Fails };
        let (passes, reaches_aim) = match limit {
            Limit::AtMost(limit) => (ratio <= limit, ratio <= aim),
            Limit::WithAllowance(limit, Allowance { quantity, amount, .. }) => {
                let extra = self.plain.map_or(0.0, |plain| amount / quantity(plain).median);
                (ratio <= limit + extra, ratio <= aim)
            }
            Limit::AtLeast(limit) => (ratio >= limit, ratio >= aim),
        };
        match (passes, reaches_aim) {
            (true, true) => Verdict::ReachesAim,
            (true, false) => Verdict::Passes,
            (false, _) => Verdict::Fails,
        }
    }
}

pub fn judge(results: &Results) -> Vec<Goal> {
    use Group::{
        Applications, CleanBuilds, LineChanged, Shapes, SingleCrates, Statements, TestAdded,
        Workloads,
    };
    use Limit::{AtLeast, AtMost, WithAllowance};

    let each = |group, ratio: &dyn Fn(&Run) -> Option<f64>| -> Vec<Reading> {
        let runs = results.runs_of(group, Mode::Full);
        runs.map(|run| {
            let plain = results.beside(run, Mode::Plain, WHOLE).and_then(Run::cost);
            Reading { program: Some(&run.program), ratio: ratio(run), plain }
        })
        .collect()
    };
    let mean = |group, mode| {
        let mean = Reading::overall(results.mean_ratio(group, mode, WALL));
        Vec::from_iter(results.runs_of(group, mode).next().map(|_| mean))
    };
    let time = |run: &Run| Some(results.ratio(run, run.group.time())?.median);
    let memory = |run: &Run| Some(results.ratio(run, MEMORY)?.median);
    let growth = |run: &Run| results.growth(run);
    // The workloads' clean build has a limit of its own, in wall time.
    let workloads = Workloads.to_string();
    let is_of_workloads = |reading: &Reading| reading.program == Some(&workloads);
    let mut build = each(CleanBuilds, &|run| Some(results.ratio(run, WALL)?.median));
    build.retain(is_of_workloads);
    let mut other_builds = each(CleanBuilds, &time);
    other_builds.retain(|reading| !is_of_workloads(reading));
    let threads = Vec::from_iter(throughput(results, Mode::Full).map(Reading::overall));

    vec![
        goal("Full checks, geometric mean", AtMost(2.5), 1.5, mean(Workloads, Mode::Full)),
        goal("Full checks, worst workload", AtMost(8.0), 2.0, each(Workloads, &time)),
        goal("--nop, geometric mean", AtMost(1.0), 0.5, mean(Workloads, Mode::Nop)),
        goal(
            "Peak memory, worst workload",
            WithAllowance(4.0, SPARE_MEMORY),
            2.0,
            each(Workloads, &memory),
        ),
        goal("Clean build, wall time", AtMost(6.0), 3.0, build),
        goal("Applications, geometric mean", AtMost(3.5), 2.0, mean(Applications, Mode::Full)),
        goal("Applications, worst", AtMost(8.0), 4.0, each(Applications, &time)),
        goal("Time, worst shape", WithAllowance(30.0, SPARE_TIME), 10.0, each(Shapes, &time)),
        goal("Time for ten times the work, worst shape", AtMost(20.0), 10.0, each(Shapes, &growth)),
        goal(
            "Peak memory, worst shape",
            WithAllowance(10.0, SPARE_MEMORY),
            4.0,
            each(Shapes, &memory),
        ),
        goal("Throughput of two threads against one", AtLeast(1.6), 1.9, threads),
        goal("Clean build, worst other package", AtMost(4.0), 2.5, other_builds),
        goal("Build of one crate, worst", AtMost(8.0), 4.0, each(SingleCrates, &time)),
        goal("Build after a test is added, worst", AtMost(4.0), 2.0, each(TestAdded, &time)),
        goal("Build after a line is changed, worst", AtMost(4.0), 2.0, each(LineChanged, &time)),
        goal(
            "Build of ten times the statements, worst",
            AtMost(15.0),
            10.0,
            each(Statements, &growth),
        ),
    ]
}

/// `None` if the two programs were not both run, and `Some(None)` if one failed.
pub fn throughput(results: &Results, mode: Mode) -> Option<Option<f64>> {
    let find = |name| results.runs_of(Group::Threads, mode).find(|run| run.program == name);
    let costs = find(ONE_THREAD)?.cost().zip(find(TWO_THREADS)?.cost());
    Some(costs.map(|(one, two)| 2.0 * one.wall_seconds.median / two.wall_seconds.median))
}

fn goal(title: &'static str, limit: Limit, aim: f64, readings: Vec<Reading>) -> Goal {
    let verdict = |reading: &Reading| reading.verdict(limit, aim);
    let size = |reading: &Reading| reading.ratio.unwrap_or(f64::INFINITY);
    let worst = readings
        .iter()
        .max_by(|a, b| verdict(a).cmp(&verdict(b)).then(size(a).total_cmp(&size(b))));
    let measured = worst.map_or_else(String::new, |worst| {
        let ratio = worst.ratio.map_or_else(|| "a run failed".to_owned(), figure);
        worst.program.map_or_else(|| ratio.clone(), |program| format!("{ratio} ({program})"))
    });
    let verdict = worst.map_or(Verdict::NotMeasured, verdict);
    let limit = match limit {
        Limit::AtMost(limit) => limit.to_string(),
        Limit::WithAllowance(limit, Allowance { amount, unit, .. }) => {
            format!("{limit}, plus {amount} {unit}")
        }
        Limit::AtLeast(limit) => format!("at least {limit}"),
    };
    Goal { title, limit, aim, measured, verdict }
}

#[cfg(test)]
mod tests {
    use super::Verdict::{Fails, NotMeasured, Passes, ReachesAim};
    use super::*;
    use crate::process::Sample;
    use crate::results::{Outcome, Spread, TENTH};

    fn run(group: Group, program: &str, mode: Mode, seconds: f64, mib: f64) -> Run {
        let [wall_seconds, peak_mib] = [seconds, mib].map(|value| Spread::of([value].into_iter()));
        let cost = Cost { repeats: 1, wall_seconds, cpu_seconds: wall_seconds, peak_mib };
        let outcome = Outcome::Measured(cost);
        Run { group, program: program.into(), mode, percent: WHOLE, outcome }
    }

    #[track_caller]
    fn assert_goal(results: &Results, title: &str, measured: &str, verdict: Verdict) {
        let goals = judge(results);
        let goal = goals.iter().find(|goal| goal.title.starts_with(title)).unwrap();
        assert_eq!((&*goal.measured, goal.verdict), (measured, verdict));
    }

    fn workloads() -> Results {
        let runs = [
            ("small", Mode::Plain, 2.0, 2.0),
            ("small", Mode::Full, 1.0, 100.0),
            ("large", Mode::Plain, 1.0, 200.0),
            ("large", Mode::Full, 8.82, 901.0),
        ];
        let runs = runs.map(|(name, mode, time, mib)| run(Group::Workloads, name, mode, time, mib));
        Results { runs: runs.into(), ..Results::default() }
    }

    #[test]
    fn times_are_judged_by_their_geometric_mean_and_their_worst() {
        assert_goal(&workloads(), "Full checks, geometric", "2.10", Passes);
        assert_goal(&workloads(), "Full checks, worst", "8.82 (large)", Fails);
        assert_goal(&workloads(), "--nop", "", NotMeasured);
    }

    #[test]
    fn the_allowance_excuses_a_small_program_and_not_a_large_one() {
        let mut results = workloads();
        assert_goal(&results, "Peak memory, worst workload", "4.50 (large)", Fails);
        results.runs.truncate(2);
        assert_goal(&results, "Peak memory, worst workload", "50.0 (small)", Passes);
    }

    /// Each program has its name, and then its plain and its checked seconds and MiB.
    fn pairs(group: Group, programs: &[(&str, [f64; 2], [f64; 2])]) -> Results {
        let runs = programs.iter().flat_map(|&(name, plain, full)| {
            [(Mode::Plain, plain), (Mode::Full, full)]
                .map(|(mode, [seconds, mib])| run(group, name, mode, seconds, mib))
        });
        Results { runs: runs.collect(), ..Results::default() }
    }

    fn with_ratios(group: Group, a: f64, b: f64) -> Results {
        pairs(group, &[("a", [1.0; 2], [a, 1.0]), ("b", [2.0; 2], [2.0 * b, 1.0])])
    }

    #[test]
    fn workloads_and_applications_each_have_a_mean() {
        for (group, title, other, limit, aim) in [
            (Group::Workloads, "Full checks, geometric", "Applications, geometric", 2.5, 1.5),
            (Group::Applications, "Applications, geometric", "Full checks, geometric", 3.5, 2.0),
        ] {
            for (mean, verdict) in [
                (aim - 0.01, ReachesAim),
                (aim + 0.01, Passes),
                (limit - 0.01, Passes),
                (limit + 0.01, Fails),
            ] {
                let results = with_ratios(group, mean / 2.0, mean * 2.0);
                assert_goal(&results, title, &figure(mean), verdict);
                assert_goal(&results, other, "", NotMeasured);
            }
        }
    }

    #[test]
    fn the_worst_application_is_named() {
        for (ratio, verdict) in [(4.0, ReachesAim), (4.1, Passes), (8.0, Passes), (8.1, Fails)] {
            let results = with_ratios(Group::Applications, 1.0, ratio);
            assert_goal(&results, "Applications, worst", &format!("{ratio:.2} (b)"), verdict);
        }
    }

    #[test]
    fn a_shape_has_an_allowance_of_time_towards_its_limit_and_not_its_aim() {
        for (seconds, measured, verdict) in [
            (0.099, "9.90 (a)", ReachesAim),
            (0.101, "10.1 (a)", Passes),
            (0.599, "59.9 (a)", Passes),
            (0.601, "60.1 (a)", Fails),
        ] {
            let results = pairs(Group::Shapes, &[("a", [0.01, 2.0], [seconds, 2.0])]);
            assert_goal(&results, "Time, worst shape", measured, verdict);
        }
    }

    #[test]
    fn a_shape_has_an_allowance_of_memory_too() {
        for (mib, measured, verdict) in [
            (200.0, "4.00 (a)", ReachesAim),
            (205.0, "4.10 (a)", Passes),
            (600.0, "12.0 (a)", Passes),
            (605.0, "12.1 (a)", Fails),
        ] {
            let results = pairs(Group::Shapes, &[("a", [1.0, 50.0], [1.0, mib])]);
            assert_goal(&results, "Peak memory, worst shape", measured, verdict);
        }
    }

    #[test]
    fn a_shape_that_fails_is_named_before_one_with_a_greater_ratio() {
        let shapes = [("short", [0.001, 1.0], [0.2, 1.0]), ("long", [1.0; 2], [31.0, 1.0])];
        assert_goal(&pairs(Group::Shapes, &shapes), "Time, worst shape", "31.0 (long)", Fails);
    }

    #[test]
    fn a_run_that_failed_is_not_left_out() {
        let mut results = workloads();
        results.runs[3].outcome = Outcome::Failed("over 60 s".into());
        assert_goal(&results, "Full checks, geometric", "a run failed", Fails);
        assert_goal(&results, "Full checks, worst", "a run failed (large)", Fails);
    }

    #[test]
    fn builds_are_judged_by_their_cpu_time() {
        let build = |group, name: &str, mode, cpu_seconds| {
            let cost = Sample { wall_seconds: 1.0, cpu_seconds, peak_mib: 1.0 }.into();
            Run { outcome: Outcome::Measured(cost), ..run(group, name, mode, 1.0, 1.0) }
        };
        let mut runs = Vec::new();
        for (group, name, checked) in [
            (Group::CleanBuilds, "workloads", 5.0),
            (Group::CleanBuilds, "other", 3.0),
            (Group::SingleCrates, "one", 9.0),
            (Group::TestAdded, "other", 1.5),
            (Group::LineChanged, "other", 4.5),
            (Group::Statements, "pushes", 32.0),
        ] {
            runs.extend([
                build(group, name, Mode::Plain, 1.0),
                build(group, name, Mode::Full, checked),
            ]);
        }
        runs.push(Run { percent: TENTH, ..build(Group::Statements, "pushes", Mode::Full, 2.0) });
        let results = Results { runs, ..Results::default() };
        assert_goal(&results, "Clean build, wall", "1.00 (workloads)", ReachesAim);
        assert_goal(&results, "Clean build, worst", "3.00 (other)", Passes);
        assert_goal(&results, "Build of one", "9.00 (one)", Fails);
        assert_goal(&results, "Build after a test", "1.50 (other)", ReachesAim);
        assert_goal(&results, "Build after a line", "4.50 (other)", Fails);
        assert_goal(&results, "Build of ten", "16.0 (pushes)", Fails);
    }

    #[test]
    fn shapes_and_threads_are_compared_with_themselves() {
        let runs = vec![
            run(Group::Shapes, "deep", Mode::Full, 4.5, 1.0),
            Run { percent: TENTH, ..run(Group::Shapes, "deep", Mode::Full, 0.5, 1.0) },
            run(Group::Threads, ONE_THREAD, Mode::Full, 3.0, 1.0),
            run(Group::Threads, TWO_THREADS, Mode::Full, 4.0, 1.0),
        ];
        let results = Results { runs, ..Results::default() };
        assert_goal(&results, "Time for ten", "9.00 (deep)", ReachesAim);
        assert_goal(&results, "Throughput", "1.50", Fails);
    }
}
