//! The engine in-process, against a fake cloud. docs/simulator.md says what every run is checked for.

mod cloud;
mod identity;
mod interrupted;
mod order;
mod planned;
mod program;
mod promises;
mod refactoring;
mod scenarios;
mod simulator;
mod success;
mod tangles;
mod unreached;
mod world;
