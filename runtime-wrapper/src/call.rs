//! Both sides of the call protocol of [`Thread`], and the macro that writes interceptors.
//!
//! The fences keep the protocol's order, on which its safety against signal handlers rests.

use core::ffi::c_void;
use core::sync::atomic::{Ordering::SeqCst, compiler_fence};

use bsan_abi::{Provenance, Thread};

use crate::pointer::Pointer;

/// A call of one of the wrapper's functions, with the provenance of its first `N` arguments.
pub struct Incoming<const N: usize> {
    function: usize,
    pub is_checked: bool,
    pub arguments: [Provenance; N],
}

impl<const N: usize> Incoming<N> {
    /// An unchecked call leaves the slots alone: it may have come between a checked caller and its
    /// callee.
    #[inline(always)]
    pub fn receive(function: usize) -> Self {
        let thread = Thread::current();
        let mut arguments = core::array::from_fn(|index| thread.arguments[index].get());
        compiler_fence(SeqCst);
        let is_checked = thread.callee.get() == function;
        if is_checked {
            thread.callee.set(0);
        } else {
            arguments = [Provenance::UNKNOWN; N];
        }
        Self { function, is_checked, arguments }
    }

    #[inline(always)]
    pub fn reply<T: Value>(&self, result: T) -> T::Raw {
        if self.is_checked {
            let thread = Thread::current();
            thread.returner.set(self.function);
            compiler_fence(SeqCst);
            thread.returns[0].set(result.provenance());
        }
        result.into_raw()
    }
}

/// Calls `function`, which may or may not be checked, by way of `call`. Returns the result and the
/// provenance that it has if it is a pointer.
#[inline(always)]
pub fn call_out<T, const N: usize>(
    function: usize,
    arguments: [Provenance; N],
    call: impl FnOnce() -> T,
) -> (T, Provenance) {
    let thread = Thread::current();
    let site = thread.site.get();
    thread.returner.set(0);
    thread.callee.set(function);
    compiler_fence(SeqCst);
    thread.arguments.iter().zip(arguments).for_each(|(slot, argument)| slot.set(argument));
    compiler_fence(SeqCst);
    let result = call();
    compiler_fence(SeqCst);
    let returned = thread.returns[0].get();
    compiler_fence(SeqCst);
    let is_checked = thread.returner.get() == function;
    thread.callee.set(0);
    thread.site.set(site);
    (result, if is_checked { returned } else { Provenance::UNKNOWN })
}

/// An argument or result as an interceptor's body sees it.
pub trait Value: Copy {
    /// Its type in C.
    type Raw: Copy;
    fn from_raw(raw: Self::Raw, provenance: Provenance) -> Self;
    fn into_raw(self) -> Self::Raw;
    fn provenance(self) -> Provenance {
        Provenance::UNKNOWN
    }
}

impl Value for Pointer {
    type Raw = *mut c_void;
    fn from_raw(raw: Self::Raw, provenance: Provenance) -> Self {
        Self { address: raw as usize, provenance }
    }
    fn into_raw(self) -> Self::Raw {
        self.raw()
    }
    fn provenance(self) -> Provenance {
        self.provenance
    }
}

macro_rules! plain_values {
    ($($type:ty),*) => {$(
        impl Value for $type {
            type Raw = Self;
            fn from_raw(raw: Self, _: Provenance) -> Self {
                raw
            }
            fn into_raw(self) -> Self {
                self
            }
        }
    )*};
}
plain_values!((), i32, u32, isize, usize, f32, f64);

/// Defines a function that follows the call protocol as the function at address `$known_as`.
/// Every parameter must be an integer or a pointer, and so have a slot.
macro_rules! checked_function {
    (
        $(#[$attribute:meta])*
        fn $name:ident($($parameter:ident: $type:ty),*) -> $result:ty,
        known as $known_as:expr, |$call:ident| $body:block
    ) => {
        $(#[$attribute])*
        unsafe extern "C" fn $name(
            $($parameter: <$type as $crate::call::Value>::Raw),*
        ) -> <$result as $crate::call::Value>::Raw {
            const COUNT: usize = [$(stringify!($parameter)),*].len();
            let $call = $crate::call::Incoming::<COUNT>::receive($known_as as *const () as usize);
            let mut slots = $call.arguments.into_iter();
            $(let $parameter = <$type as $crate::call::Value>::from_raw(
                $parameter,
                slots.next().unwrap_or(bsan_abi::Provenance::UNKNOWN),
            );)*
            #[allow(unused_unsafe, clippy::redundant_closure_call)]
            // SAFETY: a body touches only what the function's contract has the caller provide.
            let result: $result = (|| unsafe { $body })();
            $call.reply(result)
        }
    };
}
pub(crate) use checked_function;

/// Defines the interceptors of libc functions. In each body, the closure named first calls libc's
/// function with the same arguments.
macro_rules! interceptors {
    ($real:ident; $(
        $(#[$attribute:meta])*
        fn $name:ident $(| $alias:ident)* ($($parameters:tt)*) -> $result:ty $body:block
    )*) => {$(
        $crate::call::interceptors!(@each $real [$name $($alias)*] ($($parameters)*) $result $body);
    )*};
    (@each $real:ident [$($name:ident)*] $parameters:tt $result:ty $body:block) => {
        $($crate::call::interceptors!(@one $real $name $parameters $result $body);)*
    };
    (@one $real:ident $name:ident ($($parameter:ident: $type:ty),* $(,)?) $result:ty $body:block) => {
        #[cfg(test)]
        $crate::call::register!($name);
        $crate::call::checked_function! {
            #[unsafe(export_name = concat!("__bsan_libc_", stringify!($name)))]
            fn $name($($parameter: $type),*) -> $result, known as $name, |call| {
                use $crate::call::Value;
                #[allow(clashing_extern_declarations)]
                unsafe extern "C" {
                    #[link_name = stringify!($name)]
                    fn original($($parameter: <$type as Value>::Raw),*) -> <$result as Value>::Raw;
                }
                #[allow(unused_variables)]
                let $real = || {
                    let raw = original($($parameter.into_raw()),*);
                    <$result>::from_raw(raw, bsan_abi::Provenance::UNKNOWN)
                };
                $body
            }
        }
    };
}
pub(crate) use interceptors;

/// Adds an interceptor's name to a section that a test reads.
#[cfg(test)]
macro_rules! register {
    ($name:ident) => {
        const _: () = {
            #[used]
            #[unsafe(link_section = "bsan_interceptors")]
            static NAME: &str = stringify!($name);
        };
    };
}
#[cfg(test)]
pub(crate) use register;
