//! How many provider calls may run at once: in all, and for a package or a type.

use purlin_core::schema::short_token;
use purlin_core::urn::package_of;
use tokio::sync::{Semaphore, SemaphorePermit};

pub(crate) struct Slots {
    all: Semaphore,
    /// By pattern, the narrowest first.
    limits: Vec<(String, Semaphore)>,
}

pub(crate) type Permit<'a> = Vec<SemaphorePermit<'a>>;

impl Slots {
    pub fn new(parallel: usize, limits: &[(String, usize)]) -> Self {
        let semaphore = |most: usize| Semaphore::new(most.clamp(1, Semaphore::MAX_PERMITS));
        let limits = limits.iter().map(|(pattern, most)| (short_token(pattern), semaphore(*most)));
        let mut limits = Vec::from_iter(limits);
        limits.sort_by_key(|(pattern, _)| std::cmp::Reverse(pattern.len()));
        Self { all: semaphore(parallel), limits }
    }

    /// The wider limits come last, so that a call held up by a narrow one keeps no other waiting.
    pub fn semaphores_for(&self, token: &str) -> Vec<&Semaphore> {
        let limits = self.limits.iter().filter(|(pattern, _)| covers(pattern, token));
        limits.map(|(_, semaphore)| semaphore).chain([&self.all]).collect()
    }
}

/// A pattern is a package, a type or function, or the start of one followed by `*`.
fn covers(pattern: &str, token: &str) -> bool {
    match pattern.strip_suffix('*') {
        Some(start) => token.starts_with(start) || short_token(token).starts_with(start),
        None => pattern == package_of(token) || pattern == short_token(token),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_type_is_covered_however_it_is_written() {
        let is_covered = |pattern| covers(&short_token(pattern), "aws:route53/record:Record");
        let covering = [
            "aws",
            "aws:*",
            "aws:route53:*",
            "aws:route53/*",
            "aws:route53:Record",
            "aws:route53/record:Record",
        ];
        assert!(covering.into_iter().all(is_covered));
        assert!(!["awsx", "aws:route53", "aws:route53:Zone", "aws:s3:*"].into_iter().any(is_covered));
    }
}
