//! Which failures are worth another try, and how long to pause before it.

use std::fmt::Display;
use std::time::{Duration, Instant};

use backon::{Backoff, BackoffBuilder, BlockingRetryable, ExponentialBuilder, Retryable};
use purlin_core::Error;
use purlin_core::diagnostic::with_causes;

pub const USUAL_PATIENCE: Patience = Patience::Tries(5);
const FIRST_PAUSE: Duration = Duration::from_millis(100);
/// Until a deadline, the longest pause is a sixteenth of the time, and no less than this.
const SHORT_PAUSE: Duration = Duration::from_millis(400);

#[derive(Clone, Copy)]
pub enum Patience {
    /// However long each takes, as a download that breaks off near its end does.
    Tries(usize),
    /// It counts from the first failure, since that try may itself have taken longer.
    For(Duration),
}

pub struct Failure {
    pub error: Error,
    /// `None` if the server did not answer.
    pub status: Option<u16>,
    /// Whether the same request might succeed later.
    pub is_transient: bool,
}

impl Failure {
    pub fn transient(error: Error) -> Self {
        Self { error, status: None, is_transient: true }
    }

    pub fn answered(status: u16, error: Error) -> Self {
        Self { error, status: Some(status), is_transient: matches!(status, 408 | 429 | 500 | 502..=504) }
    }

    /// The message leaves out the URL, which may hold a password.
    pub fn of_client(error: reqwest::Error) -> Self {
        let (status, is_broken_off) = (error.status(), !error.is_builder() && !error.is_redirect());
        let reason = with_causes(&error.without_url());
        let is_transient = is_broken_off && !reason.contains("certificate");
        match status {
            Some(status) => Self::answered(status.as_u16(), Error::new(reason)),
            None => Self { error: Error::new(reason), status: None, is_transient },
        }
    }

    pub fn context(self, context: impl Display) -> Self {
        Self { error: self.error.context(context), ..self }
    }

    /// Adds the hint if the server did not accept the caller.
    pub fn if_denied(self, hint: &str) -> Error {
        if matches!(self.status, Some(401 | 403)) { self.error.hint(hint) } else { self.error }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self { error, status: None, is_transient: false }
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        failure.error
    }
}

/// Repeats `attempt` while its failure is transient, for as long as `patience`.
pub async fn retry<T, F>(patience: Patience, attempt: impl FnMut() -> F) -> Result<T, Failure>
where
    F: Future<Output = Result<T, Failure>>,
{
    attempt.retry(pauses(patience)).when(|failure| failure.is_transient).notify(trace).await
}

pub fn retry_blocking<T>(
    patience: Patience,
    attempt: impl FnMut() -> Result<T, Failure>,
) -> Result<T, Failure> {
    attempt.retry(pauses(patience)).when(|failure| failure.is_transient).notify(trace).call()
}

fn pauses(patience: Patience) -> impl Backoff {
    let growing = ExponentialBuilder::new().with_min_delay(FIRST_PAUSE).with_jitter();
    let (pauses, time) = match patience {
        Patience::Tries(tries) => (growing.with_max_times(tries - 1), Duration::MAX),
        Patience::For(time) => (growing.without_max_times().with_max_delay(SHORT_PAUSE.max(time / 16)), time),
    };
    let mut first_failure = None;
    pauses.build().take_while(move |_| first_failure.get_or_insert_with(Instant::now).elapsed() < time)
}

fn trace(failure: &Failure, pause: Duration) {
    tracing::info!(error = %failure.error, ?pause, "trying again");
}
