//! Has the error codes of `compile_fail` doctests ignored, as stable Rust does.
//!
//! Rustdoc must allow unstable features, and then it also looks for each expected code in what the
//! compiler printed. It tells no tool which those are, so a doctest that does not compile is
//! followed by a note with every code that its documentation might name.

use std::collections::BTreeSet;
use std::path::Path;
use std::{env, fs};

use walkdir::{DirEntry, WalkDir};

/// For a compilation that has failed. Does nothing unless it was a doctest's.
pub fn excuse() {
    let Some(path) = env::var_os("UNSTABLE_RUSTDOC_TEST_PATH") else { return };
    let mut texts = vec![read(path.as_ref())];
    // A macro or another file may have supplied the text.
    if ["doc =", "doc="].iter().any(|attribute| texts[0].contains(attribute)) {
        texts.extend(env::var_os("CARGO_MANIFEST_DIR").iter().flat_map(|it| sources(it.as_ref())));
    }
    let codes: BTreeSet<&str> = texts.iter().flat_map(|text| codes_in(text)).collect();
    if !codes.is_empty() {
        let codes: Vec<_> = codes.iter().map(|code| format!("error[{code}]")).collect();
        eprintln!("note: as on stable Rust, no doctest is held to {}", codes.join(", "));
    }
}

fn read(path: &Path) -> String {
    String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned()
}

fn sources(package: &Path) -> impl Iterator<Item = String> + use<> {
    let is_build_folder = |entry: &DirEntry| entry.path().join("CACHEDIR.TAG").exists();
    let is_source = |path: &Path| path.extension().is_some_and(|it| it == "rs" || it == "md");
    let entries = WalkDir::new(package).into_iter().filter_entry(move |it| !is_build_folder(it));
    entries.flatten().filter(move |it| is_source(it.path())).map(|it| read(it.path()))
}

fn codes_in(text: &str) -> impl Iterator<Item = &str> {
    let is_number = |digits: &str| digits.len() == 4 && digits.parse::<u16>().is_ok();
    let words = text.split(|letter: char| !letter.is_alphanumeric());
    words.filter(move |word| word.strip_prefix('E').is_some_and(is_number))
}
