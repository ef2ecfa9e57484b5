//! A moment: milliseconds in the database, and RFC 3339 elsewhere.

use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use utoipa::ToSchema;

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, sqlx::Type, ToSchema)]
#[sqlx(transparent)]
#[schema(value_type = String, format = DateTime)]
pub struct Time(pub i64);

pub const HOUR: i64 = 3600;
pub const DAY: i64 = 24 * HOUR;

impl Time {
    pub fn now() -> Self {
        Timestamp::now().into()
    }

    pub fn from_seconds(seconds: i64) -> Self {
        Self(seconds.saturating_mul(1000))
    }

    pub fn plus(self, seconds: i64) -> Self {
        Self(self.0.saturating_add(seconds.saturating_mul(1000)))
    }

    pub fn timestamp(self) -> Timestamp {
        Timestamp::from_millisecond(self.0).unwrap_or_default()
    }

    /// `3 min ago`, `in 2 days`.
    pub fn relative(self) -> String {
        let seconds = Self::now().0.saturating_sub(self.0) / 1000;
        let span = match seconds.abs() {
            ..60 => return if seconds < 0 { "in a moment" } else { "just now" }.into(),
            span @ ..HOUR => format!("{} min", span / 60),
            span if span < 2 * DAY => format!("{} h", span / HOUR),
            span => format!("{} days", span / DAY),
        };
        if seconds < 0 { format!("in {span}") } else { format!("{span} ago") }
    }
}

impl From<Timestamp> for Time {
    fn from(timestamp: Timestamp) -> Self {
        Self(timestamp.as_millisecond())
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.3}", self.timestamp())
    }
}

impl Serialize for Time {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Time {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        text.parse::<Timestamp>().map(Self::from).map_err(serde::de::Error::custom)
    }
}
