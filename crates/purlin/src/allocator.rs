//! mimalloc, set to give freed memory back soon.

use std::ffi::{c_int, c_long};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// `mi_option_purge_delay`, which the crate does not name. mimalloc keeps the numbers of its options.
const PURGE_DELAY: c_int = 15;
/// With the usual second, a run's peak is the sum of its phases, and half as high again.
const PURGE_DELAY_MS: c_long = 10;

#[allow(unsafe_code)]
unsafe extern "C" {
    safe fn mi_option_set(option: c_int, value: c_long);
}

pub fn tune() {
    mi_option_set(PURGE_DELAY, PURGE_DELAY_MS);
}
