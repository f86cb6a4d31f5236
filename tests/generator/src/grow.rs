//! Grows a program that is correct on every input, one random statement at a time, and then adds
//! statements that make it faulty on some.
//!
//! A statement may land anywhere, so a fault is often an access between the making of a reference
//! and its use. That is the kind which a wrong simplification hides.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use bsan_textbook::Ub;
use fastrand::Rng;

use crate::features::{Features, Theme};
use crate::interpret::{self, Run, Verdict};
use crate::memory::Violation;
use crate::program::{Action, Block, Condition, Form, Function, INPUTS, Label, Program, Type};
use crate::propose::{Place, Proposer};

const MAX_FAULTS: usize = 4;
/// Of the faults that this many random statements cause, one is chosen.
const TRIES_PER_FAULT: usize = 120;
/// These leave a program as it is, mostly when only dull faults were found.
const BLANK_LOTS: usize = 9;

/// A seed gives the same program whether the theme that it draws is named or not.
pub fn program(seed: u64, theme: Option<Theme>) -> Program {
    let mut rng = Rng::with_seed(seed);
    let theme = theme.unwrap_or(Theme::random(&mut rng));
    let features = Features::random(&mut rng, theme);
    let main = Function {
        form: Form::Outlined,
        entry: 0,
        parameters: vec![],
        body: vec![],
        exit: 1,
        drops_boxes: false,
        result: None,
    };
    // A large block of bytes would take the model too long.
    let widths: &[u32] = if features.large { &[32, 64] } else { &[8, 8, 32, 64] };
    let slots = if features.unchecked { rng.usize(..=2) } else { 0 };
    let program = Program {
        word_bits: widths[rng.usize(..widths.len())],
        unwinds_through_c: features.panics && rng.bool(),
        variables: vec![Type::Holder; slots],
        slots: (0..slots).collect(),
        functions: vec![main],
    };
    let mut grower = Grower { rng, features, program, next_label: 1 };
    grower.start();
    grower.grow();
    grower.add_faults();
    grower.program
}

struct Grower {
    rng: Rng,
    features: Features,
    program: Program,
    next_label: Label,
}

impl Grower {
    fn proposer<'a>(&'a mut self, program: &'a mut Program, place: Place) -> Proposer<'a> {
        let (rng, next_label) = (&mut self.rng, &mut self.next_label);
        Proposer { rng, features: self.features, program, next_label, place }
    }

    fn start(&mut self) {
        let mut program = self.program.clone();
        for _ in 0..self.rng.usize(1..=if self.features.few_blocks { 1 } else { 2 }) {
            let place = Place::start_of(&program, 0);
            let mut proposer = self.proposer(&mut program, place);
            let allocation = proposer.allocate().map(|action| proposer.labelled(action));
            program.functions[0].body.extend(allocation);
        }
        self.program = program;
        if self.features.unchecked && self.features.holders {
            self.append(|proposer| proposer.hold());
        }
        if self.features.objects && self.features.handles {
            self.append(|proposer| proposer.recycle());
        } else if self.features.rivals {
            self.append(|proposer| proposer.call_with_rivals());
        } else if self.features.unchecked {
            match self.rng.u32(..100) {
                0..45 => self.append(|proposer| proposer.call_with_request()),
                45..65 => self.append(|proposer| proposer.call_with_factory()),
                _ => {}
            }
            // Most calls lack an argument, or are not to the library.
            for _ in 0..4 {
                if !self.program.calls(Form::Unchecked) {
                    self.append(|proposer| proposer.call());
                }
            }
        }
    }

    /// Adds a statement and its sequels to the end of the entry, if the program stays correct.
    fn append(&mut self, propose: impl Fn(&mut Proposer) -> Option<Action>) {
        let mut program = self.program.clone();
        let Some(end) = places(&program).into_iter().rfind(|place| place.function == 0) else {
            return;
        };
        let mut proposer = self.proposer(&mut program, end);
        let Some(first) = propose(&mut proposer).map(|action| proposer.labelled(action)) else {
            return;
        };
        let statements = proposer.with_sequels(first);
        program.functions[0].body.extend(statements);
        if is_correct(&program) {
            self.program = program;
        }
    }

    fn grow(&mut self) {
        let size = self.rng.usize(if self.features.unchecked { 16 } else { 8 }..=26);
        for _ in 0..size * 20 {
            let Some(grown) = self.changed(None, false) else { continue };
            if is_correct(&grown) {
                self.program = grown;
                if self.program.statements().len() >= size {
                    break;
                }
            }
        }
    }

    fn add_faults(&mut self) {
        let mut inputs: Vec<_> = (0..INPUTS).collect();
        self.rng.shuffle(&mut inputs);
        let count = if self.features.probes { INPUTS - 1 } else { MAX_FAULTS };
        for &input in &inputs[..count] {
            if let Verdict::Correct(_) = verdict(&self.program, input) {
                self.add_fault(input);
            }
        }
    }

