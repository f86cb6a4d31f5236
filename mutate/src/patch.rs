//! Puts each break into the text of its file, behind a switch.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fs;
use std::ops::Range;

use anyhow::{Result, bail, ensure};
use bsan_tests::repository;

use crate::list::{Break, Part};

/// New contents, by path from the root of the repository.
pub type Patched = BTreeMap<String, String>;

/// Fails with every break that no longer fits.
pub fn part(part: Part, all: &[Break]) -> Result<Patched> {
    let breaks: Vec<_> = all.iter().filter(|one| one.part == part).collect();
    let read = |file: &str| fs::read_to_string(repository().join(file));
    let (mut places, mut stale) = (BTreeMap::<_, Vec<_>>::new(), String::new());
    for (index, one) in breaks.iter().enumerate() {
        match read(&one.file).map_err(Into::into).and_then(|source| locate(&source, &one.anchor)) {
            Ok(span) => places.entry(&one.file).or_default().push((span, index, &*one.replacement)),
            Err(error) => stale += &format!("\n  {}, in {}: {error}", one.name, one.file),
        }
    }
    ensure!(stale.is_empty(), "mutate/breaks/{}.txt does not fit the source:{stale}", part.name());

    let mut patched = Patched::new();
    for (file, places) in places {
        patched.insert(file.clone(), insert_switches(&read(file)?, places));
    }
    let library = format!("{}/src/lib.rs", part.folder());
    let text = patched.remove(&library).map_or_else(|| read(&library), Ok)?;
    let names: Vec<_> = breaks.iter().map(|one| &one.name).collect();
    let switch = include_str!("switch.rs");
    patched.insert(
        library,
        format!("{text}\nmod switch {{\n{switch}\nconst NAMES: &[&str] = &{names:?};\n}}\n"),
    );
    Ok(patched)
}

/// Finds the expression. White space is ignored, so that reformatting spoils few anchors.
fn locate(source: &str, anchor: &[String; 3]) -> Result<Range<usize>> {
    let squeeze = |text: &str| text.replace(|c: char| c.is_ascii_whitespace(), "");
    let offsets: Vec<_> =
        (0..source.len()).filter(|&at| !source.as_bytes()[at].is_ascii_whitespace()).collect();
    let parts = anchor.each_ref().map(|text| squeeze(text));
    let matches: Vec<_> =
        squeeze(source).match_indices(&parts.concat()).map(|(at, _)| at).collect();
    let [at] = matches[..] else { bail!("its `-` line is found {} times", matches.len()) };
    let start = at + parts[0].len();
    Ok(offsets[start]..offsets[start + parts[1].len() - 1] + 1)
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
        locate(SOURCE, &anchor.map(str::to_owned))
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
