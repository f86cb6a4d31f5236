//! One thread reports at a time.

use std::sync::Once;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

/// The ids of the process and the thread that is reporting, or zero.
static REPORTER: AtomicU64 = AtomicU64::new(0);

/// The calling thread's turn. One that ends the process is never given back.
pub struct Turn(());

impl Turn {
    /// Allocates nothing.
    pub fn take() -> Turn {
        let claim = |reporter| (!is_another_thread(reporter)).then(this_thread);
        while REPORTER.fetch_update(SeqCst, SeqCst, claim).is_err() {
            std::thread::sleep(Duration::from_millis(10));
        }
        Turn(())
    }

    /// Keeps another thread from exiting with success while a report is being written.
    pub fn hold_exits(&self) {
        extern "C" fn wait() {
            drop(Turn::take());
        }
        static REGISTERED: Once = Once::new();
        // SAFETY: the handler takes no arguments and stays loaded until the process ends.
        REGISTERED.call_once(|| _ = unsafe { libc::atexit(wait) });
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        REPORTER.store(0, SeqCst);
    }
}

fn this_thread() -> u64 {
    // SAFETY: `gettid` has no preconditions.
    u64::from(std::process::id()) << 32 | unsafe { libc::gettid() } as u64
}

/// A reporter inherited through `fork` does not count, since it will never end its turn here.
fn is_another_thread(reporter: u64) -> bool {
    reporter != this_thread() && reporter >> 32 == this_thread() >> 32
}
