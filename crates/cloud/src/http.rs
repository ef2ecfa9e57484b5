//! One call to a service that answers in JSON, with time limits, retries, and errors that hold no credential.

use std::time::Duration;

use backon::{BlockingRetryable, ExponentialBuilder};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use purlin_core::address::is_loopback;
use purlin_core::diagnostic::with_causes;
use purlin_core::redact::MASK;
use purlin_core::{Error, Result};
use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use reqwest::redirect::Policy;
use reqwest::{Certificate, Client, Identity, Method, StatusCode};
use serde_json::Value as Json;
use url::Url;
use zeroize::Zeroizing;

const TIMEOUT: Duration = Duration::from_secs(15);
/// An instance's metadata service answers at once, and elsewhere its address swallows connections.
const METADATA_TIMEOUT: Duration = Duration::from_secs(1);
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const RETRIES: usize = 3;
const MAX_ANSWER: usize = 1 << 20;
const MAX_REASON: usize = 500;
/// Where Vault, AWS, Google, Azure and OAuth servers say what went wrong.
const REASONS: [&str; 7] =
    ["/errors/0", "/__type", "/message", "/Message", "/error/message", "/error", "/error_description"];

#[derive(Clone, Default)]
pub struct Tls {
    /// If there are any, these are trusted in place of the system's.
    pub authorities: Vec<Certificate>,
    pub identity: Option<Identity>,
    pub skips_verification: bool,
}

#[derive(Clone)]
pub struct Call {
    method: Method,
    pub url: Url,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
    pub tls: Tls,
    pub follows_redirect: bool,
    /// No more of the answer is read.
    pub most_bytes: usize,
    is_to_metadata: bool,
    /// A server may echo these in an error.
    secrets: Vec<String>,
}

pub struct Failure {
    /// `None` if the server did not answer.
    pub status: Option<StatusCode>,
    message: String,
    is_transient: bool,
}

impl Failure {
    /// Adds the hint if the server did not accept the caller.
    pub fn if_denied(self, hint: &str) -> Error {
        let is_denied = matches!(self.status, Some(StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN));
        Error::from(self).maybe_hint(is_denied.then(|| hint.to_owned()))
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        Error::new(failure.message)
    }
}

/// `base` with more parts in its path. `what` names the source of `base`, which may hold a password.
pub fn address<S: AsRef<str>>(what: &str, base: &str, path: impl IntoIterator<Item = S>) -> Result<Url> {
    let url = Url::parse(base).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let mut url = url.ok_or_else(|| Error::new(format!("{what} is not an http:// or https:// address")))?;
    if let Ok(mut segments) = url.path_segments_mut() {
        segments.pop_if_empty().extend(path);
    }
    Ok(url)
}

impl Call {
    pub fn get(url: Url) -> Self {
        Self {
            method: Method::GET,
            url,
            headers: HeaderMap::new(),
            body: Vec::new(),
            tls: Tls::default(),
            follows_redirect: false,
            most_bytes: MAX_ANSWER,
            is_to_metadata: false,
            secrets: Vec::new(),
        }
    }

    pub fn to_metadata(url: Url) -> Self {
        Self { is_to_metadata: true, ..Self::get(url) }
    }

    pub fn post(url: Url, content_type: &'static str, body: String) -> Self {
        let headers = HeaderMap::from_iter([(CONTENT_TYPE, HeaderValue::from_static(content_type))]);
        Self { method: Method::POST, headers, body: body.into_bytes(), ..Self::get(url) }
    }

    pub fn json(url: Url, body: &Json) -> Self {
        Self::post(url, "application/json", body.to_string())
    }

    pub fn form(url: Url, fields: &[(&str, &str)]) -> Self {
        let body = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish();
        Self::post(url, "application/x-www-form-urlencoded", body)
    }

    pub fn header(mut self, name: &str, value: &str) -> Result<Self> {
        let header = HeaderName::try_from(name).ok().zip(HeaderValue::from_str(value).ok());
        let (name, value) = header.ok_or_else(|| {
            Error::new(format!("the value for the header {name} has a character that cannot be sent"))
        })?;
        self.headers.insert(name, value);
        Ok(self)
    }

    pub fn bearer(self, token: &str) -> Result<Self> {
        self.hiding(token).header(AUTHORIZATION.as_str(), &format!("Bearer {token}"))
    }

    pub fn hiding(mut self, secret: &str) -> Self {
        self.secrets.extend(Some(secret.to_owned()).filter(|secret| !secret.is_empty()));
        self
    }

    pub fn send(&self) -> Result<Answer, Failure> {
        let pauses =
            ExponentialBuilder::new().with_min_delay(FIRST_PAUSE).with_max_times(RETRIES).with_jitter();
        let attempt = || self.attempt();
        attempt.retry(pauses).sleep(std::thread::sleep).when(|failure| failure.is_transient).call()
    }

