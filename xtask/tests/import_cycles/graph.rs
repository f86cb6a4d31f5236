//! Which modules depend on which of their siblings, and the cycles in that.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use crate::modules::{Modules, Segments};

/// For each module, the siblings that it or a descendant names, each with one place that does.
type Graph = BTreeMap<Segments, BTreeMap<Segments, String>>;

/// More than any real chain of re-exports. `use name::name` would otherwise be followed for ever.
const MOST_IMPORTS_FOLLOWED: usize = 8;

/// Every module that is on a cycle is on one of these.
pub fn cycles(modules: &Modules) -> Vec<String> {
    let graph = sibling_graph(modules);
    let (mut described, mut covered) = (Vec::new(), BTreeSet::new());
    for start in graph.keys() {
        if !covered.contains(start)
            && let Some(cycle) = shortest_cycle(&graph, start)
        {
            let names: Vec<_> = cycle.iter().map(|module| module.join("::")).collect();
            let reasons = cycle.windows(2).map(|pair| format!("\n    {}", graph[pair[0]][pair[1]]));
            described.push(names.join(" -> ") + &reasons.collect::<String>());
            covered.extend(cycle);
        }
    }
    described
}

fn sibling_graph(modules: &Modules) -> Graph {
    let mut graph = Graph::new();
    for (user, module) in modules {
        for path in &module.paths {
            for used in reached_by(modules, user, path) {
                // There is no such place if one is an ancestor of the other.
                if let Some(fork) = user.iter().zip(&used).position(|(a, b)| a != b) {
                    let edges = graph.entry(user[..=fork].to_vec()).or_default();
                    let reason = || format!("{} names {}", user.join("::"), path.join("::"));
                    edges.entry(used[..=fork].to_vec()).or_insert_with(reason);
                }
            }
        }
    }
    graph
}

/// The module that a path leads to, and then those from which the item there was imported.
fn reached_by(modules: &Modules, user: &Segments, path: &Segments) -> Vec<Segments> {
    let (mut at, mut rest) = (user.clone(), VecDeque::from(path.clone()));
    let mut reached = Vec::new();
    while let Some(segment) = rest.pop_front() {
        let child = [&at[..], std::slice::from_ref(&segment)].concat();
        match &*segment {
            "crate" => at.clear(),
            "super" => _ = at.pop(),
            "self" => {}
            _ if modules.contains_key(&child) => at = child,
            _ => match modules[&at].imports.get(&segment) {
                Some(source) if reached.len() < MOST_IMPORTS_FOLLOWED => {
                    reached.push(at.clone());
                    rest = source.iter().cloned().chain(rest).collect();
                }
                _ => break,
            },
        }
    }
    reached.push(at);
    reached
}

/// It begins and ends with `start`.
fn shortest_cycle<'a>(graph: &'a Graph, start: &'a Segments) -> Option<Vec<&'a Segments>> {
    let (mut routes, mut seen) = (VecDeque::from([vec![start]]), BTreeSet::new());
    while let Some(route) = routes.pop_front() {
        for next in graph.get(*route.last()?).into_iter().flat_map(BTreeMap::keys) {
            let longer = [&route[..], &[next]].concat();
            if next == start {
                return Some(longer);
            }
            routes.extend(seen.insert(next).then_some(longer));
        }
    }
    None
}
