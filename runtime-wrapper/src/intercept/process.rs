//! Resource limits, and the programs that inherit them.

use core::ffi::c_char;
use core::iter::successors;

use libc::rlimit;

use crate::call::interceptors;
use crate::heap::Scratch;
use crate::limits;
use crate::pointer::Pointer;
use crate::system::{WORD, keeping_errno};
use crate::variadic::{Unnamed, variadic_interceptors};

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

/// Runs one of the `exec` functions, which return only if they fail.
fn replacing(exec: impl FnOnce() -> i32) -> i32 {
    limits::give_room_back();
    let result = exec();
    limits::make_room();
    result
}

/// Gives `exec` the listed words as a vector, and what follows their null.
///
/// # Safety
/// The arguments must be those of an `execl`.
unsafe fn with_vector(
    first: Pointer,
    rest: Unnamed,
    exec: impl FnOnce(*const *const c_char, Unnamed) -> i32,
) -> i32 {
    let mut after = rest;
    // SAFETY: the list ends with a null.
    let next = |list: &mut Unnamed| unsafe { list.next() };
    let words = successors(Some(first), |word| (!word.is_null()).then(|| next(&mut after))).count();
    // The child of a `vfork` should not allocate, so a list of usual length stays on the stack.
    let mut short = [0_usize; 128];
    let long = (words > short.len()).then(|| Scratch::new(words * WORD));
    let vector = match &long {
        None => short.as_mut_ptr(),
        Some(Some(scratch)) => scratch.address as *mut usize,
        Some(None) => return -1,
    };
    let mut rest = rest;
    for index in 0..words {
        let word = if index == 0 { first } else { next(&mut rest) };
        // SAFETY: the vector has room for that many.
        unsafe { vector.add(index).write(word.address) };
    }
    let result = replacing(|| exec(vector.cast(), after));
    keeping_errno(|| long.flatten().map(Scratch::free));
    result
}

interceptors! { real;
    fn execv | execvp(program: usize, words: usize) -> i32 {
        replacing(real)
    }
    fn execve | execvpe | fexecve(program: usize, words: usize, environment: usize) -> i32 {
        replacing(real)
    }
}

variadic_interceptors! {
    fn execl(program: Pointer, first: Pointer; rest) -> i32 {
        with_vector(first, rest, |words, _| libc::execv(program.raw(), words))
    }
    fn execlp(program: Pointer, first: Pointer; rest) -> i32 {
        with_vector(first, rest, |words, _| libc::execvp(program.raw(), words))
    }
    fn execle(program: Pointer, first: Pointer; rest) -> i32 {
        with_vector(first, rest, |words, mut after| libc::execve(program.raw(), words, after.next().raw()))
    }
}
