//! The simpler programs that a failing one may be replaced by.

use crate::program::{Action, Block, Label, Program, Statement, Type, Variable, walk_blocks};

/// Each has one change, and has lost whatever depended on what went.
pub fn candidates(program: &Program) -> Vec<Program> {
    let mut candidates = Vec::new();
    for statement in program.statements() {
        candidates.push(replaced(program, statement.label, &[]));
        for block in statement.action.blocks().into_iter().filter(|block| !block.is_empty()) {
            candidates.push(replaced(program, statement.label, block));
        }
    }
    for index in program.called().into_iter().skip(1) {
        let function = &program.functions[index];
        for position in 0..function.parameters.len() {
            let mut candidate = program.clone();
            candidate.functions[index].parameters.remove(position);
            edit_calls(&mut candidate, index, |action| {
                if let Action::Call { arguments, .. } = action {
                    arguments.remove(position);
                }
            });
            candidates.push(candidate);
        }
        if function.result.is_some() {
            let mut candidate = program.clone();
            remove_result(&mut candidate, index);
            candidates.push(candidate);
        }
    }
    candidates.iter_mut().for_each(prune);
    candidates
}

/// Every candidate is smaller by this measure.
pub fn size(program: &Program) -> usize {
    let functions = program.called().into_iter().map(|index| &program.functions[index]);
    let signatures = functions.map(|f| f.parameters.len() + usize::from(f.result.is_some()));
    program.statements().len() + signatures.sum::<usize>()
}

fn replaced(program: &Program, label: Label, by: &[Statement]) -> Program {
    let mut program = program.clone();
    for function in &mut program.functions {
        walk_blocks(&mut function.body, &mut |block| {
            if let Some(index) = block.iter().position(|statement| statement.label == label) {
                block.splice(index..=index, by.iter().cloned());
            }
        });
    }
    program
}

fn edit_calls(program: &mut Program, callee: usize, edit: impl Fn(&mut Action)) {
    for function in &mut program.functions {
        walk_blocks(&mut function.body, &mut |block| {
            for Statement { action, .. } in block {
                if matches!(action, Action::Call { function, .. } if *function == callee) {
                    edit(action);
                }
            }
        });
    }
}

fn remove_result(program: &mut Program, index: usize) {
    program.functions[index].result = None;
    edit_calls(program, index, |action| {
        if let Action::Call { result, .. } = action {
            *result = None;
        }
    });
}

/// Removes what uses a variable that has gone. Callees go first, since they may lose their results.
fn prune(program: &mut Program) {
    for index in (0..program.functions.len()).rev() {
        let function = &mut program.functions[index];
        let mut in_scope = function.parameters.clone();
        prune_block(&mut function.body, &mut in_scope, &program.variables);
        let uses = function.result.map_or(vec![], |(_, value)| value.uses());
        if !uses.iter().all(|variable| in_scope.contains(variable)) {
            remove_result(program, index);
        }
    }
}

fn prune_block(block: &mut Block, in_scope: &mut Vec<Variable>, types: &[Type]) {
    block.retain_mut(|Statement { action, .. }| {
        let in_loop = in_scope.iter().any(|&variable| types[variable] == Type::Counter);
        if !action.uses().iter().all(|variable| in_scope.contains(variable))
            || (matches!(action, Action::Break(_)) && !in_loop)
        {
            return false;
        }
        let mut within = in_scope.clone();
        if let Action::Loop { counter, .. } = action {
            within.push(*counter);
        }
        for inner in action.blocks_mut() {
            prune_block(inner, &mut within.clone(), types);
        }
        in_scope.extend(action.defines());
        true
    });
}
