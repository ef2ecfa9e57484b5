//! Requests to GitHub's or GitLab's API, with paging and rate limits.

use std::collections::HashSet;
use std::time::Duration;

use purlin_core::{Result, err};
use purlin_http::retry::{USUAL_PATIENCE, retry_blocking};
use purlin_http::{Answer, Call, Failure, Redirects, block_on};
use reqwest::Method;
use serde_json::Value as Json;
use url::Url;

use super::Service;

const TIMEOUT: Duration = Duration::from_secs(30);
const MOST_WAITS: usize = 3;
const LONGEST_WAIT: u64 = 300;
/// What GitHub asks for when it names no time.
const USUAL_WAIT: u64 = 60;
const MOST_PAGES: usize = 1000;
/// A page has a hundred comments, and GitLab allows each a megabyte.
const MAX_PAGE: usize = 128 << 20;

pub struct Client<'a> {
    /// A request for the API's root, with the token.
    root: Call,
    on_wait: &'a dyn Fn(String),
}

impl<'a> Client<'a> {
    pub fn new(service: Service, api: &str, token: &str, on_wait: &'a dyn Fn(String)) -> Result<Self> {
        let root = Call::get(purlin_http::address("the API's address", api, [""])?).hiding(token);
        let mut root = match service {
            Service::GitHub => root.bearer(token)?.header("accept", "application/vnd.github+json")?,
            Service::GitLab => root.header("private-token", token)?.header("accept", "application/json")?,
        };
        // A renamed repository is redirected, and the token must not follow to another host.
        (root.redirects, root.timeout, root.most_bytes) = (Redirects::SameOrigin, TIMEOUT, MAX_PAGE);
        Ok(Self { root, on_wait })
    }

    pub fn get(&self, path: &str) -> Result<Json, Failure> {
        Ok(self.get_at(&self.url(path))?.json())
    }

    /// It is repeated only after a rate limit, when it is sure not to have landed.
    pub fn send(&self, method: Method, path: &str, content: &Json) -> Result<Json, Failure> {
        let mut call = self.root.clone().header("content-type", "application/json")?;
        (call.method, call.url, call.body) = (method, self.url(path), content.to_string().into_bytes());
        Ok(self.exchange(&call)?.json())
    }

    /// The first item of a paged list that passes the test.
    pub fn search(&self, path: &str, test: impl Fn(&Json) -> bool) -> Result<Option<Json>> {
        let (mut url, mut seen) = (self.url(&format!("{path}?per_page=100")), HashSet::new());
        while seen.insert(url.clone()) && seen.len() <= MOST_PAGES {
            let page = self.get_at(&url)?;
            let Json::Array(items) = page.json() else {
                return Err(err!("{} did not answer with a list of comments", self.root.server())
                    .hint("check the API's address"));
            };
            if let Some(found) = items.into_iter().find(&test) {
                return Ok(Some(found));
            }
            // Only the query is taken, so that a link cannot lead the token elsewhere.
            let Some(query) = next_page(&page) else { return Ok(None) };
            url.set_query(Some(&query));
        }
        Err(err!("the pages of comments at {} do not end", self.root.server()))
    }

    fn url(&self, path: &str) -> Url {
        self.root.url.join(path).unwrap_or_else(|_| self.root.url.clone())
    }

    fn get_at(&self, url: &Url) -> Result<Answer, Failure> {
        let mut call = self.root.clone();
        call.url = url.clone();
        retry_blocking(USUAL_PATIENCE, || self.exchange(&call))
    }

    /// Waits out rate limits. One that lasts too long is a failure without a status.
    fn exchange(&self, call: &Call) -> Result<Answer, Failure> {
        let mut waits = 0;
        loop {
            let copy = call.clone();
            let answer = block_on(async move { copy.exchange().await })?;
            match (rate_limit(&answer), call.accept(answer)) {
                (_, Ok(answer)) => return Ok(answer),
                (None, Err(failure)) => return Err(with_hint(failure)),
                (Some(seconds @ ..=LONGEST_WAIT), _) if waits < MOST_WAITS => {
                    let server = call.server();
                    (self.on_wait)(format!("{server} limits the rate of requests, so waiting {seconds}s"));
                    std::thread::sleep(Duration::from_secs(seconds));
                    waits += 1;
                }
                (Some(seconds), Err(Failure { error, .. })) => {
                    let error = err!("{error} (its rate limit ends in {seconds}s)");
                    return Err(error.hint("try again later").into());
                }
            }
        }
    }
}

/// The seconds to wait, if the answer says that too many requests were made.
fn rate_limit(answer: &Answer) -> Option<u64> {
    let number = |name: &str| answer.header(name)?.parse::<i64>().ok();
    let retry_after = number("retry-after");
    let is_used_up = number("x-ratelimit-remaining").or(number("ratelimit-remaining")) == Some(0);
    let says_so = || answer.text("/message").is_ok_and(|message| message.contains("rate limit"));
    if answer.status != 429 && !(answer.status == 403 && (is_used_up || retry_after.is_some() || says_so())) {
        return None;
    }
    let seconds = match (retry_after, number("x-ratelimit-reset").or(number("ratelimit-reset"))) {
        (Some(seconds), _) => seconds,
        (None, Some(reset)) if is_used_up => reset.saturating_sub(jiff::Timestamp::now().as_second()),
        _ => return Some(USUAL_WAIT),
    };
    Some(seconds.max(1).unsigned_abs())
}

/// The query of the next page, from `Link` or from GitLab's own header.
fn next_page(page: &Answer) -> Option<String> {
    let linked = || {
        let next = page.header("link")?.split('<').find(|link| link.contains("rel=\"next\""))?;
        Some(next.split_once('>')?.0.split_once('?')?.1.to_owned())
    };
    linked().or_else(|| Some(format!("per_page=100&page={}", page.header("x-next-page")?)))
}

fn with_hint(failure: Failure) -> Failure {
    let hint = match failure.status {
        Some(401) => "check the token",
        Some(403) => "the token needs `pull-requests: write` on GitHub, or the scope `api` on GitLab",
        Some(404) => "check the repository and the pull request's number, and that the token can see them",
        _ => return failure,
    };
    Failure { error: failure.error.hint(hint), ..failure }
}
