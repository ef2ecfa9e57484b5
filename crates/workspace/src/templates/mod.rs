//! Templates for new projects and policy packs.

pub mod catalog;
pub mod destination;
pub mod render;
pub mod template;
