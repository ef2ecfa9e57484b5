//! Requests to GitHub's or GitLab's API, with paging, rate limits and retries.

use std::collections::HashSet;
use std::time::Duration;

use purlin_core::address::is_loopback;
use purlin_core::diagnostic::with_causes;
use purlin_core::redact::MASK;
use purlin_core::{Error, Result};
use reqwest::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue, LINK};
use reqwest::redirect::Policy;
use reqwest::{Method, StatusCode, blocking};
use serde_json::Value as Json;
use url::Url;

use super::Service;

const TIMEOUT: Duration = Duration::from_secs(30);
const ATTEMPTS: usize = 4;
const LONGEST_WAIT: u64 = 300;
/// What GitHub asks for when it names no time.
const USUAL_WAIT: u64 = 60;
const MOST_PAGES: usize = 1000;
const MAX_REASON: usize = 300;

pub struct Client<'a> {
    http: blocking::Client,
    base: Url,
    token: String,
    on_wait: &'a dyn Fn(String),
}

pub struct Failure {
    /// `None` if there was no answer.
    pub status: Option<StatusCode>,
    pub is_limited: bool,
    message: String,
}

impl<'a> Client<'a> {
    pub fn new(service: Service, api: &str, token: &str, on_wait: &'a dyn Fn(String)) -> Result<Self> {
        let base = purlin_cloud::http::address("the API's address", api, [""])?;
        let (name, value, accept) = match service {
            Service::GitHub => (AUTHORIZATION, format!("Bearer {token}"), "application/vnd.github+json"),
            Service::GitLab => {
                (HeaderName::from_static("private-token"), token.to_owned(), "application/json")
            }
        };
        let value = HeaderValue::from_str(&value)
            .map_err(|_| Error::new("the token has a character that cannot be sent"))?;
        let origin = base.origin();
        // A renamed repository is redirected, and the token must not follow to another host.
        let redirects = Policy::custom(move |hop| {
            if hop.url().origin() == origin && hop.previous().len() < 4 { hop.follow() } else { hop.stop() }
        });
        let builder = blocking::Client::builder()
            .default_headers(HeaderMap::from_iter([
                (name, value),
                (ACCEPT, HeaderValue::from_static(accept)),
            ]))
            .user_agent("purlin")
            .redirect(redirects)
            .timeout(TIMEOUT);
        let builder = if is_loopback(&base) { builder.no_proxy() } else { builder };
        let http = builder.build().map_err(|error| Error::new(with_causes(&error)))?;
        Ok(Self { http, base, token: token.to_owned(), on_wait })
    }

    pub fn get(&self, path: &str) -> Result<Json, Failure> {
        self.exchange(Method::GET, &self.url(path), None).map(|(json, _)| json)
    }

    pub fn send(&self, method: Method, path: &str, content: &Json) -> Result<Json, Failure> {
        self.exchange(method, &self.url(path), Some(content)).map(|(json, _)| json)
    }

    /// The first item of a paged list that passes the test.
    pub fn search(&self, path: &str, test: impl Fn(&Json) -> bool) -> Result<Option<Json>> {
        let (mut url, mut seen) = (self.url(&format!("{path}?per_page=100")), HashSet::new());
        while seen.insert(url.clone()) && seen.len() <= MOST_PAGES {
            let (page, headers) = self.exchange(Method::GET, &url, None)?;
            let items = page.as_array().ok_or_else(|| {
                Error::new(format!("{} did not answer with a list of comments", self.server()))
                    .hint("check the API's address")
            })?;
            if let Some(found) = items.iter().find(|item| test(item)) {
                return Ok(Some(found.clone()));
            }
            // Only the query is taken, so that a link cannot lead the token elsewhere.
            let Some(query) = next_page(&headers) else { return Ok(None) };
            url.set_query(Some(&query));
        }
        Err(Error::new(format!("the pages of comments at {} do not end", self.server())))
    }

    fn url(&self, path: &str) -> Url {
        self.base.join(path).unwrap_or_else(|_| self.base.clone())
    }

    fn server(&self) -> String {
        self.base.origin().ascii_serialization()
    }

