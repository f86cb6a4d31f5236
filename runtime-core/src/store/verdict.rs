//! The result of a check.

use bsan_report::violation::Problem;

/// Boxed, so that success is cheap to return.
pub type Verdict<T = ()> = Result<T, Box<Problem>>;

#[cold]
#[inline(never)]
pub fn fault<T>(problem: Problem) -> Verdict<T> {
    Err(Box::new(problem))
}
