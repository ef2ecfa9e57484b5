//! The engine in-process, against a fake cloud.

mod fakes;
mod random;
mod scenarios;
