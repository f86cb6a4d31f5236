//! Checked frames are larger than plain ones, so stacks are too.

include!("../../support/cases.rs");

use std::hint::black_box;
use std::process::Command;

const MIB: usize = 1 << 20;

/// Recurses until it has used this much stack.
fn descend(bytes: usize) {
    #[inline(never)]
    fn below(top: usize, bytes: usize) {
        let frame = black_box([0u8; 4096]);
        if top - frame.as_ptr().addr() < bytes {
            below(top, bytes);
        }
        black_box(&frame);
    }
    below(black_box(&raw const bytes).addr(), bytes);
}

/// Runs a case with the usual limit on the main stack, whatever this process has.
fn rerun(case: &str) -> std::process::Output {
    let mut shell = Command::new("sh");
    shell.args(["-c", "ulimit -S -s 8192 && ulimit -c 0 && CHILD=1 exec \"$0\" \"$1\""]);
    shell.arg(std::env::current_exe().unwrap()).arg(case).output().unwrap()
}

fn is_child() -> bool {
    std::env::var_os("CHILD").is_some()
}

fn spawned_thread() {
    std::thread::Builder::new().stack_size(MIB).spawn(|| descend(3 * MIB)).unwrap().join().unwrap();
}

fn main_thread() {
    if is_child() {
        return descend(24 * MIB);
    }
    assert!(rerun("main_thread").status.success());
}

fn overflow_is_still_explained() {
    if is_child() {
        return descend(usize::MAX);
    }
    let stderr = String::from_utf8(rerun("overflow_is_still_explained").stderr).unwrap();
    assert!(stderr.contains("has overflowed its stack"), "{stderr}");
}

cases![spawned_thread, main_thread, overflow_is_still_explained];
