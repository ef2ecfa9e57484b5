//! Keeps the machine's other users, and other sites in the browser, out of `purlin console`.

use std::net::SocketAddr;

use aws_lc_rs::constant_time::verify_slices_are_equal;
use aws_lc_rs::hmac;
use axum::response::{IntoResponse, Redirect, Response};
use purlin_platform::sockets;
use url::form_urlencoded;

use super::{Call, Untyped};
use crate::keys::random_text;
use crate::refusal::{Refusal, Result};

const PARAMETER: &str = "token";

pub struct ConsoleToken {
    token: String,
    /// Browsers keep cookies by host, so the name has the port, and two consoles do not sign each other out.
    cookie_name: String,
    cookie_key: hmac::Key,
    listener: SocketAddr,
}

impl ConsoleToken {
    pub fn new(listener: SocketAddr) -> Result<Self> {
        let cookie_name = format!("purlin_console_{}", listener.port());
        let cookie_key = hmac::Key::new(hmac::HMAC_SHA256, random_text()?.as_bytes());
        Ok(Self { token: random_text()?, cookie_name, cookie_key, listener })
    }

    /// A browser sends the cookie to other users' ports too, so it is good only for the user who got it.
    fn cookie_value(&self, user: Option<u32>) -> String {
        hex::encode(hmac::sign(&self.cookie_key, format!("{user:?}").as_bytes()))
    }

    pub fn address(&self, url: &str) -> String {
        format!("{url}/?{PARAMETER}={}", self.token)
    }

    /// A request with the token is answered with a cookie, and sent on to an address that does not have it.
    /// One with the cookie gets `None`, and goes on to its page.
    pub fn admit(&self, call: &Call) -> Result<Option<Response>> {
        check_host(call)?;
        let value = self.cookie_value(sockets::user_of(call.peer, self.listener));
        let (path, query) = call.path.split_once('?').unwrap_or((&call.path, ""));
        let (tokens, others): (Vec<_>, Vec<_>) =
            form_urlencoded::parse(query.as_bytes()).partition(|(name, _)| name == PARAMETER);
        if tokens.first().is_some_and(|(_, given)| is_same(given, &self.token)) {
            let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(others).finish();
            // To a browser, a path that starts with two slashes is another site.
            let mut target = format!("/{}", path.trim_start_matches(['/', '\\']));
            if !query.is_empty() {
                target = format!("{target}?{query}");
            }
            let cookie = format!("{}={value}; Path=/; HttpOnly; SameSite=Lax", self.cookie_name);
            let answer = Untyped(Redirect::to(&target).into_response()).with("set-cookie", &cookie)?;
            return Ok(Some(answer.with("referrer-policy", "no-referrer")?.0));
        }
        if call.cookie(&self.cookie_name).is_some_and(|given| is_same(given, &value)) {
            return Ok(None);
        }
        Err(Refusal::unidentified(
            "this console needs its token: open the whole address that `purlin console` printed",
        ))
    }
}

fn is_same(given: &str, secret: &str) -> bool {
    verify_slices_are_equal(given.as_bytes(), secret.as_bytes()).is_ok()
}

/// Another site could point its own name at this machine, and read the pages as its own.
fn check_host(call: &Call) -> Result<()> {
    let host = call.header("host").unwrap_or_default();
    match host.rsplit_once(':').map_or(host, |(name, _)| name) {
        "127.0.0.1" | "localhost" => Ok(()),
        _ => Err(Refusal::forbidden(format!("the console answers only at {}", call.app.settings.url))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_user_has_a_cookie_of_their_own() {
        let token = ConsoleToken::new("127.0.0.1:1".parse().unwrap()).unwrap();
        let [first, again, second, gone] =
            [Some(1), Some(1), Some(2), None].map(|user| token.cookie_value(user));
        assert!(first == again && first != second && first != gone);
    }
}