    fn attempt(&self) -> Result<Answer, Failure> {
        let server = self.url.origin().ascii_serialization();
        match crate::block_on(self.clone().exchange()) {
            Ok((status, body)) if status.is_success() && body.len() > self.most_bytes => Err(Failure {
                status: Some(status),
                message: format!("the answer of {server} is larger than {} MiB", self.most_bytes >> 20),
                is_transient: false,
            }),
            Ok((status, body)) if status.is_success() => Ok(Answer { server, body: Zeroizing::new(body) }),
            Ok((status, body)) => {
                let reason = self.reason(&body);
                let is_transient = matches!(status.as_u16(), 408 | 412 | 429 | 500 | 502..=504)
                    || reason.contains("ThrottlingException");
                Err(Failure {
                    status: Some(status),
                    message: format!("{server} answered {status}{reason}"),
                    is_transient,
                })
            }
            Err(error) => {
                let is_broken_off = !error.is_builder() && !error.is_redirect();
                let reason = with_causes(&error.without_url());
                let is_transient = is_broken_off && !self.is_to_metadata && !reason.contains("certificate");
                Err(Failure {
                    status: None,
                    message: format!("cannot reach {server}: {reason}"),
                    is_transient,
                })
            }
        }
    }

    async fn exchange(self) -> reqwest::Result<(StatusCode, Vec<u8>)> {
        let request = self.client()?.request(self.method, self.url).headers(self.headers).body(self.body);
        let (mut response, mut body) = (request.send().await?, Vec::new());
        while body.len() <= self.most_bytes
            && let Some(chunk) = response.chunk().await?
        {
            body.extend_from_slice(&chunk);
        }
        Ok((response.status(), body))
    }

    fn client(&self) -> reqwest::Result<Client> {
        let (follows, is_plain) = (self.follows_redirect, self.url.scheme() == "http");
        let redirects = Policy::custom(move |hop| {
            let is_allowed =
                follows && hop.previous().len() == 1 && (is_plain || hop.url().scheme() == "https");
            if is_allowed { hop.follow() } else { hop.stop() }
        });
        let mut client = Client::builder()
            .timeout(TIMEOUT)
            .connect_timeout(if self.is_to_metadata { METADATA_TIMEOUT } else { TIMEOUT })
            .redirect(redirects)
            .referer(false)
            .user_agent("purlin")
            .tls_danger_accept_invalid_certs(self.tls.skips_verification);
        if !self.tls.authorities.is_empty() {
            client = client.tls_certs_only(self.tls.authorities.clone());
        }
        if let Some(identity) = &self.tls.identity {
            client = client.identity(identity.clone());
        }
        if self.is_to_metadata || is_loopback(&self.url) { client.no_proxy() } else { client }.build()
    }

    /// Each part follows a colon. A body that is not a known form of error is not shown at all.
    fn reason(&self, body: &[u8]) -> String {
        let json: Json = serde_json::from_slice(body).unwrap_or_default();
        let parts =
            REASONS.iter().filter_map(|place| json.pointer(place)?.as_str()).filter(|part| !part.is_empty());
        let reason: String = parts.map(|part| format!(": {part}")).collect();
        let reason = self.secrets.iter().fold(reason, |reason, secret| reason.replace(secret, MASK));
        let words: Vec<_> = reason
            .split(|c: char| c.is_whitespace() || c.is_control())
            .filter(|word| !word.is_empty())
            .collect();
        words.join(" ").chars().take(MAX_REASON).collect()
    }
}

pub struct Answer {
    server: String,
    pub body: Zeroizing<Vec<u8>>,
}

impl Answer {
    /// The text at a JSON pointer.
    pub fn text(&self, place: &str) -> Result<String> {
        let json: Json = serde_json::from_slice(&self.body).unwrap_or_default();
        json.pointer(place).and_then(Json::as_str).map(str::to_owned).ok_or_else(|| self.lacks(place))
    }

    /// Services differ in their alphabet of base64, and in their padding.
    pub fn bytes(&self, place: &str) -> Result<Vec<u8>> {
        decode_base64(&Zeroizing::new(self.text(place)?)).ok_or_else(|| self.lacks(place))
    }

    fn lacks(&self, place: &str) -> Error {
        Error::new(format!("the answer of {} has no valid `{}`", self.server, place.trim_start_matches('/')))
            .hint("check that this is the service's address")
    }
}

pub fn decode_base64(text: &str) -> Option<Vec<u8>> {
    BASE64_URL_SAFE_NO_PAD.decode(text.trim_end_matches('=').replace('+', "-").replace('/', "_")).ok()
}

/// The path comes from a file that others can edit, so it must not lead a request to another part of the service.
pub fn segments(path: &str) -> Result<Vec<String>> {
    let segments: Vec<_> =
        path.split('/').filter(|part| !matches!(*part, "" | ".")).map(str::to_owned).collect();
    if segments.iter().any(|part| part == "..") {
        Err(Error::new("it has `..` in a path"))
    } else {
        Ok(segments)
    }
}
