#![no_main]

libfuzzer_sys::fuzz_target!(|record: &[u8]| {
    records::Header::default().sum(record);
});
