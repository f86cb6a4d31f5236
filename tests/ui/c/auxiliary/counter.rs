#[unsafe(no_mangle)]
extern "C" fn counter_new() -> Box<u32> {
    Box::new(0)
}

#[unsafe(no_mangle)]
extern "C" fn counter_add(counter: &mut u32) -> *const u32 {
    *counter += std::thread::spawn(|| 1).join().unwrap();
    counter
}

#[unsafe(no_mangle)]
extern "C" fn counter_free(_counter: Box<u32>) {}
