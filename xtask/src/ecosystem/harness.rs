//! Gets a verdict for each test of a libtest program, even if some end the process or never end.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::mem::MaybeUninit;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use bsan_tests::outcome::REPORT;
use serde::{Deserialize, Serialize};

/// A test that only waits is stopped after this many times its limit, by the clock.
const PATIENCE: u32 = 15;
const TICK: Duration = Duration::from_millis(100);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    Passed,
    Ignored,
    Failed,
    /// With the report's title and first place.
    Reported(String),
    /// With the exit status.
    Crashed(String),
    OverLimit,
    Hung,
    NotBuilt,
}

impl Verdict {
    pub fn is_failure(&self) -> bool {
        !matches!(self, Verdict::Passed | Verdict::Ignored)
    }
}

pub struct Harness<'a> {
    pub program: &'a Path,
    pub package: &'a Path,
    pub log: &'a Path,
    /// The CPU time that the process may take while one test runs.
    pub limit: Duration,
}

#[derive(Deserialize)]
struct Event {
    event: String,
    name: String,
    /// What a failed test printed.
    #[serde(default)]
    stdout: String,
}

/// One process.
#[derive(Default)]
struct Attempt {
    verdicts: BTreeMap<String, Verdict>,
    /// The tests that were under way when it ended, with the CPU time and the moment of their start.
    running: BTreeMap<String, (Duration, Instant)>,
    /// Why it ended, unless libtest or the limit ended it.
    death: Option<Verdict>,
}

impl Harness<'_> {
    fn command(&self) -> Command {
        let mut command = Command::new(self.program);
        command.current_dir(self.package).env("CARGO_MANIFEST_DIR", self.package);
        // Otherwise a report would look like any other failure of its test.
        command.env("BSAN_OPTIONS", "halt_on_error=1");
        command.env("NO_COLOR", "1").env_remove("RUST_BACKTRACE").stdin(Stdio::null());
        command
    }

    pub fn list(&self, skip: &[String]) -> Result<BTreeSet<String>> {
        let mut command = self.command();
        command.arg("--list").args(skip.iter().map(|part| format!("--skip={part}")));
        let text = String::from_utf8(bsan_tests::command::run(&mut command)?)?;
        Ok(text.lines().filter_map(|line| line.strip_suffix(": test")).map(String::from).collect())
    }

    /// Runs the tests in parallel. Also returns the CPU time that they took.
    pub fn run(&self, mut left: BTreeSet<String>) -> Result<(BTreeMap<String, Verdict>, Duration)> {
        let before = cpu_of_children();
        let mut verdicts = BTreeMap::new();
        while !left.is_empty() {
            let attempt = self.attempt(&left)?;
            let is_stuck = attempt.verdicts.is_empty() && attempt.running.is_empty();
            verdicts.extend(attempt.verdicts);
            if is_stuck {
                let death = attempt.death.unwrap_or(Verdict::NotBuilt);
                verdicts.extend(left.iter().map(|test| (test.clone(), death.clone())));
            } else if let Some(death) = attempt.death {
                verdicts.extend(self.blame(attempt.running.into_keys().collect(), death)?);
            }
            left.retain(|test| !verdicts.contains_key(test));
        }
        Ok((verdicts, cpu_of_children() - before))
    }

    /// Runs each suspect alone. A death that none of them repeats is still recorded.
    fn blame(&self, suspects: Vec<String>, death: Verdict) -> Result<BTreeMap<String, Verdict>> {
        let mut verdicts = BTreeMap::new();
        for suspect in &suspects {
            let mut alone = self.attempt(&[suspect.clone()].into())?;
            let verdict = alone.death.or(alone.verdicts.remove(suspect));
            verdicts.insert(suspect.clone(), verdict.unwrap_or(Verdict::Failed));
        }
        if !verdicts
            .values()
            .any(|verdict| matches!(verdict, Verdict::Reported(_)) || *verdict == death)
        {
            verdicts.insert(format!("(the process, while running {suspects:?})"), death);
        }
        Ok(verdicts)
    }

    fn attempt(&self, tests: &BTreeSet<String>) -> Result<Attempt> {
        let errors = tempfile::NamedTempFile::new()?;
        let mut command = self.command();
        command.args(["-Zunstable-options", "--format=json", "--exact"]).args(tests);
        command.env("RUSTC_BOOTSTRAP", "1").stdout(Stdio::piped()).stderr(errors.reopen()?);
        // SAFETY: the closure makes one system call.
        unsafe { command.pre_exec(die_with_parent) };
        let mut child = command.spawn().context("cannot start a test program")?;
        let lines = BufReader::new(child.stdout.take().expect("it is piped")).split(b'\n');
        let (sender, events) = mpsc::channel();
        thread::spawn(move || {
            let mut events = lines.map_while(Result::ok).filter_map(|line| parse_event(&line));
            events.try_for_each(|event| sender.send(event))
        });

        let mut log = File::options().append(true).open(self.log)?;
        let mut attempt = Attempt::default();
        let mut was_stopped = false;
        let mut last_event = Instant::now();
        loop {
            let received = events.recv_timeout(TICK);
            let cpu = cpu_of(child.id())?;
            match received {
                Ok(event) if tests.contains(&event.name) => {
                    last_event = Instant::now();
                    log.write_all(event.stdout.as_bytes())?;
                    attempt.note(event, cpu);
                }
                Ok(_) => {}
                Err(RecvTimeoutError::Disconnected) => break,
                Err(RecvTimeoutError::Timeout) => {}
            }
            was_stopped = attempt.expire(cpu, self.limit);
            if was_stopped || last_event.elapsed() > self.limit * (PATIENCE + 1) {
                child.kill()?;
                break;
            }
        }
        let status = child.wait()?;
        let errors = String::from_utf8_lossy(&fs::read(errors.path())?).into_owned();
        log.write_all(errors.as_bytes())?;
        let is_orderly = attempt.running.is_empty() && matches!(status.code(), Some(0 | 101));
        if !was_stopped && !is_orderly {
            attempt.death =
                Some(report_in(&errors).unwrap_or(Verdict::Crashed(status.to_string())));
        }
        Ok(attempt)
    }
}

