//! Has the code in the manual compiled and run.
#![doc = include_str!("../../../docs/rust.md")]
#![allow(clippy::needless_doctest_main, clippy::test_attr_in_doctest)]
