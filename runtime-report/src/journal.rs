//! The file in which `cargo bsan` gathers what every process of a run has found: a JSON object on
//! each line. Its reader is `rustc-flags/src/run/journal.rs`.
//!
//! By the time of a report, a program may have used up its descriptors, given up its privileges or
//! limited the size of its files. So it maps the file's start, the *room*, before it can do any of
//! that. Lines are appended to the file only when the room is full.

use std::ffi::{CStr, CString};
use std::os::unix::process::parent_id;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use crate::files;

struct Journal {
    path: CString,
    room: Option<Room>,
    /// Set if `cargo bsan` prints the reports itself, to whether it does so on a terminal.
    deferred: Option<bool>,
    /// The id of the process of `cargo bsan`.
    reader: Vec<u8>,
    /// Whether every violation is to pass, and go into the baseline.
    accepts_all: bool,
    /// The process that found it. A forked child is another.
    process: u32,
}

/// Begins the room. The lines follow.
#[repr(C)]
struct Counts {
    checked_programs: AtomicUsize,
    used_bytes: AtomicUsize,
    lost_lines: AtomicUsize,
}

struct Room {
    counts: &'static Counts,
    lines: usize,
    capacity: usize,
}

static JOURNAL: OnceLock<Journal> = OnceLock::new();
static IS_UNCOUNTED: AtomicBool = AtomicBool::new(false);
static IS_COUNTED: AtomicBool = AtomicBool::new(false);

/// The variables are read at start-up, because a program may clear its environment.
pub fn start<'a>(variable: impl Fn(&str) -> Option<&'a [u8]>) {
    let Some(journal) = Journal::named_by(&variable) else { return };
    // What a build script runs, as `configure` does, is no sign that a test was checked.
    IS_UNCOUNTED.store(variable("CARGO_CFG_TARGET_ARCH").is_none(), SeqCst);
    _ = JOURNAL.set(journal);
}

/// A program that only has the runtime preloaded never calls this.
pub fn count_checked_program() {
    if let Some(room) = JOURNAL.get().and_then(|journal| journal.room.as_ref())
        && IS_UNCOUNTED.swap(false, SeqCst)
    {
        room.counts.checked_programs.fetch_add(1, SeqCst);
        IS_COUNTED.store(true, SeqCst);
    }
}

impl Journal {
    fn named_by<'a>(variable: impl Fn(&str) -> Option<&'a [u8]>) -> Option<Journal> {
        let path = CString::new(variable("BSAN_JOURNAL")?).ok()?;
        let size = variable("BSAN_JOURNAL_ROOM").and_then(number);
        Some(Journal {
            room: size.and_then(|size| Room::map(&path, size)),
            path,
            deferred: variable("BSAN_JOURNAL_SHOWN_ON").map(|stream| stream == b"terminal"),
            reader: variable("BSAN_JOURNAL_READER").unwrap_or_default().into(),
            accepts_all: variable("BSAN_JOURNAL_ACCEPTS").is_some(),
            process: std::process::id(),
        })
    }

    /// A test may start a program with an environment of its own making. It is still of the run.
    fn of_an_ancestor() -> Option<Journal> {
        let mut ancestors = std::iter::successors(Some(parent_id()), |child| parent_of(*child));
        ancestors.find_map(|process| {
            let environment = files::read(format!("/proc/{process}/environ"))?;
            let entries = environment.split(|byte| *byte == 0);
            Journal::named_by(|name| crate::options::value_in(entries.clone(), name))
        })
    }

    fn find() -> Option<&'static Journal> {
        JOURNAL.get().or_else(|| Journal::of_an_ancestor().map(|it| JOURNAL.get_or_init(|| it)))
    }

    /// One write keeps the lines of several processes apart.
    fn append_to_file(&self, line: &str) -> bool {
        let written = files::with_open(&self.path, libc::O_WRONLY | libc::O_APPEND, |file| {
            files::write_some(file, line.as_bytes())
        });
        written.is_ok_and(|written| written == line.len())
    }
}

impl Room {
    fn map(path: &CStr, size: usize) -> Option<Room> {
        let capacity = size.checked_sub(size_of::<Counts>())?;
        let map = files::with_open(path, libc::O_RDWR, |file| {
            let is_whole = file.metadata()?.len() >= size as u64;
            is_whole.then(|| memmap2::MmapOptions::new().len(size).map_raw(file)).transpose()
        });
        let map = std::mem::ManuallyDrop::new(map.ok()??);
        let lines = map.as_mut_ptr().expose_provenance() + size_of::<Counts>();
        // SAFETY: the mapping is aligned, large enough and never removed, and every process treats
        // the counts as atomics.
        Some(Room { counts: unsafe { &*map.as_mut_ptr().cast() }, lines, capacity })
    }

    fn put(&self, line: &str) -> bool {
        let take = |used: usize| used.checked_add(line.len()).filter(|end| *end <= self.capacity);
        let Ok(offset) = self.counts.used_bytes.fetch_update(SeqCst, SeqCst, take) else {
            return false;
        };
        let place = std::ptr::with_exposed_provenance_mut::<u8>(self.lines + offset);
        // SAFETY: these bytes are inside the mapping, and no other writer has taken them.
        unsafe { place.copy_from_nonoverlapping(line.as_ptr(), line.len()) };
        true
    }
}

fn number<T: std::str::FromStr>(digits: &[u8]) -> Option<T> {
    str::from_utf8(digits).ok()?.parse().ok()
}

fn parent_of(process: u32) -> Option<u32> {
    let status = files::read(format!("/proc/{process}/status"))?;
    status.split(|byte| *byte == b'\n').find_map(|line| number(line.strip_prefix(b"PPid:\t")?))
}

/// Whether reports are shown on a terminal, if `cargo bsan` shows them at the end of the run.
pub fn deferred() -> Option<bool> {
    Journal::find()?.deferred
}

pub fn accepts_all() -> bool {
    Journal::find().is_some_and(|journal| journal.accepts_all)
}

/// Whether this very process counts as one of a run's checked programs.
pub fn is_kept_for_this_process() -> bool {
    IS_COUNTED.load(SeqCst) && JOURNAL.get().is_some_and(|it| it.process == std::process::id())
}

/// Whether this process's parent is the cargo that `cargo bsan` started.
pub fn is_started_by_cargo() -> bool {
    let reader = JOURNAL.get().and_then(|journal| number(&journal.reader));
    reader.is_some_and(|reader| parent_of(parent_id()) == Some(reader))
}

pub fn append(entry: &serde_json::Value) -> bool {
    Journal::find().is_some() && append_line(&format!("{entry}\n"))
}

/// Allocates nothing.
pub fn append_line(line: &str) -> bool {
    let Some(journal) = JOURNAL.get() else { return false };
    let room = journal.room.as_ref();
    let is_recorded = room.is_some_and(|room| room.put(line)) || journal.append_to_file(line);
    if let Some(room) = room.filter(|_| !is_recorded) {
        room.counts.lost_lines.fetch_add(1, SeqCst);
    }
    is_recorded
}
