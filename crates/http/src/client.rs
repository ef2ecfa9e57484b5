//! The settings that every request of purlin's starts from.

use std::time::Duration;

use reqwest::redirect::Policy;
use reqwest::{Client, ClientBuilder};
use url::Url;

use crate::{is_loopback, is_private};

pub const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_REDIRECTS: usize = 10;

#[derive(Clone, Copy, PartialEq)]
pub enum Redirects {
    None,
    /// For requests with a credential that must not reach another host.
    SameOrigin,
    /// But never from a private address to one where the answer could be changed on the way.
    Anywhere,
}

/// A client for the server at `url`. The caller adds a time limit that suits its requests.
pub fn client(url: &Url, redirects: Redirects) -> ClientBuilder {
    let start = url.clone();
    let policy = Policy::custom(move |hop| match redirects {
        Redirects::None => hop.stop(),
        Redirects::SameOrigin if hop.url().origin() != start.origin() => hop.stop(),
        _ if hop.previous().len() >= MAX_REDIRECTS || is_private(&start) && !is_private(hop.url()) => {
            hop.error("it redirects too often, or away from HTTPS")
        }
        _ => hop.follow(),
    });
    let mut builder = Client::builder().user_agent("purlin").referer(false).http1_only();
    if is_loopback(url) {
        builder = builder.no_proxy();
    }
    if url.scheme() == "http" && redirects != Redirects::Anywhere {
        // Reading the system's trusted roots would take longer than most commands do.
        builder = builder.tls_certs_only([]);
    }
    builder.redirect(policy).connect_timeout(CONNECT_TIMEOUT)
}
