//! Makes the function of a shape. It takes the value's address, and then the site, the flags and the
//! frame that its retags share.

use super::{Kind, Operand, Operation, Shape, Shapes, Step};
use crate::ir::{Builder, Module, Opcode, Position, Value};
use crate::mark::cells::Layouts;
use crate::markers::OUTLINED_PREFIX;
use crate::markers::UNCHECKED;

impl Shapes {
    pub(super) fn function(
        &mut self,
        module: Module,
        number: usize,
        layouts: &mut Layouts,
    ) -> Value {
        if let Some(function) = self.all[number].1 {
            return function;
        }
        let (pointer, word) = (module.pointer(), module.int(64));
        let ty = module.void().function(&[pointer, pointer, word, word]);
        let function = module.add_helper(&format!("{OUTLINED_PREFIX}retags"), ty);
        function.add(Position::Function, UNCHECKED);
        self.all[number].1 = Some(function);
        let builder = Builder::at_end(function.add_block());
        match self.all[number].0.clone() {
            Shape::Sequence(steps) => self.finish(&builder, function, &steps, layouts),
            Shape::Choice { tag, operations, arms } => {
                let place = function.parameters().next().expect("it has four");
                let variant = compute(&builder, builder.load(tag, place).aligned(1), &operations);
                let mut block_for = |steps: &[Step]| {
                    let block = function.add_block();
                    self.finish(&Builder::at_end(block), function, steps, layouts);
                    block
                };
                let default = block_for(&[]);
                let cases: Vec<_> =
                    arms.iter().map(|(value, steps)| (*value, block_for(steps))).collect();
                builder.switch(variant, default, &cases);
            }
        }
        function
    }

    fn finish(
        &mut self,
        builder: &Builder,
        function: Value,
        steps: &[Step],
        layouts: &mut Layouts,
    ) {
        let module = builder.module;
        let [place, site, shared_flags, frame] = function.parameters().collect::<Vec<_>>()[..]
        else {
            unreachable!("it has four parameters")
        };
        for step in steps {
            match *step {
                Step::Retag { offset, size, flags, ranges } => {
                    let flags = builder.binary(Opcode::LLVMOr, shared_flags, module.word(flags));
                    let (address, cells) =
                        (builder.offset(place, offset as u64), layouts.of_ranges(ranges, false));
                    let arguments = [address, site, flags, frame, size, cells];
                    builder.call_named(
                        "__bsan_retag_stored",
                        module.void(),
                        &arguments,
                        |function| {
                            function.add(Position::Function, "nounwind");
                            function.add(Position::Function, "nonlazybind");
                        },
                    );
                }
                Step::Nested { offset, shape } => {
                    let inner = self.function(module, shape, layouts);
                    let arguments =
                        [builder.offset(place, offset as u64), site, shared_flags, frame];
                    builder.call_with_type(inner.value_type(), inner, &arguments);
                }
            }
        }
        builder.return_nothing();
    }
}

fn compute(builder: &Builder, tag: Value, operations: &[Operation]) -> Value {
    let mut results = vec![tag];
    for Operation { kind: Kind(opcode, predicate), ty, operands } in operations {
        let value_of = |operand: &Operand| match *operand {
            Operand::Constant(constant) => constant,
            Operand::Result(index) => results[index],
        };
        let result =
            match (operands.iter().map(value_of).collect::<Vec<_>>().as_slice(), *predicate) {
                (&[only], _) => builder.cast(*opcode, only, *ty),
                (&[left, right], Some(predicate)) => builder.compare(predicate, left, right),
                (&[left, right], None) => builder.binary(*opcode, left, right),
                (&[condition, yes, no], _) => builder.select(condition, yes, no),
                _ => unreachable!("only such operations are described"),
            };
        results.push(result);
    }
    results[operations.len()]
}
