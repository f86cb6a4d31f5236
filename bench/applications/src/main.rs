//! Programs shaped like applications, not like kernels: `applications NAME [PERCENT]` prints a checksum.

mod interpreter;

use std::collections::HashMap;
use std::fmt::Write;
use std::sync::{Arc, Mutex};

use quote::ToTokens;

fn numbers() -> impl Iterator<Item = u64> {
    std::iter::successors(Some(11_u64), |&x| {
        Some(x.wrapping_mul(6364136223846793005).wrapping_add(1))
    })
    .map(|x| x >> 33)
}

/// Recursive descent, with many small boxes and vectors.
fn parse_rust(functions: usize) -> usize {
    let mut source = String::new();
    for (i, x) in numbers().take(functions).enumerate() {
        let body = format!(
            "match a.get({x}) {{ Some(v) if *v > {} => b.push(v + 1), _ => return None }}",
            x % 9
        );
        writeln!(
            source,
            "pub fn f{i}<T: Copy>(a: &[u64], b: &mut Vec<T>) -> Option<u8> {{ {body}; Some(1) }}"
        )
        .unwrap();
    }
    syn::parse_file(&source).unwrap().to_token_stream().to_string().len()
}

/// A binary heap and a hash map over an adjacency list.
fn shortest_paths(nodes: usize) -> usize {
    let mut random = numbers().map(|x| x as usize);
    let edges = (0..nodes * 5)
        .map(|i| ((i % nodes) as u32, (random.next().unwrap() % nodes) as u32, i % 17 + 1));
    let graph = petgraph::Graph::<(), usize>::from_edges(edges);
    petgraph::algo::dijkstra(&graph, 0.into(), None, |edge| *edge.weight()).values().sum()
}

/// Tasks on two threads that talk through channels.
fn tasks(count: usize) -> usize {
    use tokio::sync::{mpsc, oneshot};
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).build().unwrap();
    runtime.block_on(async {
        let (requests, mut inbox) = mpsc::channel::<(usize, oneshot::Sender<usize>)>(64);
        tokio::spawn(async move {
            while let Some((question, answer)) = inbox.recv().await {
                answer.send(question % 7).unwrap();
            }
        });
        let ask = |question| {
            let requests = requests.clone();
            tokio::spawn(async move {
                let (answer, answered) = oneshot::channel();
                requests.send((question, answer)).await.unwrap();
                answered.await.unwrap()
            })
        };
        let mut sum = 0;
        for batch in 0..count / 100 {
            for task in (0..100).map(|i| ask(batch + i)).collect::<Vec<_>>() {
                sum += task.await.unwrap();
            }
        }
        sum
    })
}

/// Two threads that update one table under a mutex.
fn shared_table(updates: usize) -> usize {
    let table = Arc::new(Mutex::new(vec![0_usize; 100_000]));
    std::thread::scope(|scope| {
        for _ in 0..2 {
            scope.spawn(|| {
                numbers()
                    .take(updates)
                    .for_each(|x| table.lock().unwrap()[x as usize % 100_000] += 1)
            });
        }
    });
    let table = table.lock().unwrap();
    table.iter().map(|count| count * count).sum()
}

/// Formatting, splitting and counting strings.
fn words(lines: usize) -> usize {
    let text: String = numbers()
        .take(lines)
        .map(|x| format!("Word{} {:>6.2} {:?}\n", x % 5000, (x % 999) as f64 / 7.0, x % 3 == 0))
        .collect();
    let mut counts = HashMap::<String, usize>::new();
    for word in text.split_whitespace() {
        *counts.entry(word.to_lowercase()).or_default() += 1;
    }
    counts.iter().map(|(word, count)| word.len() * count).sum()
}

/// A C interpreter that calls back into Rust.
fn lua(turns: usize) -> usize {
    let lua = mlua::Lua::new();
    lua.globals()
        .set("weigh", lua.create_function(|_, text: String| Ok(text.len())).unwrap())
        .unwrap();
    let script = "local t, n = {}, 0
        for i = 1, ... do
          t[i % 1000 + 1] = { id = i, name = 'n' .. i % 313 }
          for k = 1, 20 do n = (n + k * i) % 1000003 end
          if i % 10 == 0 then n = n + weigh(t[i % 1000 + 1].name) end
        end
        return n";
    lua.load(script).call(turns).unwrap()
}

fn main() {
    let mut args = std::env::args().skip(1);
    let name = args.next().unwrap_or_default();
    let percent: usize =
        args.next().map_or(100, |percent| percent.parse().expect("PERCENT is a number"));
    let size = |full: usize| full * percent / 100;
    let checksum = match name.as_str() {
        "syn" => parse_rust(size(1_000)),
        "interpreter" => interpreter::run(size(150_000)),
        "dijkstra" => shortest_paths(size(40_000)),
        "tokio" => tasks(size(25_000)),
        "mutex" => shared_table(size(700_000)),
        "words" => words(size(70_000)),
        "lua" => lua(size(150_000)),
        other => panic!("no application `{other}`"),
    };
    println!("{checksum}");
}
