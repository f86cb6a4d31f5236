#[unsafe(no_mangle)]
extern "C" fn sum(count: usize) -> usize {
    let boxes: Vec<_> = (0..count).map(Box::new).collect();
    std::thread::spawn(move || boxes.iter().map(|number| **number).sum()).join().unwrap()
}

#[unsafe(no_mangle)]
extern "C" fn read_freed() -> u8 {
    let pointer = Box::into_raw(Box::new(1));
    drop(unsafe { Box::from_raw(pointer) });
    unsafe { *pointer } //~[library_is_checked] ERROR: use after free
}
