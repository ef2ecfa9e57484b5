//! Whether a plugin's Read looks at the real object. The protocol does not say, and most SDKs' default only echoes.

use purlin_core::provider::{Lookup, Object, Provider};
use purlin_core::value::{properties, same_properties};
use purlin_core::{Properties, Record, Result, Value, lock};
use purlin_launch::{ReadQuery, read_query};
use sha2::{Digest, Sha256};

use super::Plugin;
use crate::identity;

/// The property that holds a dynamic provider's code.
const CODE: &str = "__provider";

impl Plugin {
    pub(super) async fn reads_objects(&self, record: &Record) -> Result<bool> {
        let token = record.type_token.as_str();
        if self.package == identity::command::PACKAGE || self.known_reader(token) == Some(false) {
            return Ok(false);
        }
        if identity::is_tabled(&self.package) {
            return Ok(true);
        }
        // All dynamic resources may have one type, and so they go by their code.
        let key = code_of(record).map_or_else(|| token.to_owned(), |code| hex::encode(Sha256::digest(code)));
        if let Some(known) = self.known_reader(&key) {
            return Ok(known);
        }
        let reads = match self.ask_dynamic_host(record, ReadQuery::ANSWER).await {
            Some(reads) => reads,
            None => match self.try_reads(record).await {
                Err(_) if self.known_reader(token) == Some(false) => false,
                found => found?,
            },
        };
        self.note_reader(&key, reads);
        Ok(reads)
    }

    pub(super) fn note_reader(&self, key: &str, reads: bool) {
        lock(&self.readers).insert(key.to_owned(), reads);
    }

    fn known_reader(&self, key: &str) -> Option<bool> {
        lock(&self.readers).get(key).copied()
    }

    /// `None` for any other plugin, and for a host that purlin did not start from the SDK.
    pub(super) async fn ask_dynamic_host(&self, record: &Record, question: &str) -> Option<bool> {
        let code = code_of(record)?;
        let with_code = |code: &str| properties([(CODE, code.into())]);
        let answer = match read_query(&self.package, code)? {
            ReadQuery::Invoke(token) => self.invoke(token, &with_code(code), false).await.ok()?,
            ReadQuery::ReadWith(code) => {
                let outputs = with_code(&code);
                let lookup = Lookup { outputs: Some(&outputs), ..Lookup::by_id(record, "query") };
                self.read(lookup).await.ok()??.outputs
            }
        };
        answer.get(question)?.as_bool()
    }

    async fn try_reads(&self, record: &Record) -> Result<bool> {
        let id = record.id_or_empty();
        if !id.is_empty() {
            let is_echo = |object: &Object| same_properties(&object.outputs, &record.outputs);
            if !self.read(Lookup::of(record)).await?.is_some_and(|object| is_echo(&object)) {
                return Ok(true);
            }
            if let Ok(Some(object)) = self.read(Lookup::by_id(record, id)).await
                && knows_more_than_the_id(&object.outputs, record)
            {
                return Ok(true);
            }
        }
        // As a last resort: a plugin that only echoes also finds an object that was never made.
        let made_up = format!("{id}-0q7z9x");
        match self.read(Lookup { id: &made_up, ..Lookup::of(record) }).await {
            Ok(found) => Ok(found.is_none()),
            // It could read the real id a moment ago, so it has looked at this one.
            Err(_) if !id.is_empty() => Ok(true),
            Err(error) => Err(error),
        }
    }
}

fn code_of(record: &Record) -> Option<&str> {
    [&record.outputs, &record.inputs].into_iter().find_map(|side| side.get(CODE)?.as_str())
}

/// An SDK may fill an empty state with zero values, or with the id.
fn knows_more_than_the_id(found: &Properties, record: &Record) -> bool {
    let fillers = ["", "0", "false", record.id_or_empty()];
    let is_telling =
        |value: &Value| value.scalar_text().is_some_and(|text| !fillers.contains(&text.as_str()));
    found.iter().any(|(key, value)| {
        value.any(&is_telling) && record.outputs.get(key).is_some_and(|stored| stored.same_as(value))
    })
}
