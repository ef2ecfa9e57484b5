//! `postgres://HOST/DATABASE`: Pulumi's table, with a row for each file.

use std::collections::BTreeSet;
use std::sync::Mutex;

use async_trait::async_trait;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use jiff::Timestamp;
use purlin_core::diagnostic::with_causes;
use purlin_core::{Error, Result, lock};
use purlin_http::{CONNECT_TIMEOUT, Failure};
use sqlx::postgres::{PgArguments, PgConnectOptions, PgRow};
use sqlx::query::Query;
use sqlx::{AssertSqlSafe, ConnectOptions, PgConnection, Postgres, Row};
use tokio::sync::Semaphore;
use tokio::time::timeout;

use super::address::Address;
use super::{Condition, REQUEST_TIMEOUT, Reply, Service};
use crate::{Blob, Listing, Version};

const DEFAULT_TABLE: &str = "pulumi_state";
/// A team shares the server's connections, of which there are few.
const MAX_CONNECTIONS: usize = 2;
const CONNECTION_OPTIONS: [&str; 12] = [
    "sslmode",
    "sslrootcert",
    "sslcert",
    "sslkey",
    "host",
    "hostaddr",
    "port",
    "dbname",
    "user",
    "password",
    "application_name",
    "options",
];

/// A row's version is the time of its last write in microseconds, which each write moves on.
const VERSION: &str = "(extract(epoch FROM updated_at) * 1000000)::bigint";
const LATER: &str = "greatest(clock_timestamp(), old.updated_at + interval '1 microsecond')";
const UNDEFINED_TABLE: &str = "42P01";

pub struct Table {
    /// Checked to be a plain identifier, since it is written into queries.
    name: String,
    options: PgConnectOptions,
    idle: Mutex<Vec<PgConnection>>,
    turns: Semaphore,
}

impl Table {
    pub fn open(address: &mut Address) -> Result<Self> {
        // Pulumi leaves the name unquoted, so the server folds it.
        let name = address.option("table").unwrap_or(DEFAULT_TABLE.into()).to_ascii_lowercase();
        if !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
            return Err(Error::new("the table's name may have only letters, digits and underscores"));
        }
        address.ignore(&["connect_timeout", "statement_cache_capacity", "default_query_exec_mode"]);
        let mut url = address.url.clone();
        url.set_query(None);
        if address.url.query_pairs().any(|(name, value)| name == "sslrootcert" && value == "system") {
            url.query_pairs_mut().append_pair("sslmode", "verify-full");
        }
        for option in CONNECTION_OPTIONS {
            // The system's roots are always trusted, and the library would take `system` for a file.
            if let Some(value) =
                address.option(option).filter(|value| (option, &**value) != ("sslrootcert", "system"))
            {
                url.query_pairs_mut().append_pair(option, &value);
            }
        }
        let options = PgConnectOptions::from_url(&url).map_err(|error| Error::new(error.to_string()))?;
        // As in Pulumi, the rest are the server's settings, such as search_path.
        let settings = address.take_other_options();
        let options = if settings.is_empty() { options } else { options.options(settings) };
        let options = options.disable_statement_logging();
        Ok(Self { name, options, idle: Mutex::default(), turns: Semaphore::new(MAX_CONNECTIONS) })
    }

    fn query(&self, sql: &str) -> Query<'static, Postgres, PgArguments> {
        sqlx::query(AssertSqlSafe(sql.replace("{table}", &format!("\"{}\"", self.name))))
    }

    /// `None` if the table does not exist yet. A connection that has failed is not used again.
    async fn run(&self, query: Query<'_, Postgres, PgArguments>) -> Reply<Option<Vec<PgRow>>> {
        let silent = |_| Failure::transient(Error::new("the server did not answer in time"));
        let _turn = self.turns.acquire().await;
        let idle = lock(&self.idle).pop();
        let mut connection = match idle {
            Some(connection) => connection,
            None => {
                timeout(CONNECT_TIMEOUT, self.options.connect()).await.map_err(silent)?.map_err(explain)?
            }
        };
        let rows = match timeout(REQUEST_TIMEOUT, query.fetch_all(&mut connection)).await.map_err(silent)? {
            Err(sqlx::Error::Database(error)) if error.code().as_deref() == Some(UNDEFINED_TABLE) => None,
            rows => Some(rows.map_err(explain)?),
        };
        lock(&self.idle).push(connection);
        Ok(rows)
    }

    /// Only when there is something to write, so that reading needs no right to create.
    async fn create(&self) -> Reply<()> {
        let columns =
            "key text PRIMARY KEY, data json NOT NULL, updated_at timestamptz NOT NULL DEFAULT now()";
        self.run(self.query(&format!("CREATE TABLE IF NOT EXISTS {{table}} ({columns})"))).await?;
        let index = format!("\"{}_key_prefix_idx\" ON {{table}} (key text_pattern_ops)", self.name);
        self.run(self.query(&format!("CREATE INDEX IF NOT EXISTS {index}"))).await.map(drop)
    }
}

