//! SQLite or PostgreSQL, behind one set of queries.

mod migrations;
mod query;

use std::path::Path;
use std::str::FromStr;
use std::time::Duration;

use purlin_core::{Error, ErrorClass};
use purlin_platform::access;
use sqlx::postgres::{PgConnectOptions, PgPoolOptions};
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous};
use sqlx::{ConnectOptions, Connection, PgPool, Postgres, Sqlite, SqlitePool, Transaction};
use tokio::sync::Mutex;

pub(crate) use self::query::sql;
pub use self::query::{Argument, Row, Sql, json};
use crate::keys::random_text;
use crate::refusal::{Refusal, Result};

const CONNECTIONS: u32 = 12;
const PATIENCE: Duration = Duration::from_secs(30);

/// A pool, or a transaction. Inside a transaction, use nothing else: SQLite has one writer.
pub enum Db {
    Sqlite(SqlitePool),
    Postgres(PgPool),
    InSqlite(Mutex<Transaction<'static, Sqlite>>),
    InPostgres(Mutex<Transaction<'static, Postgres>>),
}

impl Db {
    pub async fn sqlite(path: &Path) -> Result<Self> {
        // SQLite gives its other files the same mode.
        access::open_private(path)?;
        let options = SqliteConnectOptions::new()
            .filename(path)
            .journal_mode(SqliteJournalMode::Wal)
            // A journal's batch must be durable once it is acknowledged.
            .synchronous(SqliteSynchronous::Full)
            // A secret that is erased from a file must not live on in a free page.
            .pragma("secure_delete", "ON")
            .busy_timeout(PATIENCE)
            .disable_statement_logging();
        let pool = SqlitePoolOptions::new().max_connections(CONNECTIONS).test_before_acquire(false);
        Ok(Self::Sqlite(pool.connect_with(options).await?))
    }

    pub async fn postgres(url: &str) -> Result<Self> {
        let is_postgres = url.starts_with("postgres://") || url.starts_with("postgresql://");
        // The parser's error is dropped, because it could quote the password.
        let options = PgConnectOptions::from_str(url).ok().filter(|_| is_postgres).ok_or_else(|| {
            Error::new("the database's URL is malformed")
                .hint("write postgres://USER@HOST/DATABASE")
                .class(ErrorClass::Usage)
        })?;
        let options = options.disable_statement_logging();
        // A pool would keep trying, and then say only that its time was up.
        let first = tokio::time::timeout(PATIENCE, options.connect()).await;
        first.map_err(|_| Refusal::fault("the database does not answer"))??.close().await?;
        let pool = PgPoolOptions::new().max_connections(CONNECTIONS).acquire_timeout(PATIENCE);
        Ok(Self::Postgres(pool.connect_lazy_with(options)))
    }

    /// Returns PostgreSQL's port if a deployment could connect without the password. Trying a wrong one tells.
    pub async fn port_without_password(&self) -> Result<Option<u16>> {
        let Self::Postgres(pool) = self else { return Ok(None) };
        let options = PgConnectOptions::clone(&pool.connect_options()).password(&random_text()?);
        if options.get_socket().is_some() || options.get_host().starts_with('/') {
            return Ok(None);
        }
        // A pooler reports a wrong password as a violation of the protocol.
        let is_refusal = |code: &str| code.starts_with("28") || code == "08P01";
        match tokio::time::timeout(PATIENCE, options.connect()).await {
            Ok(Err(sqlx::Error::Database(error))) if error.code().is_some_and(|code| is_refusal(&code)) => {
                return Ok(None);
            }
            Ok(Ok(connection)) => connection.close().await?,
            // No answer is no proof that it asks for one.
            _ => {}
        }
        Ok(Some(options.get_port()))
    }

    pub async fn begin(&self) -> Result<Self> {
        match self {
            Self::Sqlite(pool) => Ok(Self::InSqlite(pool.begin_with("BEGIN IMMEDIATE").await?.into())),
            Self::Postgres(pool) => Ok(Self::InPostgres(pool.begin().await?.into())),
            _ => Err(Refusal::fault("a transaction was begun inside another")),
        }
    }

    /// A transaction that is dropped instead is rolled back.
    pub async fn commit(self) -> Result<()> {
        match self {
            Self::InSqlite(transaction) => Ok(transaction.into_inner().commit().await?),
            Self::InPostgres(transaction) => Ok(transaction.into_inner().commit().await?),
            _ => Ok(()),
        }
    }

    /// SQLite then folds its log into the one file.
    pub async fn close(&self) {
        match self {
            Self::Sqlite(pool) => pool.close().await,
            Self::Postgres(pool) => pool.close().await,
            _ => {}
        }
    }

    /// SQLite's log has earlier versions of rows until it is emptied.
    pub async fn drop_old_rows(&self) -> Result<()> {
        if self.is_postgres() { Ok(()) } else { sql!("PRAGMA wal_checkpoint(TRUNCATE)").run(self).await }
    }

    pub fn is_postgres(&self) -> bool {
        matches!(self, Self::Postgres(_) | Self::InPostgres(_))
    }
}
