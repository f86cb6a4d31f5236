//! Runs a process within limits, and measures it.

use std::io::{self, Read, Seek};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};
use std::{fs, mem, thread};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy)]
pub struct Limits {
    pub seconds: u64,
    /// For each process. It also ends the descendants of one that was stopped.
    pub cpu_seconds: u64,
    /// Resident memory. A limit on address space would refuse every checker its shadow.
    pub mib: u64,
}

impl Limits {
    pub fn new(seconds: u64, mib: u64) -> Self {
        let cores = thread::available_parallelism().map_or(1, |cores| cores.get() as u64);
        Self { seconds, cpu_seconds: seconds.saturating_mul(cores + 1), mib }
    }
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Sample {
    pub wall_seconds: f64,
    pub cpu_seconds: f64,
    pub peak_mib: f64,
}

impl Sample {
    fn new(wall: Duration, usage: &libc::rusage) -> Self {
        let seconds = |time: libc::timeval| time.tv_sec as f64 + time.tv_usec as f64 / 1e6;
        Self {
            wall_seconds: wall.as_secs_f64(),
            cpu_seconds: seconds(usage.ru_utime) + seconds(usage.ru_stime),
            peak_mib: usage.ru_maxrss as f64 / 1024.0,
        }
    }

    /// The cost of this and then another.
    pub fn then(self, next: Self) -> Self {
        Self {
            wall_seconds: self.wall_seconds + next.wall_seconds,
            cpu_seconds: self.cpu_seconds + next.cpu_seconds,
            peak_mib: self.peak_mib.max(next.peak_mib),
        }
    }
}

pub struct Finished {
    pub sample: Sample,
    pub status: ExitStatus,
    /// The limit that stopped it, or its exit status if that is not success.
    pub failure: Option<String>,
    pub stdout: String,
    pub stderr: String,
}

/// The time and memory include those of descendants that were waited for.
pub fn measure(mut command: Command, limits: Limits) -> Result<Finished> {
    let (stdout, stderr) = (tempfile::tempfile()?, tempfile::tempfile()?);
    command.stdin(Stdio::null()).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?);
    let cpu = libc::rlimit { rlim_cur: limits.cpu_seconds, rlim_max: limits.cpu_seconds };
    // The hook also makes the child a real fork. After `vfork`, Linux would count this process's own
    // peak as the child's.
    // SAFETY: the hook makes one system call. If that fails, a lower limit is in force already.
    unsafe {
        command.pre_exec(move || {
            libc::setrlimit(libc::RLIMIT_CPU, &cpu);
            Ok(())
        })
    };
    let start = Instant::now();
    let id = command.spawn().with_context(|| format!("cannot start {command:?}"))?.id();

    let (running, ended) = mpsc::channel();
    let watchdog = thread::spawn(move || watch(id, limits, &ended));
    // SAFETY: zeroes are valid in both of these C structures.
    let (mut info, mut usage): (libc::siginfo_t, libc::rusage) = unsafe { mem::zeroed() };
    // SAFETY: it writes only `info`. The child is not reaped, so its id stays safe to kill.
    check(unsafe { libc::waitid(libc::P_PID, id, &mut info, libc::WEXITED | libc::WNOWAIT) })?;
    let wall = start.elapsed();
    drop(running);
    let stopped = watchdog.join().expect("the watchdog does not panic");
    let mut status = 0;
    // SAFETY: it writes only `status` and `usage`.
    check(unsafe { libc::wait4(id.cast_signed(), &mut status, 0, &mut usage) })?;

    let status = ExitStatus::from_raw(status);
    Ok(Finished {
        sample: Sample::new(wall, &usage),
        status,
        failure: stopped.or_else(|| (!status.success()).then(|| status.to_string())),
        stdout: contents(stdout)?,
        stderr: contents(stderr)?,
    })
}

/// What the processes that this one has waited for have used.
pub(crate) fn cost_of_children(wall: Duration) -> Result<Sample> {
    // SAFETY: zeroes are valid in this C structure.
    let mut usage: libc::rusage = unsafe { mem::zeroed() };
    // SAFETY: it writes only `usage`.
    check(unsafe { libc::getrusage(libc::RUSAGE_CHILDREN, &mut usage) })?;
    Ok(Sample::new(wall, &usage))
}

/// Kills the process at a limit, and says which.
fn watch(id: u32, limits: Limits, ended: &Receiver<()>) -> Option<String> {
    let start = Instant::now();
    while ended.recv_timeout(Duration::from_millis(50)) == Err(RecvTimeoutError::Timeout) {
        let reason = if start.elapsed().as_secs() >= limits.seconds {
            format!("over {} s", limits.seconds)
        } else if resident_kib(id).is_some_and(|kib| kib / 1024 > limits.mib) {
            format!("over {} MiB", limits.mib)
        } else {
            continue;
        };
        // SAFETY: no memory is involved, and the id is that of a child that has not been reaped.
        unsafe { libc::kill(id.cast_signed(), libc::SIGKILL) };
        return Some(reason);
    }
    None
}

fn resident_kib(id: u32) -> Option<u64> {
    let status = fs::read_to_string(format!("/proc/{id}/status")).ok()?;
    status.split_once("VmRSS:")?.1.split_whitespace().next()?.parse().ok()
}

fn check(result: i32) -> io::Result<()> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

fn contents(mut file: fs::File) -> io::Result<String> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    const AMPLE: Limits = Limits { seconds: 600, cpu_seconds: 600, mib: 1000 };

    fn shell(script: &str, limits: Limits) -> Finished {
        let mut command = Command::new("sh");
        command.args(["-c", script]);
        measure(command, limits).unwrap()
    }

    #[test]
    fn output_and_failure_are_kept() {
        let Finished { failure, stdout, stderr, .. } = shell("echo a; echo b >&2; exit 3", AMPLE);
        assert_eq!(
            (failure.as_deref(), &*stdout, &*stderr),
            (Some("exit status: 3"), "a\n", "b\n")
        );
    }

    #[test]
    fn the_peak_is_that_of_the_child_alone() {
        let large = shell("exec dd if=/dev/zero of=/dev/null bs=64M count=1", AMPLE);
        assert!((64.0..80.0).contains(&large.sample.peak_mib));
        drop(std::hint::black_box(vec![1u8; 64 << 20]));
        let small = shell("true", AMPLE);
        assert!(small.failure.is_none() && small.sample.peak_mib < 32.0);
    }

    #[test]
    fn a_process_is_stopped_at_either_limit() {
        let greedy = shell("exec dd if=/dev/zero of=/dev/null bs=64M", Limits { mib: 32, ..AMPLE });
        assert_eq!(greedy.failure.as_deref(), Some("over 32 MiB"));
        let idle = shell("exec sleep 600", Limits { seconds: 1, ..AMPLE });
        assert_eq!(idle.failure.as_deref(), Some("over 1 s"));
    }
}
