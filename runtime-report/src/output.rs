//! Writing and exiting without the program's buffers, locks or exit handlers.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, ErrorKind, IsTerminal};
use std::mem::ManuallyDrop;
use std::os::fd::{AsRawFd, FromRawFd, RawFd};
use std::path::Path;

use crate::files;
use crate::options::{Color, Log};

fn stream(descriptor: RawFd) -> ManuallyDrop<File> {
    // SAFETY: the stream is only borrowed, and writing to a closed one merely fails.
    ManuallyDrop::new(unsafe { File::from_raw_fd(descriptor) })
}

fn write_all(file: &File, text: &str) -> io::Result<()> {
    let mut rest = text.as_bytes();
    while !rest.is_empty() {
        match files::write_some(file, rest) {
            Ok(0) => return Err(ErrorKind::WriteZero.into()),
            Ok(written) => rest = &rest[written..],
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) if error.kind() == ErrorKind::WouldBlock => wait_for_room(file),
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

fn wait_for_room(file: &File) {
    let mut request = libc::pollfd { fd: file.as_raw_fd(), events: libc::POLLOUT, revents: 0 };
    // SAFETY: the pointer is to one request.
    unsafe { libc::poll(&mut request, 1, -1) };
}

/// Writes a text that depends on whether it goes to a terminal. Standard error stands in for a log
/// that does not take all of it.
pub fn to_log(log: &Log, text: impl Fn(bool) -> String) {
    let write = |file: &File| write_all(file, &text(file.is_terminal()));
    let (name, result) = match log {
        Log::Stderr => return to_stderr(&text(stream(libc::STDERR_FILENO).is_terminal())),
        Log::Stdout => ("standard output".into(), write(&stream(libc::STDOUT_FILENO))),
        Log::File(prefix) => {
            let mut path = OsString::from(prefix);
            path.push(format!(".{}", std::process::id()));
            let flags = libc::O_WRONLY | libc::O_CREAT | libc::O_APPEND;
            let result = files::with_open(&files::c_path(Path::new(&path)), flags, |file| {
                // Half a line of JSON would spoil the reports before it.
                let length = file.metadata()?.len();
                write(file).inspect_err(|_| _ = file.set_len(length))
            });
            (format!("`{}`", path.display()), result)
        }
    };
    if let Err(error) = result {
        to_stderr(&format!("warning: cannot write {name}: {error}\n"));
        to_log(&Log::Stderr, text);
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

/// Errors are dropped, since there is nowhere left to tell of them.
pub fn to_stderr(text: &str) {
    _ = write_all(&stream(libc::STDERR_FILENO), text);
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
