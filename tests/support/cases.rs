// Included by each Rust test program that holds several cases.

/// Defines `main`, which runs the case that the first argument names.
macro_rules! cases {
    ($($case:ident),+ $(,)?) => {
        fn main() {
            match std::env::args().nth(1).as_deref() {
                $(Some(stringify!($case)) => $case(),)+
                _ => panic!("name one of these cases: {}", stringify!($($case),+)),
            }
        }
    };
}

/// Makes the caller read a value. Unlike `black_box`, it shows nothing to unchecked code.
fn observe<T>(_value: T) {}
