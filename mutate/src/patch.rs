//! Puts each break into the text of its file, behind a switch.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::ops::Range;

use anyhow::{Context, Result, anyhow, bail, ensure};
use bsan_tests::repository;
use walkdir::WalkDir;

use crate::list::{Break, Part};

/// New contents, by path from the root of the repository.
pub type Patched = BTreeMap<String, String>;

/// Fails with every break that no longer fits.
pub fn part(part: Part, all: &[Break]) -> Result<Patched> {
    let breaks: Vec<_> = all.iter().filter(|one| one.part == part).collect();
    let read = |file: &str| fs::read_to_string(repository().join(file));
    let (mut places, mut stale) = (BTreeMap::<_, Vec<_>>::new(), String::new());
    let mut sources = BTreeMap::new();
    for (index, one) in breaks.iter().enumerate() {
        let found = match sources.entry(&one.within).or_insert_with(|| read_sources(&one.within)) {
            Ok(sources) => locate(sources, &one.anchor),
            Err(error) => Err(anyhow!("{error}")),
        };
        match found {
            Ok((file, span)) => {
                places.entry(file).or_default().push((span, index, &*one.replacement))
            }
            Err(error) => stale += &format!("\n  {}, in {}: {error}", one.name, one.within),
        }
    }
    ensure!(stale.is_empty(), "mutate/breaks/{}.txt does not fit the source:{stale}", part.name());

    let (mut patched, mut libraries) = (Patched::new(), BTreeSet::new());
    for (file, places) in places {
        let (folder, _) =
            file.split_once("/src/").with_context(|| format!("{file} is in no crate's src"))?;
        libraries.insert(format!("{folder}/src/lib.rs"));
        let text = insert_switches(&read(&file)?, places);
        patched.insert(file, text);
    }
    let names: Vec<_> = breaks.iter().map(|one| &one.name).collect();
    let switch = include_str!("switch.rs");
    for library in libraries {
        let text = patched.remove(&library).map_or_else(|| read(&library), Ok)?;
        patched.insert(
            library,
            format!("{text}\nmod switch {{\n{switch}\nconst NAMES: &[&str] = &{names:?};\n}}\n"),
        );
    }
    Ok(patched)
}

/// A file's text without its white space, so that reformatting spoils few anchors.
struct Source {
    file: String,
    squeezed: String,
    /// Where each byte of that lies in the file.
    offsets: Vec<usize>,
}

impl Source {
    fn new(file: &str, text: &str) -> Self {
        let offsets = (0..text.len()).filter(|&at| !text.as_bytes()[at].is_ascii_whitespace());
        Self { file: file.to_owned(), squeezed: squeeze(text), offsets: offsets.collect() }
    }
}

fn squeeze(text: &str) -> String {
    text.replace(|c: char| c.is_ascii_whitespace(), "")
}

/// One Rust file, or all those under a folder.
fn read_sources(within: &str) -> Result<Vec<Source>> {
    let mut sources = Vec::new();
    for entry in WalkDir::new(repository().join(within)).sort_by_file_name() {
        let path = entry?.into_path();
        if path.extension().is_some_and(|extension| extension == "rs") {
            let file = path.strip_prefix(repository())?.to_string_lossy();
            sources.push(Source::new(&file, &fs::read_to_string(&path)?));
        }
    }
    Ok(sources)
}

/// Finds the expression, and its file.
fn locate(sources: &[Source], anchor: &[String; 3]) -> Result<(String, Range<usize>)> {
    let parts = anchor.each_ref().map(|text| squeeze(text));
    let (whole, mut matches) = (parts.concat(), Vec::new());
    for source in sources {
        matches.extend(source.squeezed.match_indices(&whole).map(|(at, _)| (source, at)));
    }
    let [(Source { file, offsets, .. }, at)] = matches[..] else {
        let files: String = matches.iter().map(|(it, _)| format!("\n    {}", it.file)).collect();
        bail!("its `-` line is found {} times{files}", matches.len())
    };
    let start = at + parts[0].len();
    Ok((file.clone(), offsets[start]..offsets[start + parts[1].len() - 1] + 1))
}

/// Expressions may be the same, or lie one inside another. No line moves.
fn insert_switches(source: &str, mut places: Vec<(Range<usize>, usize, &str)>) -> String {
    places.sort_by_key(|(span, ..)| (span.start, Reverse(span.end)));
    let mut insertions: Vec<_> =
        places.iter().map(|(span, ..)| (span.end, " })".to_owned())).collect();
    for (span, index, replacement) in places {
        insertions.push((
            span.start,
            format!("(if crate::switch::is_on({index}) {{ {replacement} }} else {{ "),
        ));
    }
    insertions.sort_by_key(|(at, _)| *at);
    let mut text = source.to_owned();
    insertions.iter().rev().for_each(|(at, inserted)| text.insert_str(*at, inserted));
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    const SOURCE: &str = "// é\nlet ok = a < b\n    && a < c;";

    fn find(anchor: [&str; 3]) -> Result<Range<usize>> {
        Ok(locate(&[Source::new("f", SOURCE)], &anchor.map(str::to_owned))?.1)
    }

    #[test]
    fn an_anchor_is_found_in_any_one_file_of_a_folder() {
        let sources = [Source::new("f", "a + b"), Source::new("g", "a + c")];
        let find = |text| locate(&sources, &["", text, ""].map(str::to_owned));
        assert_eq!(find("c").unwrap(), ("g".to_owned(), 4..5));
        assert!(find("a").unwrap_err().to_string().ends_with("2 times\n    f\n    g"));

        let has_this_file = |within| {
            read_sources(within).unwrap().iter().any(|it| it.file == "mutate/src/patch.rs")
        };
        assert!(
            ["mutate/src", "mutate/src/", "mutate/src/patch.rs"].into_iter().all(has_this_file)
        );
        assert!(read_sources("mutate/src/gone").is_err());
    }

    #[test]
    fn an_anchor_must_fit_exactly_once() {
        assert_eq!(&SOURCE[find(["b && ", "a", "<c"]).unwrap()], "a");
        assert!(find(["", "a <", ""]).unwrap_err().to_string().contains("2 times"));
        assert!(find(["", "a <= b", ""]).unwrap_err().to_string().contains("0 times"));
    }

    #[test]
    fn switches_nest() {
        let (inner, outer) = (find(["", "a < b", ""]), find(["", "a < b && a < c", ""]));
        let text =
            insert_switches(SOURCE, vec![(inner.unwrap(), 0, "x"), (outer.unwrap(), 1, "y")]);
        assert_eq!(
            text.replace("crate::switch::is_", ""),
            "// é\nlet ok = (if on(1) { y } else { (if on(0) { x } else { a < b })\n    && a < c });"
        );
    }
}
