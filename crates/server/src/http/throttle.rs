//! How many requests each caller may make. Each server counts for itself.

use std::num::NonZeroU32;

use axum::http::StatusCode;
use governor::{DefaultKeyedRateLimiter, Quota, RateLimiter};

use crate::refusal::{Refusal, Result};

/// Sign-ins are limited by address, because each makes the server call out for a caller who has no token yet.
const SIGN_INS_PER_SECOND: u32 = 10;
/// A burst may be this many seconds' worth.
const BURST_SECONDS: u32 = 5;

pub struct Throttle {
    tokens: Option<Limit>,
    strangers: Option<Limit>,
}

struct Limit(u32, DefaultKeyedRateLimiter<String>);

impl Throttle {
    /// A rate of 0 is no limit.
    pub fn new(rate: u32) -> Self {
        Self { tokens: Limit::new(rate), strangers: Limit::new(SIGN_INS_PER_SECOND) }
    }

    pub fn check_token(&self, id: i64) -> Result<()> {
        let Some(limit) = &self.tokens else { return Ok(()) };
        limit.check(id.to_string(), "requests a second for one token")
    }

    pub fn check_sign_in(&self, address: &str) -> Result<()> {
        let Some(limit) = &self.strangers else { return Ok(()) };
        limit.check(address.into(), "sign-ins a second from one address")
    }

    pub fn tidy(&self) {
        for limit in self.tokens.iter().chain(&self.strangers) {
            limit.1.retain_recent();
        }
    }
}

impl Limit {
    fn new(rate: u32) -> Option<Self> {
        let quota = Quota::per_second(NonZeroU32::new(rate)?)
            .allow_burst(NonZeroU32::new(rate.saturating_mul(BURST_SECONDS))?);
        Some(Self(rate, RateLimiter::keyed(quota)))
    }

    fn check(&self, key: String, what: &str) -> Result<()> {
        self.1.check_key(&key).map_err(|_| {
            Refusal::new(StatusCode::TOO_MANY_REQUESTS, format!("the limit is {} {what}", self.0))
                .hint("try again in a moment")
        })
    }
}
