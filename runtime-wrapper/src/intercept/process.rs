//! Resource limits, and the programs that inherit them.

use libc::rlimit;

use crate::call::interceptors;
use crate::limits;
use crate::pointer::Pointer;
use crate::stubs::{Registers, forwarder};

/// # Safety
/// As for `prlimit`.
unsafe fn exchange_limit(process: i32, resource: u32, new: Pointer, old: Pointer) -> i32 {
    // SAFETY: the caller's promise.
    unsafe {
        // Another process may not be checked.
        let is_own = process == 0 || process == libc::getpid();
        let adjusted = if is_own { resource } else { u32::MAX };
        let wanted = new.optional().map(|new| limits::for_kernel(adjusted, new.get()));
        let wanted = wanted.as_ref().map_or(new.raw::<rlimit>().cast_const(), |wanted| wanted);
        let result = libc::prlimit(process, resource, wanted, old.raw());
        if result == 0 && !old.is_null() {
            old.write(size_of::<rlimit>());
            old.raw::<rlimit>().write(limits::for_program(adjusted, old.raw::<rlimit>().read()));
        }
        result
    }
}

interceptors! { real;
    fn setrlimit | setrlimit64(resource: u32, new: Pointer) -> i32 {
        exchange_limit(0, resource, new, Pointer::NULL)
    }
    fn getrlimit | getrlimit64(resource: u32, old: Pointer) -> i32 {
        exchange_limit(0, resource, Pointer::NULL, old)
    }
    fn prlimit | prlimit64(process: i32, resource: u32, new: Pointer, old: Pointer) -> i32 {
        exchange_limit(process, resource, new, old)
    }
}

macro_rules! replacing_the_program {
    ($($name:ident)*) => {$(
        #[cfg(test)]
        super::tests::register!($name);
        extern "C" fn $name(_: &Registers) -> usize {
            limits::give_room_back();
            libc::$name as *const () as usize
        }
        forwarder!(".globl", concat!("__bsan_libc_", stringify!($name)), $name);
    )*};
}

replacing_the_program! { execl execle execlp execv execve execvp execvpe fexecve }
