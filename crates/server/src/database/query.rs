//! A statement with `?` for each argument. Users' text goes only into arguments.

use serde::Serialize;
use serde_json::Value as Json;
use sqlx::postgres::PgRow;
use sqlx::sqlite::SqliteRow;
use sqlx::{AssertSqlSafe, FromRow};

use super::Db;
use crate::refusal::Result;
use crate::time::Time;

/// After `IN`, for an argument that is a list in JSON.
const EACH: &str = "{each ?}";

pub enum Argument {
    Text(Option<String>),
    Number(Option<i64>),
    Flag(bool),
    Bytes(Vec<u8>),
    Json(Option<Json>),
}

pub struct Sql {
    text: String,
    arguments: Vec<Argument>,
}

pub trait Row: for<'r> FromRow<'r, SqliteRow> + for<'r> FromRow<'r, PgRow> {}

impl<T: for<'r> FromRow<'r, SqliteRow> + for<'r> FromRow<'r, PgRow>> Row for T {}

enum Rows {
    Sqlite(Vec<SqliteRow>),
    Postgres(Vec<PgRow>),
}

/// Makes an [`Sql`] from its text and the values for its `?`, in order.
macro_rules! sql {
    ($text:expr $(, $argument:expr)* $(,)?) => { $crate::database::Sql::new($text)$(.bind($argument))* };
}

pub(crate) use sql;

/// `None` becomes NULL.
pub fn json(value: &impl Serialize) -> Argument {
    Argument::Json(serde_json::to_value(value).ok().filter(|json| !json.is_null()).map(without_nul))
}

/// This is a macro because SQLite's and PostgreSQL's queries share no trait that is easy to name.
macro_rules! bound {
    ($text:expr, $arguments:expr) => {
        $arguments.into_iter().fold(sqlx::query(AssertSqlSafe($text)), |query, argument| match argument {
            Argument::Text(value) => query.bind(value),
            Argument::Number(value) => query.bind(value),
            Argument::Flag(value) => query.bind(value),
            Argument::Bytes(value) => query.bind(value),
            Argument::Json(value) => query.bind(value),
        })
    };
}

impl Sql {
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), arguments: Vec::new() }
    }

    pub fn bind(mut self, argument: impl Into<Argument>) -> Self {
        self.arguments.push(argument.into());
        self
    }

    pub fn then(mut self, text: &str) -> Self {
        self.text = format!("{} {text}", self.text);
        self
    }

    /// Adds a condition, if it has its argument.
    pub fn and(self, condition: &str, argument: Option<impl Into<Argument>>) -> Self {
        match argument {
            Some(argument) => self.then("AND").then(condition).bind(argument),
            None => self,
        }
    }

    /// Each word of the text must be in the column, which is in lower case.
    pub fn and_words(self, column: &str, text: &str) -> Self {
        text.to_lowercase().split_whitespace().take(16).fold(self, |sql, word| {
            let literal = word.replace('!', "!!").replace('%', "!%").replace('_', "!_");
            sql.and(&format!("{column} LIKE ? ESCAPE '!'"), Some(format!("%{literal}%")))
        })
    }

    pub async fn run(self, db: &Db) -> Result<()> {
        self.fetch(db).await.map(drop)
    }

    /// Whether it gives a row.
    pub async fn finds(self, db: &Db) -> Result<bool> {
        Ok(match self.fetch(db).await? {
            Rows::Sqlite(rows) => !rows.is_empty(),
            Rows::Postgres(rows) => !rows.is_empty(),
        })
    }

    pub async fn one<T: Row>(self, db: &Db) -> Result<Option<T>> {
        Ok(self.all(db).await?.into_iter().next())
    }

    /// For a statement that always gives a row.
    pub async fn only<T: Row>(self, db: &Db) -> Result<T> {
        Ok(self.one(db).await?.ok_or(sqlx::Error::RowNotFound)?)
    }

    pub async fn all<T: Row>(self, db: &Db) -> Result<Vec<T>> {
        Ok(match self.fetch(db).await? {
            Rows::Sqlite(rows) => rows.iter().map(T::from_row).collect::<Result<_, _>>()?,
            Rows::Postgres(rows) => rows.iter().map(T::from_row).collect::<Result<_, _>>()?,
        })
    }

    /// The first column.
    pub async fn texts(self, db: &Db) -> Result<Vec<String>> {
        Ok(self.all::<(String,)>(db).await?.into_iter().map(|(text,)| text).collect())
    }

    async fn fetch(self, db: &Db) -> Result<Rows> {
        let (text, arguments) = (spell(&self.text, db.is_postgres()), self.arguments);
        Ok(match db {
            Db::Sqlite(pool) => Rows::Sqlite(bound!(text, arguments).fetch_all(pool).await?),
            Db::Postgres(pool) => Rows::Postgres(bound!(text, arguments).fetch_all(pool).await?),
            Db::InSqlite(transaction) => {
                Rows::Sqlite(bound!(text, arguments).fetch_all(&mut **transaction.lock().await).await?)
            }
            Db::InPostgres(transaction) => {
                Rows::Postgres(bound!(text, arguments).fetch_all(&mut **transaction.lock().await).await?)
            }
        })
    }
}

fn spell(text: &str, is_postgres: bool) -> String {
    if !is_postgres {
        return text.replace(EACH, "(SELECT value FROM json_each(?))");
    }
    let text = text.replace(EACH, "(SELECT jsonb_array_elements_text(?))");
    let mut parts = text.split('?');
    let first = parts.next().unwrap_or_default().to_owned();
    parts.zip(1..).fold(first, |text, (part, number)| format!("{text}${number}{part}"))
}

/// PostgreSQL cannot store a NUL character.
fn storable(text: &str) -> String {
    text.replace('\0', "\u{FFFD}")
}

fn without_nul(json: Json) -> Json {
    match json {
        Json::String(text) => storable(&text).into(),
        Json::Array(items) => items.into_iter().map(without_nul).collect(),
        Json::Object(fields) => {
            fields.into_iter().map(|(key, value)| (storable(&key), without_nul(value))).collect()
        }
        other => other,
    }
}

macro_rules! arguments {
    ($($kind:ty => |$value:ident| $argument:expr;)+) => {
        $(impl From<$kind> for Argument {
            fn from($value: $kind) -> Self {
                $argument
            }
        })+
    };
}

arguments! {
    Option<&str> => |value| Self::Text(value.map(storable));
    Option<String> => |value| value.as_deref().into();
    &str => |value| Some(value).into();
    &String => |value| value.as_str().into();
    String => |value| value.as_str().into();
    Option<i64> => |value| Self::Number(value);
    i64 => |value| Some(value).into();
    usize => |value| i64::try_from(value).unwrap_or(i64::MAX).into();
    Option<Time> => |value| value.map(|time| time.0).into();
    Time => |value| value.0.into();
    bool => |value| Self::Flag(value);
    Vec<u8> => |value| Self::Bytes(value);
}
