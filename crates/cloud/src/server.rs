//! The client of a purlin server.

use std::time::Duration;

use purlin_core::{Error, Result, err};
use purlin_http::retry::{Patience, retry};
use purlin_http::{Failure, Redirects, block_on, is_loopback};
use reqwest::header::{CONTENT_TYPE, HeaderMap};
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

/// Generous, since it also covers the upload of a large state or project.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(300);
/// Long enough for a load balancer to notice that one of its servers has gone.
const PATIENCE: Patience = Patience::For(Duration::from_secs(20));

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
            return Err(err!("tokens and keys would travel to {base} in clear")
                .hint("use https://, or set PURLIN_ALLOW_HTTP=true on a network that you trust"));
        }
        let client = purlin_http::client(&base, Redirects::None).timeout(REQUEST_TIMEOUT).build();
        Ok(Self { base, token: None, client: client.map_err(Failure::of_client)? })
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
        let attempt = move || {
            let copy = request.try_clone();
            async move {
                let copy = copy.ok_or_else(|| Error::new("the token has a character that cannot be sent"))?;
                exchange(copy).await.map_err(|failure| {
                    let is_transient = match failure.status {
                        Some(status) => status == 429 || may_repeat && status == 503,
                        None => may_repeat && failure.is_transient,
                    };
                    Failure { is_transient, ..failure }
                })
            }
        };
        block_on(retry(PATIENCE, attempt)).map_err(|failure| match failure.status {
            Some(_) => failure.error,
            None => (failure.error.context(format!("cannot reach {}", self.url())))
                .hint("check the server's address, and that it is up"),
        })
    }
}

pub fn with_json(request: RequestBuilder, body: &impl Serialize) -> Result<RequestBuilder> {
    let json = serde_json::to_vec(body).map_err(|error| Error::new(error.to_string()))?;
    Ok(request.header(CONTENT_TYPE, "application/json").body(json))
}

/// One try. A failure has a status only if the server itself has refused.
pub async fn exchange(request: RequestBuilder) -> Result<Answer, Failure> {
    let response = request.send().await.map_err(Failure::of_client)?;
    let (status, headers) = (response.status().as_u16(), response.headers().clone());
    if !headers.contains_key(API_HEADER) {
        let error = err!("something that is not a purlin server answered {status}");
        return Err(Failure { status: None, ..Failure::answered(status, error) });
    }
    let answer = Answer { status, headers, body: response.bytes().await.map_err(Failure::of_client)?.into() };
    if status < 300 { Ok(answer) } else { Err(Failure::answered(status, answer.refusal())) }
}

impl Answer {
    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_slice(&self.body).map_err(|error| {
            err!("the server's answer is malformed at column {}", error.column())
                .hint("use a purlin as new as the server")
        })
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    fn refusal(&self) -> Error {
        let json: serde_json::Value = self.json().unwrap_or_default();
        let text = |key: &str| json[key].as_str().map(str::to_owned);
        Error::new(text("message").unwrap_or_else(|| format!("the server answered {}", self.status)))
            .maybe_hint(text("hint"))
    }
}