    /// A post is repeated only after a rate limit, when it is sure not to have landed.
    fn exchange(
        &self,
        method: Method,
        url: &Url,
        content: Option<&Json>,
    ) -> Result<(Json, HeaderMap), Failure> {
        let mut attempts = 1..ATTEMPTS;
        loop {
            let (failure, wait) = match self.attempt(method.clone(), url, content) {
                Ok(answer) => return Ok(answer),
                Err(failed) => failed,
            };
            match (attempts.next(), wait) {
                (Some(_), Some(seconds @ ..=LONGEST_WAIT)) => {
                    (self.on_wait)(format!(
                        "{} limits the rate of requests, so waiting {seconds}s",
                        self.server()
                    ));
                    std::thread::sleep(Duration::from_secs(seconds));
                }
                (Some(attempt), None) if failure.is_transient() && method != Method::POST => pause(attempt),
                _ => return Err(failure),
            }
        }
    }

    /// A rate limit comes with the seconds to wait.
    fn attempt(
        &self,
        method: Method,
        url: &Url,
        content: Option<&Json>,
    ) -> Result<(Json, HeaderMap), (Failure, Option<u64>)> {
        let unanswered = |error: reqwest::Error| {
            let message = format!("cannot reach {}: {}", self.server(), with_causes(&error.without_url()));
            (Failure { status: None, is_limited: false, message }, None)
        };
        let mut request = self.http.request(method, url.clone());
        if let Some(content) = content {
            request = request.header(CONTENT_TYPE, "application/json").body(content.to_string());
        }
        let response = request.send().map_err(unanswered)?;
        let (status, headers) = (response.status(), response.headers().clone());
        let json: Json = serde_json::from_slice(&response.bytes().map_err(unanswered)?).unwrap_or_default();
        if status.is_success() {
            return Ok((json, headers));
        }
        let said = json
            .get("message")
            .or(json.get("error"))
            .map(|said| said.as_str().map_or(said.to_string(), str::to_owned));
        let reason: String =
            said.unwrap_or_default().replace(&self.token, MASK).chars().take(MAX_REASON).collect();
        let wait = wait_for(status, &headers, &reason);
        let when = wait.map(|seconds| format!(" (its rate limit ends in {seconds}s)")).unwrap_or_default();
        let message = format!(
            "{} answered {status}{}{reason}{when}",
            self.server(),
            if reason.is_empty() { "" } else { ": " }
        );
        Err((Failure { status: Some(status), is_limited: wait.is_some(), message }, wait))
    }
}

pub fn pause(attempt: usize) {
    std::thread::sleep(Duration::from_millis(250 << attempt));
}

fn wait_for(status: StatusCode, headers: &HeaderMap, reason: &str) -> Option<u64> {
    let number = |name: &str| headers.get(name)?.to_str().ok()?.trim().parse::<i64>().ok();
    let is_used_up =
        ["x-ratelimit-remaining", "ratelimit-remaining"].into_iter().any(|name| number(name) == Some(0));
    let is_limited = status == StatusCode::TOO_MANY_REQUESTS
        || status == StatusCode::FORBIDDEN
            && (is_used_up || number("retry-after").is_some() || reason.contains("rate limit"));
    let reset = number("x-ratelimit-reset").or_else(|| number("ratelimit-reset")).filter(|_| is_used_up);
    let seconds =
        number("retry-after").or(reset.map(|at| at.saturating_sub(jiff::Timestamp::now().as_second())));
    is_limited.then(|| seconds.map_or(USUAL_WAIT, |seconds| seconds.max(1).unsigned_abs()))
}

/// The query of the next page, from `Link` or from GitLab's own header.
fn next_page(headers: &HeaderMap) -> Option<String> {
    let text = |name: &str| headers.get(name)?.to_str().ok().filter(|text| !text.is_empty());
    let linked = || {
        let next = text(LINK.as_str())?.split('<').find(|link| link.contains("rel=\"next\""))?;
        Some(next.split_once('>')?.0.split_once('?')?.1.to_owned())
    };
    linked().or_else(|| Some(format!("per_page=100&page={}", text("x-next-page")?)))
}

impl Failure {
    pub fn is_transient(&self) -> bool {
        self.status.is_none_or(|status| status.is_server_error())
    }
}

impl From<Failure> for Error {
    fn from(Failure { status, is_limited, message }: Failure) -> Self {
        let hint = match status.map(|status| status.as_u16()) {
            _ if is_limited => Some("try again later"),
            Some(401) => Some("check the token"),
            Some(403) => {
                Some("the token needs `pull-requests: write` on GitHub, or the scope `api` on GitLab")
            }
            Some(404) => {
                Some("check the repository and the pull request's number, and that the token can see them")
            }
            _ => None,
        };
        Error::new(message).maybe_hint(hint.map(str::to_owned))
    }
}
