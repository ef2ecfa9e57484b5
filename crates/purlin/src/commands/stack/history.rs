use std::collections::BTreeMap;

use clap::Args;
use jiff::Timestamp;
use purlin_config::Data;
use purlin_config::yaml::Document;
use purlin_core::{Result, Urn};
use purlin_planner::edits;
use purlin_state::{Stack, State, Update, UsedRevision};
use serde::Serialize;

use crate::commands::config::Shown;
use crate::context::Context;
use crate::deploy::history::ENVIRONMENTS;
use crate::keyring::PastKeys;

/// What Pulumi shows for a secret whose key is gone.
const UNREADABLE: &str = "ERROR_UNABLE_TO_DECRYPT";

#[derive(Args)]
pub struct History {
    /// How many updates to show; 0 for all
    #[arg(long, default_value_t = 10, value_name = "N")]
    page_size: usize,
    /// Which page to show
    #[arg(long, default_value_t = 1, value_name = "N")]
    page: usize,
    /// Show dates instead of ages
    #[arg(long)]
    full_dates: bool,
    /// Print JSON, which includes each update's settings
    #[arg(short, long)]
    json: bool,
    /// Show secret settings in clear
    #[arg(long)]
    show_secrets: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Entry {
    version: usize,
    kind: String,
    start_time: String,
    message: String,
    environment: BTreeMap<String, String>,
    config: BTreeMap<String, Shown>,
    result: String,
    end_time: String,
    resource_changes: BTreeMap<String, usize>,
}

impl History {
    pub fn run(self, context: &Context, stack: &Stack) -> Result<()> {
        let limit = if self.page_size == 0 { usize::MAX } else { self.page_size };
        let updates = stack.history(self.page.saturating_sub(1).saturating_mul(self.page_size), limit)?;
        if self.json {
            let keys = PastKeys::new(context, stack);
            let entries: Result<Vec<_>> =
                updates.into_iter().map(|update| self.entry(&keys, update)).collect();
            return context.terminal.print_json(&entries?);
        }
        let shows_environments = updates.iter().any(|update| update.environment.contains_key(ENVIRONMENTS));
        let cells = |update: Update| {
            let environments = shows_environments.then(|| revisions_used(&update));
            let changes: Vec<_> =
                update.resource_changes.iter().map(|(op, count)| format!("{count} {op}")).collect();
            let started = if self.full_dates {
                time(update.start_time).to_string()
            } else {
                super::ago(time(update.start_time))
            };
            let took = format!("{}s", update.end_time.saturating_sub(update.start_time));
            let cells =
                [update.version.to_string(), update.kind, update.result, started, took, changes.join(", ")];
            cells.into_iter().chain(environments).chain([update.message]).collect()
        };
        let mut heading = vec!["VERSION", "KIND", "RESULT", "STARTED", "TOOK", "CHANGES"];
        heading.extend(shows_environments.then_some("ENVIRONMENTS").into_iter().chain(["MESSAGE"]));
        context.terminal.print_table(&heading, updates.into_iter().map(cells))
    }

    fn entry(&self, keys: &PastKeys<'_>, update: Update) -> Result<Entry> {
        // Someone who has today's key may lack an earlier one.
        let decrypt = |ciphertext: &str| {
            let secret = keys.decrypt_setting(update.version, ciphertext);
            secret.or_else(|_| keys.present().map(|_| UNREADABLE.to_owned()))
        };
        let mut config = BTreeMap::new();
        for (key, data) in settings(&update)? {
            config.insert(key, Shown::new(&data, self.show_secrets.then_some(&decrypt))?);
        }
        Ok(Entry {
            version: update.version,
            kind: update.kind,
            start_time: super::json_time(time(update.start_time)),
            message: update.message,
            environment: update.environment,
            config,
            result: update.result,
            end_time: super::json_time(time(update.end_time)),
            resource_changes: update.resource_changes,
        })
    }
}

/// The state as an update left it. One from before a `stack rename` gets the present name, so that it fits.
pub fn version(stack: &Stack, version: usize) -> Result<State> {
    let mut state = stack.version(version)?;
    let is_own = |urn: &Urn| urn.stack() == stack.name.name && urn.project() == stack.name.project;
    if !state.snapshot.records.iter().all(|record| is_own(&record.urn)) {
        state.snapshot = edits::move_to_stack(&state.snapshot, &stack.name)?;
    }
    Ok(state)
}

/// The settings that an update ran with. Secrets stay encrypted.
pub fn settings(update: &Update) -> Result<BTreeMap<String, Data>> {
    let read = |json: &str| Ok(Data::from(Document::parse("history".into(), json.into())?.root.as_ref()));
    update.config.iter().map(|(key, json)| read(json.get()).map(|data| (key.clone(), data))).collect()
}

fn revisions_used(update: &Update) -> String {
    let used: Option<Vec<UsedRevision>> =
        update.environment.get(ENVIRONMENTS).and_then(|json| serde_json::from_str(json).ok());
    let label =
        |used: &UsedRevision| format!("{}@{}", used.id.split('@').next().unwrap_or_default(), used.revision);
    Vec::from_iter(used.iter().flatten().map(label)).join(", ")
}

fn time(seconds: i64) -> Timestamp {
    Timestamp::from_second(seconds).unwrap_or_default()
}
