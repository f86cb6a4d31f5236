//! The simpler programs that a failing one may be replaced by.

use crate::program::{Action, Block, Label, Program, Statement, Type, Variable, walk_blocks};

#[derive(Clone, Copy)]
pub enum Cut {
    Statement(Label),
    /// Leaves only one of the statement's blocks in its place.
    AroundBlock(Label, usize),
    Parameter {
        function: usize,
        parameter: Variable,
    },
    Result {
        function: usize,
    },
}

pub fn cuts(program: &Program) -> Vec<Cut> {
    let mut cuts = Vec::new();
    for &Statement { label, ref action } in program.statements() {
        cuts.push(Cut::Statement(label));
        let blocks = action.blocks().into_iter().enumerate().filter(|(_, block)| !block.is_empty());
        cuts.extend(blocks.map(|(index, _)| Cut::AroundBlock(label, index)));
    }
    for function in program.called().into_iter().skip(1) {
        let parameters = program.functions[function].parameters.iter();
        cuts.extend(parameters.map(|&parameter| Cut::Parameter { function, parameter }));
        cuts.extend(program.functions[function].result.map(|_| Cut::Result { function }));
    }
    cuts
}

/// The program also loses whatever depended on what goes. A part that has gone already is no error.
pub fn apply(program: &Program, cut: Cut) -> Program {
    let mut program = program.clone();
    match cut {
        Cut::Statement(label) => replace(&mut program, label, |_| vec![]),
        Cut::AroundBlock(label, index) => {
            replace(&mut program, label, |action| action.blocks()[index].clone());
        }
        Cut::Parameter { function, parameter } => {
            let parameters = &mut program.functions[function].parameters;
            if let Some(position) = parameters.iter().position(|&other| other == parameter) {
                parameters.remove(position);
                edit_calls(&mut program, function, |action| {
                    if let Action::Call { arguments, .. } = action {
                        arguments.remove(position);
                    }
                });
            }
        }
        Cut::Result { function } => remove_result(&mut program, function),
    }
    prune(&mut program);
    program
}

/// Each cut makes a program smaller by this measure.
pub fn size(program: &Program) -> usize {
    let functions = program.called().into_iter().map(|index| &program.functions[index]);
    let signatures = functions.map(|f| f.parameters.len() + usize::from(f.result.is_some()));
    program.statements().len() + signatures.sum::<usize>()
}

fn replace(program: &mut Program, label: Label, by: impl Fn(&Action) -> Block) {
    for function in &mut program.functions {
        walk_blocks(&mut function.body, &mut |block| {
            if let Some(index) = block.iter().position(|statement| statement.label == label) {
                block.splice(index..=index, by(&block[index].action));
            }
        });
    }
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
        let mut in_scope = program.outermost_scope(index);
        let function = &mut program.functions[index];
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
