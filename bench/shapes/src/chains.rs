//! References derived from one another, so that the borrow tree is as deep as the run is long.

use std::hint::black_box;
use std::thread;

/// A slice that is replaced by its own tail.
pub fn cursor(n: usize) -> u64 {
    let mut values = vec![0u64; n];
    let mut rest = &mut values[..];
    while let Some((head, tail)) = rest.split_first_mut() {
        *head = tail.len() as u64;
        rest = black_box(tail);
    }
    values.iter().sum()
}

/// The same with shared references, as in a parser.
pub fn cursor_shared(n: usize) -> u64 {
    let bytes = vec![3u8; n];
    let (mut rest, mut sum) = (&bytes[..], 0);
    while let Some((head, tail)) = rest.split_first() {
        sum += u64::from(*head);
        rest = black_box(tail);
    }
    sum
}

/// A reference that is replaced by its own reborrow.
pub fn cursor_in_place(n: usize) -> u64 {
    let mut count = 0;
    let mut cursor = &mut count;
    for _ in 0..n {
        cursor = black_box(&mut *cursor);
        *cursor += 1;
    }
    count
}

/// Each frame protects the same bytes, and writes them on the way down and on the way up.
pub fn recursion(n: usize) -> u64 {
    fn descend(count: &mut u64, depth: usize) {
        *count += 1;
        if depth > 0 {
            descend(black_box(&mut *count), depth - 1);
        }
        *count += 1;
    }
    with_deep_stack(n, || {
        let mut count = 0;
        descend(&mut count, n);
        count
    })
}

/// Each frame protects the tail of its caller's slice.
pub fn recursion_slice(n: usize) -> u64 {
    fn suffix_sums(values: &mut [u64]) -> u64 {
        let Some((head, tail)) = values.split_first_mut() else { return 0 };
        *head += suffix_sums(black_box(tail));
        *head
    }
    with_deep_stack(n, || suffix_sums(&mut vec![1; n]))
}

/// Each frame lends a local of its own, so a deep stack is full of live references.
pub fn recursion_locals(n: usize) -> u64 {
    fn descend(outer: &mut u64, depth: usize) {
        let mut inner = *outer + 1;
        if depth > 0 {
            descend(black_box(&mut inner), depth - 1);
        }
        *outer = inner;
    }
    with_deep_stack(n, || {
        let mut count = 0;
        descend(&mut count, n);
        count
    })
}

/// A depth-first search through `&mut self`, along one long path.
pub fn deep_search(n: usize) -> u64 {
    struct Graph {
        edges: Vec<Vec<usize>>,
        seen: Vec<bool>,
        clock: usize,
        order: Vec<usize>,
    }
    impl Graph {
        fn visit(&mut self, at: usize) {
            self.seen[at] = true;
            self.clock += 1;
            for index in 0..self.edges[at].len() {
                let next = self.edges[at][index];
                if !self.seen[next] {
                    self.visit(next);
                }
            }
            self.order.push(at);
        }
    }
    with_deep_stack(n, || {
        let edges = (0..n).map(|at| vec![(at + 1) % n]).collect();
        let mut graph = Graph { edges, seen: vec![false; n], clock: 0, order: Vec::new() };
        graph.visit(0);
        (graph.clock + graph.order[0]) as u64
    })
}

/// A parser whose frames all see a field that was written above them.
pub fn recursion_fields(n: usize) -> u64 {
    #[derive(Default)]
    struct Parser {
        mode: u64,
        position: u64,
    }
    impl Parser {
        #[inline(never)]
        fn advance(&mut self) {
            black_box(self).position += 1;
        }
        fn nested(&mut self, depth: usize) {
            if depth > 0 {
                self.advance();
                self.nested(depth - 1);
                self.advance();
            }
        }
    }
    with_deep_stack(n, || {
        let mut parser = Parser::default();
        let parser = black_box(&mut parser);
        parser.mode = 1;
        parser.nested(n);
        parser.mode + parser.position
    })
}

/// Each frame protects two fields of one struct, so each is foreign to half of the protectors.
pub fn recursion_two_fields(n: usize) -> u64 {
    fn descend(down: &mut u64, up: &mut u64, depth: usize) {
        *down += 1;
        if depth > 0 {
            descend(black_box(down), black_box(up), depth - 1);
        }
        *up += 1;
    }
    with_deep_stack(n, || {
        let mut counts = (0, 0);
        descend(&mut counts.0, &mut counts.1, n);
        counts.0 + counts.1
    })
}

fn with_deep_stack(frames: usize, work: impl FnOnce() -> u64 + Send) -> u64 {
    let builder = thread::Builder::new().stack_size((1 << 20) + frames * 2048);
    thread::scope(|scope| builder.spawn_scoped(scope, work).unwrap().join().unwrap())
}
