//! Writing and exiting without the program's buffers, locks or exit handlers.

use std::ffi::OsString;
use std::fs::File;
use std::io::{ErrorKind, IsTerminal, Write};
use std::mem::ManuallyDrop;
use std::os::fd::{AsRawFd, FromRawFd, RawFd};

use crate::options::{Color, Log};

/// An open descriptor, which is left open.
struct Destination(ManuallyDrop<File>);

impl Destination {
    fn borrowing(stream: RawFd) -> Self {
        // SAFETY: the stream is only borrowed, and writing to a closed one merely fails.
        Self(ManuallyDrop::new(unsafe { File::from_raw_fd(stream) }))
    }

    /// Errors are dropped, since there is nowhere left to tell of them.
    fn write(&mut self, text: &str) {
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

/// Writes a text that depends on whether it goes to a terminal.
pub fn to_log(log: &Log, text: impl Fn(bool) -> String) {
    let write =
        |destination: &mut Destination| destination.write(&text(destination.0.is_terminal()));
    match log {
        Log::Stderr => write(&mut Destination::borrowing(libc::STDERR_FILENO)),
        Log::Stdout => write(&mut Destination::borrowing(libc::STDOUT_FILENO)),
        Log::File(prefix) => {
            let mut path = OsString::from(prefix);
            path.push(format!(".{}", std::process::id()));
            match File::options().create(true).append(true).open(&path) {
                Ok(file) => write(&mut Destination::borrowing(file.as_raw_fd())),
                Err(error) => {
                    to_stderr(&format!("warning: cannot write `{}`: {error}\n", path.display()));
                    to_log(&Log::Stderr, text);
                }
            }
        }
    }
}

pub fn wants_color(choice: Color, is_terminal: bool) -> bool {
    let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty());
    match choice {
        Color::Always => true,
        Color::Never => false,
        Color::Auto if variable("NO_COLOR").is_some() => false,
        Color::Auto if variable("CLICOLOR_FORCE").is_some_and(|value| value != "0") => true,
        Color::Auto => {
            is_terminal
                && variable("CLICOLOR").is_none_or(|value| value != "0")
                && variable("TERM").is_some_and(|value| value != "dumb")
        }
    }
}

pub fn to_stderr(text: &str) {
    Destination::borrowing(libc::STDERR_FILENO).write(text);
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