#[async_trait]
impl Service for Table {
    async fn get(&self, key: &str) -> Reply<Option<Blob>> {
        let query = self.query(&format!("SELECT {VERSION}, data->>'data' FROM {{table}} WHERE key = $1"));
        let Some(row) = self.run(query.bind(key)).await?.unwrap_or_default().pop() else { return Ok(None) };
        let bytes = BASE64_STANDARD.decode(row.try_get::<&str, _>(1).map_err(explain)?);
        Ok(Some(Blob {
            bytes: bytes.map_err(|_| Error::new("its row does not hold base64"))?,
            modified: Timestamp::from_microsecond(row.try_get(0).map_err(explain)?).unwrap_or_default(),
            version: version_of(&row)?,
        }))
    }

    async fn list(&self, folder: &str) -> Reply<Listing> {
        // These compare bytes whatever the collation, and `0` is the byte after the slash.
        let query =
            self.query(&format!("SELECT {VERSION}, key FROM {{table}} WHERE key ~>~ $1 AND key ~<~ $2"));
        let rows = self.run(query.bind(format!("{folder}/")).bind(format!("{folder}0"))).await?;
        let (mut listing, mut folders) = (Listing::default(), BTreeSet::new());
        for row in rows.unwrap_or_default() {
            let key = row.try_get::<&str, _>(1).map_err(explain)?;
            let rest = key.get(folder.len() + 1..).unwrap_or_default();
            match rest.split_once('/') {
                Some((inner, _)) => _ = folders.insert(inner.to_owned()),
                None => listing.add_file(rest.to_owned(), version_of(&row)?.generation),
            }
        }
        Ok(Listing { folders: folders.into_iter().collect(), ..listing })
    }

    async fn put(&self, key: &str, content: Bytes, condition: &Condition) -> Reply<Option<Version>> {
        let insert = "INSERT INTO {table} AS old (key, data) VALUES ($1, $2::json) ON CONFLICT (key)";
        let change = format!("SET data = $2::json, updated_at = {LATER}");
        let sql = match condition {
            Condition::Always => format!("{insert} DO UPDATE {change}"),
            Condition::Absent => format!("{insert} DO NOTHING"),
            Condition::Unchanged(_) => {
                format!("UPDATE {{table}} AS old {change} WHERE key = $1 AND {VERSION}::text = $3")
            }
        };
        let data = format!(r#"{{"data":"{}"}}"#, BASE64_STANDARD.encode(content));
        let mut query = self.query(&format!("{sql} RETURNING {VERSION}")).bind(key).bind(data);
        if let Condition::Unchanged(version) = condition {
            query = query.bind(version.generation.clone());
        }
        match self.run(query).await? {
            Some(rows) => rows.first().map(version_of).transpose(),
            None => self.create().await.and(Err(Failure::transient(Error::new("the table does not exist")))),
        }
    }

    async fn delete(&self, keys: &[String]) -> Reply<()> {
        self.run(self.query("DELETE FROM {table} WHERE key = ANY($1)").bind(keys)).await.map(drop)
    }
}

fn version_of(row: &PgRow) -> Reply<Version> {
    Ok(Version { tag: None, generation: Some(row.try_get::<i64, _>(0).map_err(explain)?.to_string()) })
}

fn explain(error: sqlx::Error) -> Failure {
    // Connections, conflicts, shutdowns, too many clients, a standby, and two who create the table at once.
    const TRANSIENT: [&str; 8] = ["08", "40", "57P", "53300", "25006", "23505", "42P07", "42710"];
    let (why, is_transient) = match &error {
        sqlx::Error::Database(refusal) => {
            let code = refusal.code().unwrap_or_default();
            (refusal.message().to_owned(), TRANSIENT.iter().any(|start| code.starts_with(start)))
        }
        _ => (with_causes(&error), matches!(error, sqlx::Error::Io(_) | sqlx::Error::Protocol(_))),
    };
    Failure { is_transient, ..Error::new(why).into() }
}
