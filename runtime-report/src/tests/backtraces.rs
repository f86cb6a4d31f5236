use std::path::Path;

use expect_test::expect;

use crate::backtrace::{Backtrace, Call, Frame};
use crate::location::Location;
use crate::options::BacktraceStyle;

fn at(file: &str, line: u32) -> Location {
    Location::new(Path::new("/app"), Path::new(file), line, 5)
}

/// Spaces separate calls, and `+` the inlined frames of one. A frame is `name`, `name@std` or
/// `name@LINE`.
fn backtrace(calls: &str) -> Backtrace {
    let frame = |text: &str| {
        let (name, place) = text.split_once('@').unwrap_or((text, ""));
        let location = match place {
            "" => None,
            "std" => Some(at("/rust/library/core/src/lib.rs", 1)),
            line => Some(at("src/lib.rs", line.parse().unwrap())),
        };
        Frame { function: (name != "?").then(|| name.into()), location }
    };
    let call = |text: &str| Call {
        frames: text.split('+').map(frame).collect(),
        object: "app".into(),
        offset: 16,
    };
    Backtrace::new(calls.split_whitespace().map(call).collect(), None)
}

fn short(calls: &str) -> String {
    backtrace(calls).render(BacktraceStyle::Short, Path::new("/app")).unwrap()
}

const RUNTIME: &str =
    "bsan_core::report::fail@1 std::thread::with@std bsan_core::read@2+__bsan_read@3";

#[test]
fn a_program_shows_only_the_users_part() {
    let calls = format!(
        "{RUNTIME} core::ptr::read@std+app::leaf@3 core::iter::fold@std core::iter::sum@std \
         app::walk@7 app::walk@7 c_helper app::main@9 std::rt::lang_start@std main _start"
    );
    expect![[r#"
        backtrace:
           0: app::leaf at src/lib.rs:3:5
           1: core::iter::sum, in the standard library
           2: app::walk at src/lib.rs:7:5 (2 times)
           3: c_helper in app
           4: app::main at src/lib.rs:9:5"#]]
    .assert_eq(&short(&calls));
}

#[test]
fn a_test_is_named_on_any_thread() {
    let test = "app::works@3 app::works::{closure#0}@2 test::run_test@std";
    let expected = "backtrace of the test `app::works`:\n   0: app::works at src/lib.rs:3:5";
    assert_eq!(short(&format!("{RUNTIME} {test} std::thread::start@std")), expected);
    let harness = "test::test_main_static@std app::main@1 std::rt::lang_start@std main";
    assert_eq!(short(&format!("{RUNTIME} {test} {harness}")), expected);
}

#[test]
fn stripped_code_shows_offsets() {
    assert_eq!(short("?"), "backtrace:\n   0: 0x10 in app");
}

#[test]
fn the_stack_corrects_a_stale_site_only() {
    let fault = |calls: &str, site: Option<u32>| {
        let backtrace = backtrace(&format!("{RUNTIME} {calls}"));
        let fault = backtrace.fault(site.map(|line| at("src/lib.rs", line)));
        (fault.location.map(|location| location.line), fault.inside.map(String::from))
    };
    let inside = |line, name: &str| (Some(line), Some(name.to_owned()));
    assert_eq!(fault("app::f@3", Some(4)), (Some(4), None));
    assert_eq!(fault("app::f@3", None), (Some(3), None));
    assert_eq!(fault("core::a@std+app::f@3", Some(4)), inside(4, "core::a"));
    assert_eq!(fault("core::a@std core::b@std app::f@3", Some(4)), inside(3, "core::b"));
    assert_eq!(fault("core::a@std app::f@0", Some(4)), inside(4, "core::a"));
    assert_eq!(fault("__bsan_libc_strlen app::f@3", Some(4)), inside(4, "strlen"));
    assert_eq!(fault("__bsan_libc___strcpy_chk app::f@3", Some(4)), inside(4, "strcpy"));
    assert_eq!(fault("? ?", Some(4)), (Some(4), None));
    assert_eq!(fault("__bsan_libc_strlen", None), (None, None));
}
