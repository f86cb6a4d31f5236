//! Provenance for the unnamed arguments of variadic functions.

use bsan_abi::{ARGUMENT_SLOTS, Provenance, Thread};

use crate::arch::INTEGER_REGISTERS_END;
pub use crate::arch::VaList;
use crate::pointer::Pointer;
use crate::shadow;
use crate::system::WORD;

/// How many words of floats and structs may lie on the stack before an unnamed pointer.
const SEARCH_WORDS: usize = 32;

/// # Safety
/// `list` has just been started, and `call` is readable.
#[unsafe(no_mangle)]
unsafe extern "C" fn __bsan_va_start(list: &VaList, call: &Thread, believed: bool) {
    let mut list = *list;
    shadow::clear(list.register_area, INTEGER_REGISTERS_END as usize);
    if !believed {
        return shadow::clear(list.overflow_area, ARGUMENT_SLOTS * WORD);
    }
    let (thread, overflow_start) = (Thread::current(), list.overflow_area);
    let end = ARGUMENT_SLOTS.min(call.end_variadic.get() as usize);
    for index in call.first_variadic.get() as usize..end {
        let in_register = list.has_integer_register();
        let earliest = list.next_integer();
        shadow::clear(earliest, WORD);
        let (value, provenance) = (call.values[index].get(), call.arguments[index].get());
        if value == 0 || provenance == Provenance::UNKNOWN {
            continue;
        }
        let reach = if in_register { 1 } else { SEARCH_WORDS };
        let found = (0..reach)
            .map(|word| earliest + word * WORD)
            .take_while(|&place| place == earliest || thread.is_on_stack(place))
            // SAFETY: the place is an argument's, or lies above one on this thread's stack.
            .find(|&place| unsafe { *(place as *const usize) } == value);
        if let Some(place) = found {
            shadow::store(place, value, provenance);
            if !in_register {
                list.overflow_area = place + WORD;
            }
        }
    }
    // The copy is the function's own, and has no further use for these fields.
    call.callee.set(__bsan_va_leave as *const () as usize);
    call.returner.set(list.register_area);
    call.stack_start.set(overflow_start);
    call.stack_size.set(list.overflow_area - overflow_start);
}

/// Precedes a variadic function's return: clears the shadow that [`__bsan_va_start`] wrote, if any.
#[unsafe(no_mangle)]
extern "C" fn __bsan_va_leave(call: &Thread) {
    if call.callee.get() == __bsan_va_leave as *const () as usize {
        shadow::clear(call.returner.get(), INTEGER_REGISTERS_END as usize);
        shadow::clear(call.stack_start.get(), call.stack_size.get());
    }
}

/// The values and provenance that a checked caller left for its unnamed arguments.
pub struct Slots {
    pointers: [Pointer; ARGUMENT_SLOTS],
    count: usize,
}

impl Slots {
    /// Precedes [`crate::call::Incoming::receive`], which says whether to believe them.
    pub fn read(named: usize) -> Self {
        let thread = Thread::current();
        let (first, end) = (thread.first_variadic.get(), thread.end_variadic.get());
        let end = if first as usize == named { ARGUMENT_SLOTS.min(end as usize) } else { 0 };
        let mut pointers = [Pointer::NULL; ARGUMENT_SLOTS];
        for (pointer, slot) in pointers.iter_mut().zip(named..end) {
            let (address, provenance) = (thread.values[slot].get(), thread.arguments[slot].get());
            *pointer = Pointer { address, provenance };
        }
        Self { pointers, count: end.saturating_sub(named) }
    }
}

#[derive(Clone, Copy)]
enum Source<'a> {
    Unknown,
    Slots(&'a [Pointer]),
    /// Where [`__bsan_va_start`] put it.
    Shadow,
}

/// A cursor over unnamed arguments. Moving it does not disturb the list that it was made from.
#[derive(Clone, Copy)]
pub struct Unnamed<'a> {
    pub list: VaList,
    source: Source<'a>,
}

impl<'a> Unnamed<'a> {
    pub fn of_call(list: VaList, slots: &'a Slots, is_checked: bool) -> Self {
        let given = &slots.pointers[..slots.count];
        Self { list, source: if is_checked { Source::Slots(given) } else { Source::Unknown } }
    }

    /// The integers and pointers that a checked caller is known to have passed.
    pub fn given(&self) -> &'a [Pointer] {
        if let Source::Slots(given) = self.source { given } else { &[] }
    }

    /// # Safety
    /// `list` must point to a started `va_list`.
    pub unsafe fn of_list(list: Pointer) -> Self {
        // A list of unknown provenance may have been started by unchecked code.
        let is_checked = list.provenance != Provenance::UNKNOWN;
        let source = if is_checked { Source::Shadow } else { Source::Unknown };
        // SAFETY: the caller's promise.
        Self { list: unsafe { list.get() }, source }
    }

    /// # Safety
    /// The next argument must be an integer or a pointer.
    pub unsafe fn next(&mut self) -> Pointer {
        let place = self.list.next_integer();
        // SAFETY: the caller's promise.
        let address = unsafe { *(place as *const usize) };
        match &mut self.source {
            Source::Unknown => Pointer::unknown(address),
            Source::Shadow => Pointer { address, provenance: shadow::load(place, address) },
            Source::Slots(slots) => match slots.split_off_first() {
                Some(&pointer) if pointer.address == address => pointer,
                _ => Pointer::unknown(address),
            },
        }
    }
}

/// Defines the interceptors of variadic libc functions, which stable Rust cannot write directly: a
/// stub starts a `va_list` over all the arguments, the named ones included.
macro_rules! variadic_interceptors {
    ($(
        $(#[$attribute:meta])*
        fn $name:ident($($parameter:ident: $type:ty),*; $unnamed:ident) -> $result:ty $body:block
    )*) => {$(
        #[cfg(test)]
        $crate::call::register!($name);
        $(#[$attribute])*
        unsafe extern "C" fn $name(
            list: &mut $crate::variadic::VaList,
            known_as: usize,
        ) -> <$result as $crate::call::Value>::Raw {
            const COUNT: usize = [$(stringify!($parameter)),*].len();
            let unnamed = $crate::variadic::Slots::read(COUNT);
            let call = $crate::call::Incoming::<COUNT>::receive(known_as);
            let mut slots = call.arguments.into_iter();
            // SAFETY: the named arguments come first in the list, and a body touches only what the
            // function's contract has the caller provide.
            call.reply::<$result>(unsafe {
                $(let $parameter = <$type as $crate::call::Value>::from_raw(
                    *(list.next_integer() as *const _),
                    slots.next().unwrap_or(bsan_abi::Provenance::UNKNOWN),
                );)*
                #[allow(unused_mut)]
                let mut $unnamed =
                    $crate::variadic::Unnamed::of_call(*list, &unnamed, call.is_checked);
                $body
            })
        }
        $crate::arch::variadic_entry!($name);
    )*};
}
pub(crate) use variadic_interceptors;
