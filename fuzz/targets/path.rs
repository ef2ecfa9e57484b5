#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| _ = purlin_fuzz::path(bytes));
