
use std::convert::Infallible;
use std::hint::black_box;

fn main() {
    let byte = 0u8;
    let impossible = (&raw const byte).cast::<Infallible>();
    if black_box(true) {
        unsafe { match *impossible {} } //~ ERROR: unreachable
    }
}
