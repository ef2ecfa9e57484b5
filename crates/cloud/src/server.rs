//! The client of a purlin server.

use std::time::{Duration, Instant};

use purlin_core::address::is_loopback;
use purlin_core::diagnostic::with_causes;
use purlin_core::{Error, Result};
use reqwest::header::{CONTENT_TYPE, HeaderMap};
use reqwest::redirect::Policy;
use reqwest::{Client, Method, RequestBuilder};
use serde::Serialize;
use serde::de::DeserializeOwned;
use url::Url;

/// Starts every token that a server gives out.
pub const TOKEN_PREFIX: &str = "pur_";
/// On every answer, so that a proxy's "not found" is never taken for a missing file.
pub const API_HEADER: &str = "purlin-api";
pub const VERSION_HEADER: &str = "purlin-version";
pub const MODIFIED_HEADER: &str = "purlin-modified";
/// The secrets provider whose keys the backend's server holds.
pub const KEYS_URL: &str = "purlin://server";

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// Generous, since it also covers the upload of a large state or project.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(300);
/// Long enough for a load balancer to notice that one of its servers has gone.
const PATIENCE: Duration = Duration::from_secs(20);
const PAUSE: Duration = Duration::from_millis(250);

#[derive(Clone)]
pub struct Server {
    base: Url,
    token: Option<String>,
    client: Client,
}

pub struct Answer {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

/// Why there is no answer from the server itself.
pub struct Silence {
    pub why: String,
    pub may_pass: bool,
}

impl Server {
    /// Sends nothing yet. Without TLS, only this machine is allowed, unless `allows_http`.
    pub fn new(url: &str, allows_http: bool) -> Result<Self> {
        let is_plain = |url: &Url| {
            matches!(url.scheme(), "http" | "https")
                && (url.username(), url.password(), url.query(), url.fragment()) == ("", None, None, None)
        };
        let base = Url::parse(url).ok().filter(is_plain).ok_or_else(|| {
            Error::new("the server's URL is malformed")
                .hint("write https://HOST, with no user and no options")
        })?;
        if base.scheme() == "http" && !is_loopback(&base) && !allows_http {
            return Err(Error::new(format!("tokens and keys would travel to {base} in clear"))
                .hint("use https://, or set PURLIN_ALLOW_HTTP=true on a network that you trust"));
        }
        let mut client = Client::builder()
            .timeout(REQUEST_TIMEOUT)
            .connect_timeout(CONNECT_TIMEOUT)
            .redirect(Policy::none())
            .user_agent("purlin");
        if is_loopback(&base) {
            client = client.no_proxy();
        }
        if base.scheme() == "http" {
            // Reading the system's authorities would take longer than most commands do.
            client = client.tls_certs_only([]);
        }
        let client = client.build().map_err(|error| Error::new(with_causes(&error)))?;
        Ok(Self { base, token: None, client })
    }

    pub fn with_token(self, token: &str) -> Self {
        Self { token: Some(token.trim().to_owned()), ..self }
    }

    /// Without a last slash.
    pub fn url(&self) -> &str {
        self.base.as_str().trim_end_matches('/')
    }

    /// `path` is below `/api`.
    pub fn request(&self, method: Method, path: &str, query: &[(&str, &str)]) -> RequestBuilder {
        let mut url = self.base.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().push("api").extend(path.split('/'));
        }
        for (name, value) in query {
            url.query_pairs_mut().append_pair(name, value);
        }
        let request = self.client.request(method, url);
        match &self.token {
            Some(token) => request.bearer_auth(token),
            None => request,
        }
    }

    pub fn get<T: DeserializeOwned>(&self, path: &str, query: &[(&str, &str)]) -> Result<T> {
        self.send(self.request(Method::GET, path, query), true)?.json()
    }

    /// It is sent again after a silence, so doing it twice must do no harm.
    pub fn post<T: DeserializeOwned>(&self, path: &str, body: &impl Serialize) -> Result<T> {
        self.send(with_json(self.request(Method::POST, path, &[]), body)?, true)?.json()
    }

    /// Fails unless the server has done it.
    pub fn send(&self, request: RequestBuilder, may_repeat: bool) -> Result<Answer> {
        let started = Instant::now();
        loop {
            let copy = request
                .try_clone()
                .ok_or_else(|| Error::new("the token has a character that cannot be sent"))?;
            let has_time = started.elapsed() < PATIENCE;
            match crate::block_on(exchange(copy)) {
                Ok(answer) if answer.status < 300 => return Ok(answer),
                Ok(answer) if has_time && (answer.status == 429 || may_repeat && answer.status == 503) => {}
                Ok(answer) => return Err(answer.refusal()),
                Err(silence) if has_time && may_repeat && silence.may_pass => {}
                Err(Silence { why, .. }) => {
                    return Err(Error::new(format!("cannot reach {}: {why}", self.url()))
                        .hint("check the server's address, and that it is up"));
                }
            }
            std::thread::sleep(PAUSE);
        }
    }
}

pub fn with_json(request: RequestBuilder, body: &impl Serialize) -> Result<RequestBuilder> {
    let json = serde_json::to_vec(body).map_err(|error| Error::new(error.to_string()))?;
    Ok(request.header(CONTENT_TYPE, "application/json").body(json))
}

/// One try.
pub async fn exchange(request: RequestBuilder) -> Result<Answer, Silence> {
    let broken = |error: reqwest::Error| {
        let is_ours = error.is_builder();
        let why = with_causes(&error.without_url());
        Silence { may_pass: !is_ours && !why.contains("certificate"), why }
    };
    let response = request.send().await.map_err(broken)?;
    let (status, headers) = (response.status().as_u16(), response.headers().clone());
    if !headers.contains_key(API_HEADER) {
        return Err(Silence {
            why: format!("something that is not a purlin server answered {status}"),
            may_pass: matches!(status, 408 | 429 | 500 | 502..=504),
        });
    }
    Ok(Answer { status, headers, body: response.bytes().await.map_err(broken)?.into() })
}

impl Answer {
    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_slice(&self.body).map_err(|error| {
            Error::new(format!("the server's answer is malformed at column {}", error.column()))
                .hint("use a purlin as new as the server")
        })
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    pub fn refusal(&self) -> Error {
        let json: serde_json::Value = self.json().unwrap_or_default();
        let text = |key: &str| json[key].as_str().map(str::to_owned);
        Error::new(text("message").unwrap_or_else(|| format!("the server answered {}", self.status)))
            .maybe_hint(text("hint"))
    }
}
