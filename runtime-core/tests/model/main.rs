//! Compares the runtime with a textbook Tree Borrows on random traces.
//!
//! `MODEL_CASES` sets the traces per test and `MODEL_SEED` picks others than the usual ones:
//!
//!     MODEL_CASES=100000 MODEL_SEED=7 cargo test --release -p bsan-core --test model
//!
//! `MODEL_PERCENT` runs that share of each test's usual traces.

mod budgets;
mod compare;
mod remembered;
mod script;
mod shared;

use proptest::test_runner::{Config, RngSeed, TestCaseError, TestError, TestRunner};

use crate::script::{Collection, Profile};

bsan_core::stand_in_for_wrapper!();

const PLAIN: Profile = Profile { sizes: 1..5, wildcards: false, sharing: false, nesting: false };

fn setting<T: std::str::FromStr>(name: &str) -> Option<T> {
    let value = std::env::var(name).ok()?;
    Some(value.parse().unwrap_or_else(|_| panic!("{name} must be a whole number, not `{value}`")))
}

fn check(profile: Profile, usual_cases: u32) {
    let share = (usual_cases * setting("MODEL_PERCENT").unwrap_or(100)).div_ceil(100);
    let config = Config {
        cases: setting("MODEL_CASES").unwrap_or(share),
        rng_seed: RngSeed::Fixed(setting("MODEL_SEED").unwrap_or(0)),
        failure_persistence: None,
        max_shrink_iters: 100_000,
        ..Config::default()
    };
    let outcome = TestRunner::new(config).run(&profile.scripts(), |script| {
        [Collection::Never, Collection::Scripted, Collection::Constant]
            .into_iter()
            .try_for_each(|collection| compare::run(&script, collection))
            .map_err(TestCaseError::fail)
    });
    match outcome {
        Ok(()) => {}
        Err(TestError::Fail(trace, _) | TestError::Abort(trace)) => panic!("{trace}"),
    }
}

#[test]
fn a_few_bytes() {
    check(Profile { sizes: 1..5, ..PLAIN }, 1500);
}

#[test]
fn hundreds_of_bytes() {
    check(Profile { sizes: 60..400, ..PLAIN }, 300);
}

#[test]
fn thousands_of_bytes() {
    check(Profile { sizes: 1000..5000, ..PLAIN }, 10);
}

#[test]
fn wildcards_on_a_few_bytes() {
    check(Profile { sizes: 1..5, wildcards: true, ..PLAIN }, 1500);
}

#[test]
fn wildcards_on_hundreds_of_bytes() {
    check(Profile { sizes: 60..400, wildcards: true, ..PLAIN }, 50);
}

#[test]
fn a_shared_object() {
    check(Profile { sizes: 2..7, sharing: true, ..PLAIN }, 1500);
}

#[test]
fn a_large_shared_object() {
    check(Profile { sizes: 60..200, sharing: true, ..PLAIN }, 100);
}

#[test]
fn wildcards_on_a_shared_object() {
    check(Profile { sizes: 2..7, wildcards: true, sharing: true, ..PLAIN }, 700);
}

#[test]
fn nested_calls() {
    check(Profile { sizes: 2..7, nesting: true, ..PLAIN }, 1500);
}

#[test]
fn nested_calls_on_hundreds_of_bytes() {
    check(Profile { sizes: 60..400, nesting: true, ..PLAIN }, 200);
}
