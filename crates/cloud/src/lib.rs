//! What the clients of cloud services share. This crate is internal to purlin.

pub mod aws;
mod background;

pub use background::{block_on, runtime};

use std::error::Error;

/// An error with its causes, on one line. Network clients keep what is worth knowing in the causes.
pub fn with_causes(error: &(dyn Error + 'static)) -> String {
    let mut text = error.to_string();
    for cause in std::iter::successors(error.source(), |&cause| cause.source()).map(ToString::to_string) {
        if !text.contains(&cause) {
            text = format!("{text}: {cause}");
        }
    }
    text
}
