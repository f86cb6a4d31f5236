//! What libtest captures of each test's output, kept where the runtime can save it when the program
//! must start again. The runtime's side is `runtime-report/src/test_output.rs`.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read, Seek};
use std::os::fd::FromRawFd;
use std::sync::atomic::{AtomicPtr, Ordering::SeqCst};
use std::sync::{OnceLock, PoisonError};

/// By the test's number.
pub type Outputs = BTreeMap<usize, String>;

static BUFFERS: OnceLock<Vec<AtomicPtr<Vec<u8>>>> = OnceLock::new();

pub fn prepare(test_count: usize) {
    BUFFERS.get_or_init(|| (0..test_count).map(|_| AtomicPtr::default()).collect());
}

/// Called on the test's thread, as it begins.
pub fn keep(test: usize) {
    let Some(buffer) = io::set_output_capture(None) else { return };
    let address = std::ptr::from_mut(&mut *buffer.lock().unwrap_or_else(PoisonError::into_inner));
    BUFFERS.get().inspect(|buffers| buffers[test].store(address, SeqCst));
    std::mem::forget(buffer.clone());
    io::set_output_capture(Some(buffer));
}

/// It takes no lock, since the thread that has stopped the program may hold it.
pub extern "C" fn read(test: usize, length: &mut usize) -> *const u8 {
    let buffer = BUFFERS.get().map_or(std::ptr::null_mut(), |buffers| buffers[test].load(SeqCst));
    // SAFETY: the vector is never dropped. A thread that is still printing can only make this answer
    // stale, and the runtime leaves the reading of the bytes to the kernel.
    let Some(buffer) = (unsafe { buffer.as_ref() }) else { return std::ptr::null() };
    *length = buffer.len();
    buffer.as_ptr()
}

/// What the process before this one saved, given the number of its descriptor.
pub fn saved(descriptor: Option<String>) -> Outputs {
    let mut outputs = Outputs::new();
    let Some(descriptor @ 1..) = descriptor.and_then(|it| it.parse().ok()) else { return outputs };
    // SAFETY: the runtime opened it for this process alone.
    let mut file = unsafe { File::from_raw_fd(descriptor) };
    _ = file.rewind();
    let mut header = [[0; size_of::<usize>()]; 2];
    while file.read_exact(header.as_flattened_mut()).is_ok() {
        let [test, length] = header.map(usize::from_ne_bytes);
        let mut bytes = Vec::new();
        _ = file.by_ref().take(length as u64).read_to_end(&mut bytes);
        outputs.insert(test, String::from_utf8_lossy(&bytes).into_owned());
    }
    outputs
}