impl Attempt {
    fn note(&mut self, event: Event, cpu: Duration) {
        let verdict = match &*event.event {
            "started" => {
                self.running.insert(event.name, (cpu, Instant::now()));
                return;
            }
            "ok" => Verdict::Passed,
            "ignored" => Verdict::Ignored,
            "failed" => Verdict::Failed,
            _ => return,
        };
        self.running.remove(&event.name);
        self.verdicts.insert(event.name, verdict);
    }

    /// Gives a verdict to each test that has run for too long. Returns whether there is one.
    fn expire(&mut self, cpu: Duration, limit: Duration) -> bool {
        let count = self.verdicts.len();
        for (test, (cpu_at_start, start)) in &self.running {
            if cpu.saturating_sub(*cpu_at_start) > limit {
                self.verdicts.insert(test.clone(), Verdict::OverLimit);
            } else if start.elapsed() > limit * PATIENCE {
                self.verdicts.insert(test.clone(), Verdict::Hung);
            }
        }
        self.verdicts.len() > count
    }
}

/// A test may have left part of a line before the event.
fn parse_event(line: &[u8]) -> Option<Event> {
    let line = String::from_utf8_lossy(line);
    serde_json::from_str(&line[line.find(r#"{ "type": "test""#)?..]).ok()
}

pub fn report_in(errors: &str) -> Option<Verdict> {
    let mut lines = errors.split_once(REPORT)?.1.lines();
    let title = lines.next()?.trim();
    let place = lines.find_map(|line| line.trim().strip_prefix("--> ")).unwrap_or("no place");
    Some(Verdict::Reported(format!("{title}, at {place}")))
}

fn die_with_parent() -> std::io::Result<()> {
    // SAFETY: this request takes a signal's number, and no pointer.
    unsafe { libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL) };
    Ok(())
}

/// The CPU time of a child that has not been waited for.
fn cpu_of(process: u32) -> Result<Duration> {
    let (mut clock, mut time) = (0, libc::timespec { tv_sec: 0, tv_nsec: 0 });
    // SAFETY: each call is given a place for its result.
    let failed = unsafe {
        libc::clock_getcpuclockid(process.cast_signed(), &mut clock) != 0
            || libc::clock_gettime(clock, &mut time) != 0
    };
    anyhow::ensure!(!failed, "cannot read the CPU time of process {process}");
    Ok(Duration::new(time.tv_sec as u64, time.tv_nsec as u32))
}

/// The CPU time of all the children that have been waited for.
pub fn cpu_of_children() -> Duration {
    let mut usage = MaybeUninit::uninit();
    // SAFETY: with these arguments the call cannot fail, and fills in the struct.
    let usage = unsafe {
        libc::getrusage(libc::RUSAGE_CHILDREN, usage.as_mut_ptr());
        usage.assume_init()
    };
    let duration =
        |time: libc::timeval| Duration::new(time.tv_sec as u64, time.tv_usec as u32 * 1000);
    duration(usage.ru_utime) + duration(usage.ru_stime)
}

#[cfg(test)]
mod tests {
    use super::*;

    const TESTS: &str = r#"
        #[test] fn a_passes() { print!("half a line") }
        #[test] fn b_aborts() { std::process::abort() }
        #[test] fn c_fails() { panic!() }
        #[test] fn d_reports() {
            use std::io::Write;
            std::io::stderr().write_all(b"error: Undefined Behavior: bad\n --> a.rs:1:2\n").unwrap();
            std::process::exit(1)
        }
        #[test] fn e_spins() { loop {} }
        #[test] #[ignore] fn f_ignored() {}
        #[test] fn g_passes() {}
        #[test] fn h_skipped() { panic!() }
    "#;

    #[test]
    fn every_test_gets_its_own_verdict() {
        let directory = tempfile::tempdir().unwrap();
        let package = directory.path();
        fs::write(package.join("tests.rs"), TESTS).unwrap();
        crate::run(Command::new("rustc").args(["--test", "tests.rs"]).current_dir(package))
            .unwrap();
        let (program, log) = (&package.join("tests"), &package.join("log"));
        fs::write(log, "").unwrap();
        let harness = Harness { program, package, log, limit: Duration::from_secs(2) };
        let (verdicts, time) = harness.run(harness.list(&["skipped".into()]).unwrap()).unwrap();
        let verdicts: Vec<_> = verdicts.into_values().collect();
        assert!(matches!(&verdicts[1], Verdict::Crashed(status) if status.contains("SIGABRT")));
        let report = Verdict::Reported("bad, at a.rs:1:2".into());
        use Verdict::{Failed, Ignored, OverLimit, Passed};
        assert_eq!(verdicts[0], Passed);
        assert_eq!(verdicts[2..], [Failed, report, OverLimit, Ignored, Passed]);
        assert!(time >= harness.limit);
    }
}
