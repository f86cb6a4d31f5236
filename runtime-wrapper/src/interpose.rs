//! The functions of libc that the wrapper takes the place of.

/// Defines weak replacements for libc functions, which unchecked code reaches too. Each body sees
/// its [`Incoming`] under the name given first.
macro_rules! interposers {
    ($call:ident; $(
        $(#[$attribute:meta])*
        fn $name:ident($($parameter:ident: $type:ty),* $(,)?) -> $result:ty $body:block
    )*) => {$(
        $crate::call::checked_function! {
            $(#[$attribute])*
            #[cfg_attr(test, allow(dead_code))]
            fn $name($($parameter: $type),*) -> $result, known as {
                #[allow(clashing_extern_declarations)]
                unsafe extern "C" {
                    #[link_name = stringify!($name)]
                    fn exported();
                }
                $crate::startup::ensure_started();
                exported
            }, |$call| $body
        }
        #[cfg(not(test))]
        $crate::arch::signed_jump!($name);
    )*};
}
pub(crate) use interposers;
