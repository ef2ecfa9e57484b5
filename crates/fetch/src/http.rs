//! GET with retries and limits. No error holds a URL's password or query.

use std::fs::File;
use std::io::{Read, Seek, Write};
use std::path::Path;
use std::time::Duration;

use backon::{BlockingRetryable, ExponentialBuilder};
use purlin_core::Error;
use purlin_core::address::is_loopback;
use purlin_core::diagnostic::with_causes;
use reqwest::blocking::{Client, Response};
use reqwest::header::ACCEPT;
use reqwest::redirect::Policy;
use url::Url;

use crate::Progress;

const MAX_DOCUMENT: u64 = 32 << 20;
const MAX_DOWNLOAD: u64 = 4 << 30;
const MAX_REDIRECTS: usize = 10;
const RETRIES: usize = 4;
const FIRST_PAUSE: Duration = Duration::from_millis(100);
/// For a connection, and for each wait on data.
const TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub struct Request {
    pub url: Url,
    pub accept: &'static str,
    /// It does not follow a redirect to another host.
    pub token: Option<String>,
}

pub struct Failure {
    pub error: Error,
    pub status: Option<u16>,
    /// Whether the same request might succeed later.
    pub is_transient: bool,
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        failure.error
    }
}

impl Request {
    pub fn new(url: Url) -> Self {
        Self { url, accept: "*/*", token: None }
    }

    /// Also returns where it was found, which its links are relative to.
    pub fn text(&self) -> Result<(String, Url), Failure> {
        retry(|| {
            let (response, mut bytes) = (self.send()?, Vec::new());
            let at = response.url().clone();
            self.receive(response, &mut bytes, MAX_DOCUMENT, &|_, _| {})?;
            Ok((String::from_utf8_lossy(&bytes).into_owned(), at))
        })
    }

    /// The file has no name, so even a kill leaves nothing. It is in `folder` because `/tmp` is often small.
    pub fn download(&self, folder: &Path, progress: Progress) -> Result<File, Failure> {
        retry(|| {
            let local = |error: std::io::Error| self.failure(with_causes(&error), false);
            fs_err::create_dir_all(folder).map_err(local)?;
            let mut file = tempfile::tempfile_in(folder).map_err(local)?;
            self.receive(self.send()?, &mut file, MAX_DOWNLOAD, progress)?;
            file.rewind().map_err(local)?;
            Ok(file)
        })
    }

    fn send(&self) -> Result<Response, Failure> {
        let stays_private = is_private(&self.url);
        let redirects = Policy::custom(move |attempt| {
            match attempt.previous().len() < MAX_REDIRECTS && (!stays_private || is_private(attempt.url())) {
                true => attempt.follow(),
                false => attempt.error("it redirects too often, or away from HTTPS"),
            }
        });
        let builder =
            Client::builder().timeout(TIMEOUT).redirect(redirects).referer(false).user_agent("purlin");
        let send = || {
            let client = if is_loopback(&self.url) { builder.no_proxy() } else { builder }.build()?;
            let mut request = client.get(self.url.clone()).header(ACCEPT, self.accept);
            if let Some(token) = &self.token {
                request = request.bearer_auth(token);
            }
            request.send()?.error_for_status()
        };
        send().map_err(|error| {
            let (status, is_request) = (error.status().map(|status| status.as_u16()), error.is_request());
            let reason = with_causes(&error.without_url());
            let is_transient = match status {
                Some(status) => matches!(status, 408 | 429 | 500 | 502..=504),
                None => is_request && !reason.contains("certificate"),
            };
            Failure { status, ..self.failure(reason, is_transient) }
        })
    }

    fn receive(
        &self,
        mut response: Response,
        sink: &mut dyn Write,
        limit: u64,
        progress: Progress,
    ) -> Result<(), Failure> {
        let (total, mut done, mut buffer) = (response.content_length(), 0, vec![0; 1 << 16]);
        loop {
            if done.max(total.unwrap_or(0)) > limit {
                return Err(self.failure(format!("it is larger than {} MB", limit >> 20), false));
            }
            progress(done, total);
            let length = response
                .read(&mut buffer)
                .map_err(|_| self.failure(format!("the download broke off after {done} bytes"), true))?;
            if length == 0 {
                return Ok(());
            }
            sink.write_all(&buffer[..length]).map_err(|error| self.failure(with_causes(&error), false))?;
            done += length as u64;
        }
    }

    fn failure(&self, reason: String, is_transient: bool) -> Failure {
        let error = Error::new(format!("cannot get {}: {reason}", shown(&self.url)));
        Failure { error, status: None, is_transient }
    }
}

fn retry<T>(attempt: impl FnMut() -> Result<T, Failure>) -> Result<T, Failure> {
    let pauses = ExponentialBuilder::new().with_min_delay(FIRST_PAUSE).with_max_times(RETRIES).with_jitter();
    attempt.retry(pauses).sleep(std::thread::sleep).when(|failure| failure.is_transient).call()
}

/// Without the user, the password and the query.
pub fn shown(url: &Url) -> String {
    format!("{}{}", url.origin().ascii_serialization(), url.path())
}

/// Whether nobody on the way could change the answer.
pub fn is_private(url: &Url) -> bool {
    url.scheme() == "https" || (url.scheme() == "http" && is_loopback(url))
}