    /// Half of the faults lie behind a test of the input. The others must depend on it by
    /// themselves, unless the program is one of the few that are faulty on every input.
    fn add_fault(&mut self, input: usize) {
        let guard = self.rng.bool().then_some(input);
        let is_unconditional = self.rng.u32(..100) < 12;
        let is_probe = self.features.probes && self.rng.u32(..100) < 70;
        let mut found = BTreeMap::new();
        for _ in 0..TRIES_PER_FAULT {
            let newest_label = self.next_label;
            let Some(faulty) = self.changed(guard, is_probe) else { continue };
            let Run { verdict: outcome, is_lost_permission, .. } = interpret::run(&faulty, input);
            let Verdict::Faulty(violation, label) = outcome else { continue };
            let kind = Fault { violation, is_in_older: label <= newest_label, is_lost_permission };
            let Entry::Vacant(entry) = found.entry(kind) else {
                continue;
            };
            let verdicts: Vec<_> = (0..INPUTS).map(|input| verdict(&faulty, input)).collect();
            let has_correct = verdicts.iter().any(|verdict| matches!(verdict, Verdict::Correct(_)));
            if (has_correct || is_unconditional) && !verdicts.contains(&Verdict::Unspecified) {
                entry.insert(faulty);
            }
        }
        let lots = |&kind: &Fault| vec![kind; kind.weight()];
        let urn: Vec<_> = found.keys().flat_map(lots).collect();
        let drawn = urn.get(self.rng.usize(..urn.len() + if is_probe { 1 } else { BLANK_LOTS }));
        if let Some(faulty) = drawn.and_then(|key| found.remove(key)) {
            self.program = faulty;
        }
    }

    /// The program with one more statement and its sequels, which runs only on the input `guard` if that is given,
    /// or with another value returned. A probe is an access like an earlier one.
    fn changed(&mut self, guard: Option<usize>, is_probe: bool) -> Option<Program> {
        let mut program = self.program.clone();
        let mut places = places(&program);
        if self.features.rivals && program.functions.len() > 1 && self.rng.u32(..100) < 85 {
            places.retain(|place| place.function != 0);
        } else if self.features.objects && self.features.handles && self.rng.u32(..100) < 60 {
            let is_handle = |&variable: &usize| program.variables[variable] == Type::Handle;
            places.retain(|place| place.variables.iter().any(is_handle));
        } else if self.features.many_calls {
            // Otherwise the longest function would get most of the statements.
            let function = self.rng.usize(..program.functions.len());
            places.retain(|place| place.function == function);
        }
        let place = self.rng.choice(places)?;
        let function = &program.functions[place.function];
        let result = function.result.filter(|_| place.path.is_empty() && guard.is_none());
        let new_result = result.filter(|_| self.rng.u32(..100) < 15);
        let mut proposer = self.proposer(&mut program, place.clone());
        if let Some((ty, _)) = new_result {
            program.functions[place.function].result = Some(proposer.result(ty)?);
            return Some(program);
        }
        let mut statements = match is_probe {
            true => proposer.access_again().map(|action| vec![proposer.labelled(action)])?,
            false => proposer.statement().map(|first| proposer.with_sequels(first))?,
        };
        if let Some(input) = guard {
            let guarded = Action::If(Condition::InputIs(input), statements, vec![]);
            statements = vec![proposer.labelled(guarded)];
        }
        let mut block = &mut program.functions[place.function].body;
        for (statement, inner) in place.path {
            block = block[statement].action.blocks_mut().swap_remove(inner);
        }
        block.splice(place.index..place.index, statements);
        Some(program)
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Fault {
    violation: Violation,
    /// Whether the new statement only causes it.
    is_in_older: bool,
    is_lost_permission: bool,
}

impl Fault {
    /// Those that are seldom within reach are taken when they are.
    fn weight(self) -> usize {
        let rarity = match self.violation {
            Violation::WrongFree | Violation::Model(Ub::OutOfBounds | Ub::WriteThroughShared) => 1,
            Violation::Model(Ub::Invalidated | Ub::WriteToProtected) => 3,
            Violation::UseAfterFree | Violation::UseAfterScope => 4,
            _ => 25,
        };
        rarity * (1 + usize::from(self.is_in_older)) + if self.is_lost_permission { 15 } else { 0 }
    }
}

fn is_correct(program: &Program) -> bool {
    (0..INPUTS).all(|input| matches!(verdict(program, input), Verdict::Correct(_)))
}

fn verdict(program: &Program, input: usize) -> Verdict {
    interpret::run(program, input).verdict
}

fn places(program: &Program) -> Vec<Place> {
    fn add(places: &mut Vec<Place>, block: &Block, mut place: Place) {
        for statement in block {
            places.push(place.clone());
            if let Action::Panic { condition: None, .. } = statement.action {
                // Nothing after it would run.
                return places.push(place);
            }
            for (index, inner) in statement.action.blocks().into_iter().enumerate() {
                let mut within = Place { index: 0, ..place.clone() };
                within.path.push((place.index, index));
                if let Action::Loop { counter, .. } = statement.action {
                    within.variables.push(counter);
                }
                add(places, inner, within);
            }
            place.variables.extend(statement.action.defines());
            place.index += 1;
        }
        // The end of a block sees the most variables.
        places.extend([place.clone(), place]);
    }
    let mut places = Vec::new();
    for (function, Function { body, .. }) in program.functions.iter().enumerate() {
        add(&mut places, body, Place::start_of(program, function));
    }
    let is_pointer = |&variable: &usize| program.variables[variable] != Type::Counter;
    places.retain(|place| place.variables.iter().any(is_pointer));
    places
}
