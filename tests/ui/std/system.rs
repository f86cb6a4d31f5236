//! Safe code with files, processes and sockets.

include!("../../support/cases.rs");

use std::io::{IoSlice, IoSliceMut, Read, Seek, SeekFrom, Write};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

fn files_and_directories() {
    let root = env::current_exe().unwrap().with_file_name(format!("files {}", std::process::id()));
    fs::create_dir_all(root.join("inner")).unwrap();
    for index in 0..20 {
        fs::write(root.join(format!("inner/{index}.txt")), "line\n".repeat(index)).unwrap();
    }
    std::os::unix::fs::symlink("inner/3.txt", root.join("link")).unwrap();
    fs::copy(root.join("link"), root.join("copy")).unwrap();
    let mut file = fs::File::options().read(true).write(true).open(root.join("copy")).unwrap();
    file.seek(SeekFrom::End(-5)).unwrap();
    file.write_all(b"LAST").unwrap();
    assert_eq!(fs::read_to_string(root.join("copy")).unwrap(), "line\nline\nLAST\n");
    assert!(fs::canonicalize(root.join("link")).unwrap().ends_with(fs::read_link(root.join("link")).unwrap()));
    let entries = fs::read_dir(root.join("inner")).unwrap().map(Result::unwrap);
    let sizes = entries.map(|entry| (entry.file_name(), entry.metadata().unwrap().len()));
    assert_eq!(sizes.map(|(_, size)| size).sum::<u64>(), 950);
    fs::remove_dir_all(&root).unwrap();
    assert!(fs::metadata(&root).unwrap_err().to_string().contains("No such file"));
}

fn child_with_pipes() {
    let mut command = Command::new("sh");
    command.args(["-c", "cat; echo $WORD >&2; exit 3"]).env("WORD", "aside");
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    child.stdin.take().unwrap().write_all(b"through").unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!((&*output.stdout, &*output.stderr), (&b"through"[..], &b"aside\n"[..]));
    assert_eq!(output.status.code(), Some(3));
    assert!(Command::new("/no/such/program").spawn().is_err());
}

/// Setting the user makes the library fork instead of calling `posix_spawn`.
fn forked_child() {
    use std::os::unix::fs::MetadataExt;
    let own_user = fs::metadata("/proc/self").unwrap().uid();
    let output = Command::new("echo").arg("forked").uid(own_user).env("A", "b").output().unwrap();
    assert_eq!(output.stdout, b"forked\n");
}

fn vectored_socket_pair() {
    let (mut near, mut far) = UnixStream::pair().unwrap();
    assert_eq!(near.write_vectored(&[IoSlice::new(b"head"), IoSlice::new(b"body")]).unwrap(), 8);
    let (mut first, mut rest) = ([0; 3], vec![0; 9]);
    let buffers = &mut [IoSliceMut::new(&mut first), IoSliceMut::new(&mut rest)];
    assert_eq!(far.read_vectored(buffers).unwrap(), 8);
    assert_eq!((&first, &rest[..5]), (b"hea", &b"dbody"[..]));
}

fn process_facts() {
    let start = Instant::now();
    thread::sleep(Duration::from_millis(1));
    assert!(start.elapsed() > Duration::ZERO);
    assert_eq!(env::args().last().unwrap(), "process_facts");
    assert!(env::current_dir().unwrap().is_absolute());
    assert!(thread::available_parallelism().unwrap().get() > 0);
}

cases![
    files_and_directories,
    child_with_pipes,
    forked_child,
    vectored_socket_pair,
    process_facts,
];
