//! Writing and exiting without the program's buffers, locks or exit handlers.

use std::ffi::OsString;
use std::fs::File;
use std::io::{ErrorKind, IsTerminal, Write};
use std::mem::ManuallyDrop;
use std::os::fd::{AsRawFd, FromRawFd, RawFd};

use crate::options::{Color, Log};

/// Never closed: it is a standard stream, or the process is about to end.
pub struct Destination(ManuallyDrop<File>);

impl Destination {
    fn standard(stream: RawFd) -> Self {
        // SAFETY: the stream is only borrowed, and writing to a closed one merely fails.
        Self(ManuallyDrop::new(unsafe { File::from_raw_fd(stream) }))
    }

    pub fn open(log: &Log) -> Self {
        match log {
            Log::Stderr => Self::standard(libc::STDERR_FILENO),
            Log::Stdout => Self::standard(libc::STDOUT_FILENO),
            Log::File(prefix) => {
                let mut path = OsString::from(prefix);
                path.push(format!(".{}", std::process::id()));
                File::create(&path).map(|file| Self(ManuallyDrop::new(file))).unwrap_or_else(
                    |error| {
                        to_stderr(&format!(
                            "warning: cannot write `{}`: {error}\n",
                            path.display()
                        ));
                        Self::standard(libc::STDERR_FILENO)
                    },
                )
            }
        }
    }

    pub fn wants_color(&self, choice: Color) -> bool {
        let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty());
        match choice {
            Color::Always => true,
            Color::Never => false,
            Color::Auto if variable("NO_COLOR").is_some() => false,
            Color::Auto if variable("CLICOLOR_FORCE").is_some_and(|value| value != "0") => true,
            Color::Auto => {
                self.0.is_terminal()
                    && variable("CLICOLOR").is_none_or(|value| value != "0")
                    && variable("TERM").is_some_and(|value| value != "dumb")
            }
        }
    }

    /// Errors are dropped, since there is nowhere left to tell of them.
    pub fn write(&mut self, text: &str) {
        let mut rest = text.as_bytes();
        while !rest.is_empty() {
            match self.0.write(rest).map_err(|error| error.kind()) {
                Ok(written @ 1..) => rest = &rest[written..],
                Err(ErrorKind::Interrupted) => {}
                Err(ErrorKind::WouldBlock) => self.wait_for_room(),
                _ => return,
            }
        }
    }

    fn wait_for_room(&self) {
        let mut request =
            libc::pollfd { fd: self.0.as_raw_fd(), events: libc::POLLOUT, revents: 0 };
        // SAFETY: the pointer is to one request.
        unsafe { libc::poll(&mut request, 1, -1) };
    }
}

pub fn to_stderr(text: &str) {
    Destination::standard(libc::STDERR_FILENO).write(text);
}

pub fn exit(code: i32) -> ! {
    // SAFETY: `_exit` has no preconditions.
    unsafe { libc::_exit(code) }
}

/// The program's own handler could carry on past the fault, so it is removed first.
pub fn abort() -> ! {
    // SAFETY: the default action is valid for `SIGABRT`.
    unsafe { libc::signal(libc::SIGABRT, libc::SIG_DFL) };
    std::process::abort()
}
