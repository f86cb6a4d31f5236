//! Generated libraries with one long function, whose build time should follow its length.

use std::fs;
use std::path::Path;

use anyhow::Result;

/// The number of statements at the whole size.
const COUNT: u32 = 1000;

/// A kind of statement, and the library that has a given number of them.
type Kind = (&'static str, fn(u32) -> String);

pub const KINDS: [Kind; 4] =
    [("assertions", assertions), ("pushes", pushes), ("match-arms", arms), ("derives", derives)];

/// Writes a package with a share of the whole number of statements.
pub(crate) fn write_package(source: fn(u32) -> String, percent: u32, folder: &Path) -> Result<()> {
    let manifest = "package = { name = 'statements', edition = '2024' }\n\
                    lib.path = 'lib.rs'\n[workspace]\n";
    fs::create_dir_all(folder)?;
    fs::write(folder.join("Cargo.toml"), manifest)?;
    Ok(fs::write(folder.join("lib.rs"), source(COUNT * percent / 100))?)
}

fn lines(count: u32, line: impl Fn(u32) -> String) -> String {
    (0..count).map(|index| line(index) + "\n").collect()
}

fn assertions(count: u32) -> String {
    let body = lines(count, |n| format!("assert_eq!(name({n}), \"{n}\");"));
    format!("pub fn check(name: fn(u32) -> String) {{\n{body}}}\n")
}

fn pushes(count: u32) -> String {
    let body = lines(count, |n| format!("list.push((String::from(\"{n}\"), {n}));"));
    format!("pub fn fill() -> Vec<(String, u32)> {{\nlet mut list = Vec::new();\n{body}list\n}}\n")
}

fn arms(count: u32) -> String {
    let body =
        lines(count, |n| format!("{n} => out.push_str(&format!(\"{n}: {{}}\", items[{n}])),"));
    let signature = "pub fn show(key: u32, items: &[u64], out: &mut String)";
    format!("{signature} {{\nmatch key {{\n{body}_ => {{}}\n}}\n}}\n")
}

/// Derived methods are compiled only where they are used.
fn derives(count: u32) -> String {
    let fields = lines(count, |n| format!("pub field{n}: {},", ["u64", "String"][n as usize % 2]));
    format!(
        "#[derive(Clone, Debug, Default, Hash, PartialEq)]\npub struct Record {{\n{fields}}}\n\
         pub fn describe(record: &Record, hasher: &mut std::hash::DefaultHasher) -> String {{\n\
         std::hash::Hash::hash(record, hasher);\n\
         format!(\"{{record:?}} {{}}\", record.clone() == Record::default())\n}}\n"
    )
}
