//! One call to a service that answers in JSON, with time limits, retries, and errors that hold no credential.

use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use purlin_core::redact::MASK;
use purlin_core::{Error, Result, err};
use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Certificate, Client, Identity, Method, StatusCode};
use serde_json::Value as Json;
use url::Url;
use zeroize::Zeroizing;

use crate::retry::{Failure, USUAL_PATIENCE, retry};
use crate::{Redirects, block_on, client};

const TIMEOUT: Duration = Duration::from_secs(15);
/// An instance's metadata service answers at once, and elsewhere its address swallows connections.
const METADATA_TIMEOUT: Duration = Duration::from_secs(1);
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
    pub method: Method,
    pub url: Url,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
    pub tls: Tls,
    pub redirects: Redirects,
    pub timeout: Duration,
    /// No more of the answer is read.
    pub most_bytes: usize,
    /// It goes to an instance's metadata service.
    pub is_to_metadata: bool,
    /// A server may echo these in an error.
    secrets: Vec<String>,
}

impl Call {
    pub fn get(url: Url) -> Self {
        Self {
            method: Method::GET,
            url,
            headers: HeaderMap::new(),
            body: Vec::new(),
            tls: Tls::default(),
            redirects: Redirects::None,
            timeout: TIMEOUT,
            most_bytes: MAX_ANSWER,
            is_to_metadata: false,
            secrets: Vec::new(),
        }
    }

    pub fn post(url: Url, content_type: &'static str, body: impl Into<Vec<u8>>) -> Self {
        let headers = HeaderMap::from_iter([(CONTENT_TYPE, HeaderValue::from_static(content_type))]);
        Self { method: Method::POST, headers, body: body.into(), ..Self::get(url) }
    }

    pub fn json(url: Url, body: &Json) -> Self {
        Self::post(url, "application/json", body.to_string())
    }

    pub fn header(mut self, name: &str, value: &str) -> Result<Self> {
        let header = HeaderName::try_from(name).ok().zip(HeaderValue::from_str(value).ok());
        let (name, value) = header
            .ok_or_else(|| err!("the value for the header {name} has a character that cannot be sent"))?;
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

    pub fn send(self) -> Result<Answer, Failure> {
        block_on(self.send_async())
    }

    pub async fn send_async(self) -> Result<Answer, Failure> {
        retry(USUAL_PATIENCE, || async { self.accept(self.exchange().await?) }).await
    }

    /// One try, which succeeds with any status.
    #[tracing::instrument(level = "debug", name = "request", skip_all, fields(method = %self.method, server = %self.server()))]
    pub async fn exchange(&self) -> Result<Answer, Failure> {
        let exchange = async {
            let request = self.client()?.request(self.method.clone(), self.url.clone());
            let mut response = request.headers(self.headers.clone()).body(self.body.clone()).send().await?;
            let mut body = Zeroizing::new(Vec::new());
            while body.len() <= self.most_bytes
                && let Some(chunk) = response.chunk().await?
            {
                body.extend_from_slice(&chunk);
            }
            let headers = response.headers().clone();
            Ok(Answer { server: self.server(), status: response.status(), headers, body })
        };
        let answer = exchange.await.map_err(|error| {
            let failure = Failure::of_client(error).context(format!("cannot reach {}", self.server()));
            Failure { is_transient: failure.is_transient && !self.is_to_metadata, ..failure }
        })?;
        if answer.status.is_success() && answer.body.len() > self.most_bytes {
            let most = self.most_bytes >> 20;
            return Err(err!("the answer of {} is larger than {most} MiB", answer.server).into());
        }
        Ok(answer)
    }

    /// Fails unless the answer has a status of success.
    pub fn accept(&self, answer: Answer) -> Result<Answer, Failure> {
        if answer.status.is_success() {
            return Ok(answer);
        }
        let (status, reason) = (answer.status, self.reason(&answer.json()));
        let mut failure =
            Failure::answered(status.as_u16(), err!("{} answered {status}{reason}", answer.server));
        // These are how Vault says that a replica lags, and how AWS says that it is busy.
        failure.is_transient |=
            status == StatusCode::PRECONDITION_FAILED || reason.contains("ThrottlingException");
        Err(failure)
    }

    pub fn server(&self) -> String {
        self.url.origin().ascii_serialization()
    }

    fn client(&self) -> reqwest::Result<Client> {
        let mut client = client(&self.url, self.redirects).timeout(self.timeout);
        if self.is_to_metadata {
            client = client.connect_timeout(METADATA_TIMEOUT).no_proxy();
        }
        if !self.tls.authorities.is_empty() {
            client = client.tls_certs_only(self.tls.authorities.clone());
        }
        if let Some(identity) = &self.tls.identity {
            client = client.identity(identity.clone());
        }
        client.tls_danger_accept_invalid_certs(self.tls.skips_verification).build()
    }

    /// Each part follows a colon. A body that is not a known form of error is not shown at all.
    fn reason(&self, json: &Json) -> String {
        let parts = REASONS.iter().filter_map(|place| json.pointer(place)?.as_str());
        let reason: String = parts.filter(|part| !part.is_empty()).map(|part| format!(": {part}")).collect();
        let reason = self.secrets.iter().fold(reason, |reason, secret| reason.replace(secret, MASK));
        let printable = reason.replace(char::is_control, " ");
        Vec::from_iter(printable.split_whitespace()).join(" ").chars().take(MAX_REASON).collect()
    }
}

pub struct Answer {
    server: String,
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Zeroizing<Vec<u8>>,
}

impl Answer {
    /// Null if the body is not JSON.
    pub fn json(&self) -> Json {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok().map(str::trim).filter(|text| !text.is_empty())
    }

    /// The text at a JSON pointer.
    pub fn text(&self, place: &str) -> Result<String> {
        self.json().pointer(place).and_then(Json::as_str).map(str::to_owned).ok_or_else(|| self.lacks(place))
    }

    /// Services differ in their alphabet of base64, and in their padding.
    pub fn bytes(&self, place: &str) -> Result<Vec<u8>> {
        decode_base64(&Zeroizing::new(self.text(place)?)).ok_or_else(|| self.lacks(place))
    }

    fn lacks(&self, place: &str) -> Error {
        err!("the answer of {} has no valid `{}`", self.server, place.trim_start_matches('/'))
            .hint("check that this is the service's address")
    }
}

pub fn decode_base64(text: &str) -> Option<Vec<u8>> {
    BASE64_URL_SAFE_NO_PAD.decode(text.trim_end_matches('=').replace('+', "-").replace('/', "_")).ok()
}
