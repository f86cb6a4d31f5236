//! What a new program inherits from the process that it replaces.
//!
//! A test that is stopped halfway never undoes its changes to the process. They are undone for it
//! here, as far as it could have done so itself, so that the other tests start as it did.

use std::ffi::{CString, c_int};
use std::mem::zeroed;
use std::ptr::{null, null_mut};

use crate::{files, signals};

const LAST_SIGNAL: c_int = 64;
const LIMITS: usize = libc::RLIMIT_RTTIME as usize + 1;
/// Bounds the time spent on looking for open descriptors.
const DESCRIPTORS_SEEN: c_int = 1 << 16;

pub struct Inheritance {
    user: libc::uid_t,
    group: libc::gid_t,
    limits: [libc::rlimit; LIMITS],
    directory: CString,
    file_mask: Option<libc::mode_t>,
    processors: libc::cpu_set_t,
    ignored_signals: Vec<c_int>,
    blocked_signals: libc::sigset_t,
    descriptors: Vec<(c_int, OpenFile)>,
}

/// Equal for a descriptor and its duplicates.
#[derive(Clone, Copy, PartialEq)]
struct OpenFile {
    device: libc::dev_t,
    inode: libc::ino_t,
    access: c_int,
}

impl OpenFile {
    fn of(descriptor: c_int) -> Option<OpenFile> {
        // SAFETY: the calls only describe the descriptor, into a valid struct.
        unsafe {
            let mut about: libc::stat = zeroed();
            (libc::fstat(descriptor, &mut about) == 0).then(|| OpenFile {
                device: about.st_dev,
                inode: about.st_ino,
                access: libc::fcntl(descriptor, libc::F_GETFL) & libc::O_ACCMODE,
            })
        }
    }
}

impl Inheritance {
    pub fn of_this_process() -> Inheritance {
        let listed = std::fs::read_dir("/proc/self/fd").into_iter().flatten().flatten();
        // The listing's own descriptor is closed before any is described.
        let listed: Vec<c_int> =
            listed.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
        let descriptors = listed.into_iter().filter_map(|it| Some((it, OpenFile::of(it)?)));
        // Reading the mask by `umask` would change it for a moment.
        let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
        let file_mask = status.lines().find_map(|line| line.strip_prefix("Umask:\t"));
        // SAFETY: zeros are valid for each struct, and the calls only fill them in.
        unsafe {
            let mut now = Inheritance {
                user: libc::geteuid(),
                group: libc::getegid(),
                limits: zeroed(),
                directory: files::c_path(&std::env::current_dir().unwrap_or_default()),
                file_mask: file_mask.and_then(|mask| libc::mode_t::from_str_radix(mask, 8).ok()),
                processors: zeroed(),
                ignored_signals: (1..=LAST_SIGNAL).filter(|signal| is_ignored(*signal)).collect(),
                blocked_signals: zeroed(),
                descriptors: descriptors.collect(),
            };
            (0..).zip(&mut now.limits).for_each(|(kind, limit)| _ = libc::getrlimit(kind, limit));
            libc::sched_getaffinity(0, size_of_val(&now.processors), &mut now.processors);
            libc::pthread_sigmask(libc::SIG_BLOCK, null(), &mut now.blocked_signals);
            now
        }
    }

    /// For the thread that is about to call `execve`. Allocates nothing.
    pub fn restore(&self) {
        const UNCHANGED: libc::uid_t = !0;
        // SAFETY: each call is given valid structs, and changes no memory but those.
        unsafe {
            // glibc's own functions would wait for every other thread to do the same.
            libc::syscall(libc::SYS_setresuid, UNCHANGED, self.user, UNCHANGED);
            libc::syscall(libc::SYS_setresgid, UNCHANGED, self.group, UNCHANGED);
            for (kind, limit) in (0..).zip(&self.limits) {
                let mut most = *limit;
                if libc::setrlimit(kind, limit) != 0 && libc::getrlimit(kind, &mut most) == 0 {
                    most.rlim_cur = limit.rlim_cur.min(most.rlim_max);
                    libc::setrlimit(kind, &most);
                }
            }
            libc::chdir(self.directory.as_ptr());
            self.file_mask.inspect(|mask| _ = libc::umask(*mask));
            libc::sched_setaffinity(0, size_of_val(&self.processors), &self.processors);
            for timer in [libc::ITIMER_REAL, libc::ITIMER_VIRTUAL, libc::ITIMER_PROF] {
                libc::setitimer(timer, &zeroed(), null_mut());
            }
        }
        self.restore_descriptors();
        self.restore_signals();
    }

    /// A test that redirects a stream keeps a duplicate, with which to put it back.
    fn restore_descriptors(&self) {
        for descriptor in 0..DESCRIPTORS_SEEN {
            let Some(file) = OpenFile::of(descriptor) else { continue };
            for &(stream, _) in self.descriptors.iter().filter(|(_, first)| *first == file) {
                if stream <= libc::STDERR_FILENO && OpenFile::of(stream) != Some(file) {
                    // SAFETY: what is replaced is a standard stream, which stays open.
                    unsafe { libc::dup2(descriptor, stream) };
                }
            }
            if descriptor > libc::STDERR_FILENO && !self.descriptors.contains(&(descriptor, file)) {
                // SAFETY: the descriptor stays open for as long as this program runs.
                unsafe { libc::fcntl(descriptor, libc::F_SETFD, libc::FD_CLOEXEC) };
            }
        }
    }

    fn restore_signals(&self) {
        // `execve` turns it into the default action, which might end the process before that.
        extern "C" fn do_nothing(_: c_int) {}
        // SAFETY: the sets are valid, and the handler is safe at any time.
        unsafe {
            let mut pending = zeroed();
            libc::sigpending(&mut pending);
            for signal in 1..=LAST_SIGNAL {
                let was_ignored = self.ignored_signals.contains(&signal);
                // Ignoring a signal also discards it if it is pending.
                if was_ignored || libc::sigismember(&pending, signal) == 1 {
                    libc::signal(signal, libc::SIG_IGN);
                }
                if !was_ignored && is_ignored(signal) {
                    libc::signal(signal, do_nothing as *const () as usize);
                }
            }
            libc::pthread_sigmask(libc::SIG_SETMASK, &self.blocked_signals, null_mut());
        }
    }
}

fn is_ignored(signal: c_int) -> bool {
    signals::action(signal).sa_sigaction == libc::SIG_IGN
}
