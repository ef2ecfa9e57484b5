//! How many provider calls may run at once: in all, and for a package or a type.

use purlin_core::Record;
use purlin_core::program::Fault;
use purlin_core::schema::short_token;
use purlin_core::urn::package_of;
use tokio::sync::{Semaphore, SemaphorePermit};

use crate::Settings;
use crate::run::{Attempt, Run};
use crate::stopwatch::Account;

pub(crate) struct Slots {
    all: Semaphore,
    /// By pattern, the narrowest first.
    limits: Vec<(String, Semaphore)>,
}

pub(crate) type Permit<'a> = Vec<SemaphorePermit<'a>>;

impl Slots {
    pub fn new(settings: &Settings) -> Self {
        let semaphore = |most: usize| Semaphore::new(most.clamp(1, Semaphore::MAX_PERMITS));
        let limits = settings.limits.iter().map(|(pattern, most)| (short_token(pattern), semaphore(*most)));
        let mut limits = Vec::from_iter(limits);
        limits.sort_by_key(|(pattern, _)| std::cmp::Reverse(pattern.len()));
        Self { all: semaphore(settings.parallel), limits }
    }
}

/// A pattern is a package, a type or function, or the start of one followed by `*`.
fn covers(pattern: &str, token: &str) -> bool {
    match pattern.strip_suffix('*') {
        Some(start) => token.starts_with(start) || short_token(token).starts_with(start),
        None => pattern == package_of(token) || pattern == short_token(token),
    }
}

impl Run {
    /// The wider limits come last, so that a call held up by a narrow one keeps no other waiting.
    pub(crate) async fn permit(&self, token: &str) -> Attempt<Permit<'_>> {
        let limits = self.slots.limits.iter().filter(|(pattern, _)| covers(pattern, token));
        let mut permit = Permit::new();
        for semaphore in Vec::from_iter(limits.map(|(_, semaphore)| semaphore).chain([&self.slots.all])) {
            let _lap = (semaphore.available_permits() == 0).then(|| self.stopwatch.lap(Account::Queue));
            permit.push(semaphore.acquire().await.map_err(|_| Fault::Stopped)?);
        }
        Ok(permit)
    }

    /// Like `ask`, but a component has no provider to wait for.
    pub(crate) async fn consult<T>(
        &self,
        about: &Record,
        question: impl Future<Output = purlin_core::Result<T>>,
    ) -> Attempt<T> {
        if about.custom { self.ask(about.type_token.as_str(), question).await } else { Ok(question.await?) }
    }

    /// Makes a call that changes nothing, and so can be dropped when the run halts.
    pub(crate) async fn ask<T>(
        &self,
        token: &str,
        question: impl Future<Output = purlin_core::Result<T>>,
    ) -> Attempt<T> {
        let answer = async {
            let _permit = self.permit(token).await?;
            let _lap = self.stopwatch.call(token);
            Ok(question.await?)
        };
        self.halt.run_until_cancelled(answer).await.unwrap_or(Err(Fault::Stopped))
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
