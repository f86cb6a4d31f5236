//! Checks the keys and paths that users type, and says what they may have meant.

use anyhow::{Result, ensure};
use toml::Table;

pub fn refuse_unknown_keys(table: &Table, known: &[&str]) -> Result<()> {
    for key in table.keys() {
        let advice = || suggestion(key, known.iter().copied());
        let list = || format!("; the keys here are `{}`", known.join("`, `"));
        ensure!(
            known.contains(&&**key),
            "there is no key `{key}`{}",
            advice().unwrap_or_else(list)
        );
    }
    Ok(())
}

/// The end of a sentence about a word that is not known.
pub fn suggestion<'a>(mistyped: &str, known: impl Iterator<Item = &'a str>) -> Option<String> {
    let mistyped = mistyped.to_lowercase();
    let likeness = known.map(|word| (strsim::jaro_winkler(&mistyped, word), word));
    let (_, word) = likeness.filter(|it| it.0 > 0.8).max_by(|a, b| a.0.total_cmp(&b.0))?;
    Some(format!("; did you mean `{word}`?"))
}

/// Checks the form of a path to a function or a module.
pub fn check_path(path: &str) -> Result<()> {
    let is_segment = |segment: &str| {
        let name = segment.strip_suffix('*').unwrap_or(segment);
        !segment.is_empty() && name.chars().all(|it| it.is_alphanumeric() || "_{}#~".contains(it))
    };
    let advice = if path.contains('-') { "; a crate's name has `_` for `-` here" } else { "" };
    ensure!(
        path.split("::").all(is_segment),
        "`{path}` is not a path such as `my_crate::module::Type::method`{advice}"
    );
    ensure!(!path.starts_with("crate::"), "`{path}` must begin with the crate's own name");
    Ok(())
}
