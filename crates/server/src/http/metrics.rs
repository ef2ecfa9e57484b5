//! Figures for Prometheus.

use std::time::Duration;

use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use crate::database::{Db, sql};
use crate::refusal::{Refusal, Result};

type Labels = Vec<(&'static str, String)>;

/// Those of this server. The rest are read from the database, and are the same on every one.
pub struct Metrics {
    requests: Family<Labels, Counter>,
    seconds: Family<Labels, Histogram>,
}

impl Default for Metrics {
    fn default() -> Self {
        let seconds = Family::<Labels, Histogram>::new_with_constructor(|| {
            Histogram::new(exponential_buckets(0.002, 2.5, 11))
        });
        Self { requests: Family::default(), seconds }
    }
}

impl Metrics {
    /// `route` is as in the table, so that no name of a user's becomes a label.
    pub fn note(&self, route: String, status: u16, took: Duration) {
        self.seconds.get_or_create(&vec![("route", route.clone())]).observe(took.as_secs_f64());
        self.requests.get_or_create(&vec![("route", route), ("status", status.to_string())]).inc();
    }

    pub async fn render(&self, db: &Db) -> Result<String> {
        let mut registry = Registry::with_prefix("purlin");
        registry.register("http_requests", "Requests answered", self.requests.clone());
        registry.register("http_request_seconds", "Time taken to answer", self.seconds.clone());
        let drift = "CASE WHEN drifted THEN 'drifted' ELSE 'steady' END";
        for (table, status, help) in [
            ("deployments", "status", "Deployments"),
            ("deliveries", "status", "Webhook deliveries of the last 30 days"),
            ("stacks", drift, "Stacks"),
        ] {
            let family = Family::<Labels, Gauge>::default();
            let counts = sql!(format!("SELECT {status}, count(*) FROM {table} GROUP BY 1"));
            for (status, count) in counts.all::<(String, i64)>(db).await? {
                family.get_or_create(&vec![("status", status)]).set(count);
            }
            registry.register(table, help, family);
        }
        let mut text = String::new();
        encode(&mut text, &registry).map_err(Refusal::fault)?;
        Ok(text)
    }
}
