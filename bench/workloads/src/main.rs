//! `workloads NAME [PERCENT]`: runs one workload at PERCENT of its usual size and prints a checksum.

use std::io::{Read, Write};

fn numbers() -> impl Iterator<Item = u64> {
    std::iter::successors(Some(1_u64), |&x| {
        let x = x ^ (x << 13);
        let x = x ^ (x >> 7);
        Some(x ^ (x << 17))
    })
}

fn hashbrown(n: usize) -> u64 {
    let mut totals = hashbrown::HashMap::new();
    for (i, key) in numbers().take(n).enumerate() {
        *totals.entry(key % (n as u64 / 4)).or_insert(0) += i as u64;
    }
    totals.values().sum()
}

fn indexmap(n: usize) -> u64 {
    let mut latest = indexmap::IndexMap::new();
    for (i, key) in numbers().take(n).enumerate() {
        latest.insert(format!("k{}", key % (n as u64 / 5)), i);
    }
    latest.sort_keys();
    latest.len() as u64
}

fn aho_corasick(n: usize) -> u64 {
    let needles: Vec<_> = numbers().take(300).map(|x| format!("{:x}", x % 100_000)).collect();
    let text: String = numbers().take(n).map(|x| format!("{x:x}")).collect();
    aho_corasick::AhoCorasick::new(needles).unwrap().find_iter(&text).count() as u64
}

fn json(n: usize) -> u64 {
    let rows: Vec<_> =
        (0..n).map(|i| serde_json::json!({"a": i, "b": [1.5, "x"], "c": {"d": null}})).collect();
    let parsed: serde_json::Value =
        serde_json::from_str(&serde_json::to_string(&rows).unwrap()).unwrap();
    parsed.as_array().unwrap().len() as u64
}

fn sort(n: usize) -> u64 {
    let mut values: Vec<_> = numbers().take(n).collect();
    values.sort();
    for value in &mut values {
        *value >>= 8;
    }
    values.iter().fold(0, |all, value| all ^ value)
}

/// Nearly all of this one runs in zlib's C code.
fn zlib(n: usize) -> u64 {
    let text: String =
        numbers().take(n).map(|x| format!("row {} of the table\n", x % 5000)).collect();
    let mut packer = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::new(6));
    packer.write_all(text.as_bytes()).unwrap();
    let packed = packer.finish().unwrap();
    let mut unpacked = String::new();
    flate2::read::ZlibDecoder::new(&packed[..]).read_to_string(&mut unpacked).unwrap();
    assert_eq!(unpacked, text);
    packed.len() as u64
}

fn main() {
    let mut args = std::env::args().skip(1);
    let (workload, size): (fn(usize) -> u64, f64) = match args.next().as_deref() {
        Some("hashbrown") => (hashbrown, 400_000.0),
        Some("indexmap") => (indexmap, 150_000.0),
        Some("aho-corasick") => (aho_corasick, 100_000.0),
        Some("json") => (json, 12_000.0),
        Some("sort") => (sort, 200_000.0),
        Some("zlib") => (zlib, 100_000.0),
        _ => panic!("usage: workloads hashbrown|indexmap|aho-corasick|json|sort|zlib [PERCENT]"),
    };
    let percent: f64 = args.next().map_or(100.0, |text| text.parse().expect("PERCENT is a number"));
    println!("{}", workload((size * percent / 100.0) as usize));
}
