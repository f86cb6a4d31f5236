//! A tree-walking interpreter: recursion and trait objects, with `&self` and `&mut` in every call.

use std::cell::RefCell;
use std::rc::Rc;

struct Machine {
    variables: Vec<u64>,
    log: Rc<RefCell<Vec<u64>>>,
    steps: u64,
}

trait Expression {
    fn evaluate(&self, machine: &mut Machine) -> u64;
}

type Boxed = Box<dyn Expression>;

struct Constant(u64);
struct Load(usize);
struct Store(usize, Boxed);
struct Binary(fn(u64, u64) -> u64, Boxed, Boxed);
struct Branch(Boxed, Boxed, Boxed);
struct Log(Boxed);

impl Expression for Constant {
    fn evaluate(&self, _: &mut Machine) -> u64 {
        self.0
    }
}

impl Expression for Load {
    fn evaluate(&self, machine: &mut Machine) -> u64 {
        machine.variables[self.0]
    }
}

impl Expression for Store {
    fn evaluate(&self, machine: &mut Machine) -> u64 {
        let value = self.1.evaluate(machine);
        machine.variables[self.0] = value;
        value
    }
}

impl Expression for Binary {
    fn evaluate(&self, machine: &mut Machine) -> u64 {
        machine.steps += 1;
        self.0(self.1.evaluate(machine), self.2.evaluate(machine))
    }
}

impl Expression for Branch {
    fn evaluate(&self, machine: &mut Machine) -> u64 {
        if self.0.evaluate(machine) % 2 == 0 {
            self.1.evaluate(machine)
        } else {
            self.2.evaluate(machine)
        }
    }
}

impl Expression for Log {
    fn evaluate(&self, machine: &mut Machine) -> u64 {
        let value = self.0.evaluate(machine);
        let mut log = machine.log.borrow_mut();
        if log.len() == 100 {
            log.clear();
        }
        log.push(value);
        value
    }
}

fn grow(depth: u32, random: &mut impl Iterator<Item = u64>) -> Boxed {
    let x = random.next().unwrap();
    let mut child = || grow(depth - 1, random);
    match (depth, x % 8) {
        (0, 0..=2) => Box::new(Constant(x)),
        (0, _) => Box::new(Load(x as usize % 16)),
        (_, 0) => Box::new(Store(x as usize / 8 % 16, child())),
        (_, 1) => Box::new(Log(child())),
        (_, 2) => Box::new(Branch(child(), child(), child())),
        (_, 3..=5) => Box::new(Binary(u64::wrapping_add, child(), child())),
        _ => Box::new(Binary(|a, b| a ^ b.rotate_left(5), child(), child())),
    }
}

pub fn run(statements: usize) -> usize {
    let mut random = crate::numbers();
    let program: Vec<_> = (0..50).map(|_| grow(6, &mut random)).collect();
    let mut machine = Machine { variables: (0..16).collect(), log: Rc::default(), steps: 0 };
    let sum = program
        .iter()
        .cycle()
        .take(statements)
        .fold(0, |sum, statement| sum ^ statement.evaluate(&mut machine));
    (sum ^ machine.steps) as usize
}
