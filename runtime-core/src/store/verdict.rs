//! The result of a check.

use bsan_report::violation::Problem;

/// Boxed, so that success is cheap to return.
pub type Verdict<T = ()> = Result<T, Box<Problem>>;

#[inline(always)]
pub fn fault<T>(problem: Problem) -> Verdict<T> {
    #[cold]
    #[inline(never)]
    fn boxed(problem: Problem) -> Box<Problem> {
        Box::new(problem)
    }
    Err(boxed(problem))
}
