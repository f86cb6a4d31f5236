//! Checks each rule of the simplify stage against the textbook model.
//!
//! A rule is restated here for a trace, where everything is known. Wherever its conditions hold, its
//! rewrite must leave the first undefined event where it was. And each condition must be shown to
//! matter, by a trace that fails it alone and whose verdict the rewrite changes.
//!
//! `RULE_TRACES` sets the number of traces.

mod checks;
mod defer;
mod retags;
mod trace;

use std::collections::BTreeMap;

use fastrand::Rng;

use crate::trace::Trace;

/// Each has a name, and says whether it holds.
type Conditions = Vec<(&'static str, bool)>;

/// Both functions take an event. The first returns `None` for one that the rule is not about.
pub struct Rule {
    name: &'static str,
    conditions: fn(&Trace, usize) -> Option<Conditions>,
    rewrite: fn(&Trace, usize) -> Trace,
}

/// Conditions that the pass has, and that no trace shows to matter on their own.
const CAUTIOUS: &[&str] = &[
    // No child can do what its frozen parent forbids.
    "it is frozen",
    // Only the core's shortcuts go by the order of births.
    "unique protectors keep their place among the births",
];

#[derive(Default)]
struct Tally {
    applications: usize,
    /// For each condition, the traces that show it to matter.
    witnesses: BTreeMap<&'static str, usize>,
    /// The shortest trace that the rule gets wrong, and the event.
    counterexample: Option<(Trace, usize)>,
}

impl Tally {
    fn add(&mut self, rule: &Rule, trace: &Trace, verdict: Option<usize>, event: usize) {
        let Some(conditions) = (rule.conditions)(trace, event) else { return };
        let is_changed = || (rule.rewrite)(trace, event).verdict() != verdict;
        let mut failed = conditions.iter().filter(|(_, holds)| !holds);
        match (failed.next(), failed.next()) {
            (None, _) => {
                self.applications += 1;
                conditions.iter().for_each(|(name, _)| _ = self.witnesses.entry(name).or_default());
                let is_shortest = self
                    .counterexample
                    .as_ref()
                    .is_none_or(|(known, _)| trace.0.len() < known.0.len());
                if is_shortest && is_changed() {
                    self.counterexample = Some((trace.clone(), event));
                }
            }
            (Some((name, _)), None) => {
                *self.witnesses.entry(name).or_default() += usize::from(is_changed())
            }
            _ => {}
        }
    }
}

#[test]
fn rules_keep_verdicts_and_need_their_conditions() {
    let traces = std::env::var("RULE_TRACES")
        .map_or(40_000, |count| count.parse().expect("RULE_TRACES is a number"));
    let rules = retags::RULES.into_iter().chain(checks::RULES).chain([defer::RULE]);
    let mut tallies: Vec<_> = rules.map(|rule| (rule, Tally::default())).collect();
    let mut rng = Rng::with_seed(0);
    for _ in 0..traces {
        for trace in Trace::random(&mut rng).continuations() {
            let verdict = trace.verdict();
            // Most continuations are correct, and few of those tell anything.
            if verdict.is_some() || rng.u32(..8) == 0 {
                for (rule, tally) in &mut tallies {
                    (1..trace.0.len()).for_each(|event| tally.add(rule, &trace, verdict, event));
                }
            }
        }
    }

    let mut complaints = String::new();
    for (Rule { name, .. }, tally) in tallies {
        println!("{name}: applied {} times", tally.applications);
        assert!(tally.applications > 0, "{name}: never applied");
        for (condition, count) in tally.witnesses {
            println!("{count:>10} verdicts change without: {condition}");
            if count == 0 && !CAUTIOUS.contains(&condition) {
                complaints += &format!("{name}: nothing shows the need for \"{condition}\"\n");
            }
        }
        if let Some((trace, event)) = tally.counterexample {
            complaints += &format!("{name}: wrong for event {event} of\n");
            trace
                .0
                .iter()
                .enumerate()
                .for_each(|(at, event)| complaints += &format!("{at:>4} {event:?}\n"));
        }
    }
    assert!(complaints.is_empty(), "{complaints}");
}
