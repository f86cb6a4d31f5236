//! A violation that repeats is not searched for each time, which would take the square of the count.
//@ env: BSAN_OPTIONS=halt_on_error=0

fn main() {
    let live = Vec::from_iter((0..400_000).map(Box::new));
    for item in &live {
        let dead = Box::into_raw(Box::new([0_u8; 100]));
        drop(unsafe { Box::from_raw(dead) });
        std::hint::black_box((item, unsafe { (*dead)[50] })); //~ ERROR: use after free
    }
}
