//! What a deployment on the server needs from this side.

pub mod packing;
pub(crate) mod rules;
