//! Which doctest this process is. The rustc wrapper lists them in a file beside the program.

pub struct Doctest {
    pub name: String,
    /// Rustdoc takes any failure of such a test for its panic, and only success for a failure.
    pub should_panic: bool,
}

pub fn current() -> Option<Doctest> {
    let program = std::env::current_exe().ok().filter(|path| path.ends_with("rust_out"))?;
    let list = std::fs::read(program.with_extension("doctests")).ok()?;
    let list: Vec<(String, bool)> = serde_json::from_slice(&list).ok()?;
    // Doctests that were merged into one program are chosen by their number.
    let number = std::env::var("RUSTDOC_DOCTEST_RUN_NB_TEST");
    let number = number.map_or(Some(0), |number| number.parse().ok())?;
    let (name, should_panic) = list.into_iter().nth(number)?;
    Some(Doctest { name, should_panic })
}
