//! How the page names a commit.

pub fn short(commit: &str) -> String {
    let start: String = commit.chars().take(7).collect();
    if commit.ends_with("-dirty") { start + "+" } else { start }
}
