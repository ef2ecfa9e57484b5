use std::collections::BTreeMap;

use clap::{Args, Subcommand};
use jiff::Timestamp;
use purlin_core::Result;
use purlin_planner::comparison::ResourceChange;
use purlin_report::comparison::{resource_json, resource_lines};
use purlin_report::text::{Tone, one_line};
use purlin_state::{Stack, Update, UsedRevision};
use purlin_vcs::links;
use purlin_workspace::config::Shown;
use purlin_workspace::deploy::history::{RELEASE_NAME, RELEASE_VERSION, revisions_of};
use purlin_workspace::exposure::Masking;
use purlin_workspace::keyring::PastKeys;
use purlin_workspace::source::USER;
use purlin_workspace::stacks::resource_history::ResourceHistory;
use purlin_workspace::stacks::versions::settings;
use purlin_workspace::{Ui, Workspace};
use serde::Serialize;

/// What Pulumi shows for a secret whose key is gone.
const UNREADABLE: &str = "ERROR_UNABLE_TO_DECRYPT";
const SHORT_COMMIT: usize = 8;
const OPTIONAL_COLUMNS: [(&str, Cell); 4] =
    [("BY", user), ("COMMIT", commit), ("RELEASE", release), ("ENVIRONMENTS", revisions_used)];

type Cell = fn(&Update) -> String;

#[derive(Args)]
pub struct History {
    /// How many updates to show, or 0 for all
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
    /// Show how one resource has changed, by its name or URN
    #[arg(long, value_name = "NAME")]
    resource: Option<String>,
    /// Show secrets in clear
    #[arg(long)]
    show_secrets: bool,
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(Subcommand)]
enum Action {
    /// Remove the older copies of the state, from the history and the backups. The list of updates stays
    Prune(super::prune::Prune),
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
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    links: BTreeMap<&'static str, String>,
    /// Only with `--resource`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    resources: Vec<serde_json::Value>,
}

impl History {
    pub fn run(self, workspace: &Workspace, stack: &Stack) -> Result<()> {
        if let Some(Action::Prune(command)) = self.action {
            return command.run(workspace, stack);
        }
        let limit = if self.page_size == 0 { usize::MAX } else { self.page_size };
        let (skip, keys) =
            (self.page.saturating_sub(1).saturating_mul(self.page_size), PastKeys::new(workspace, stack));
        let (mut updates, changes): (Vec<_>, Vec<_>) = match &self.resource {
            Some(name) => ResourceHistory { workspace, stack, keys: &keys, reveals: self.show_secrets }
                .follow(name, skip, limit)?
                .into_iter()
                .unzip(),
            None => stack.history(skip, limit)?.into_iter().map(|update| (update, Vec::new())).unzip(),
        };
        if !self.show_secrets {
            // Only a newer update can have made a config value secret.
            let newer = match (&self.resource, skip) {
                (None, 0) => updates.clone(),
                (None, _) => stack.readable_history(skip.saturating_add(limit))?,
                (Some(_), _) => stack.readable_history(usize::MAX)?,
            };
            let masking = Masking::of_config(workspace, stack, &newer);
            for update in &mut updates {
                masking.conceal(update)?;
            }
        }
        if self.json {
            let entries =
                updates.into_iter().zip(&changes).map(|(update, changes)| self.entry(&keys, update, changes));
            return workspace.ui.print_json(&entries.collect::<Result<Vec<_>>>()?);
        }
        if updates.is_empty() && skip == 0 && self.resource.is_none() {
            return workspace.ui.print("Stack has never been updated");
        }
        if self.resource.is_none() {
            return self.print_table(workspace.ui.as_ref(), &updates);
        }
        for (update, changes) in updates.iter().zip(&changes) {
            self.print_changes(workspace.ui.as_ref(), update, changes)?;
        }
        Ok(())
    }

    fn started(&self, update: &Update) -> String {
        let start = time(update.start_time);
        if self.full_dates { start.to_string() } else { super::ago(start) }
    }

    /// A column that no update fills is left out.
    fn print_table(&self, ui: &dyn Ui, updates: &[Update]) -> Result<()> {
        let mut optional = Vec::from(OPTIONAL_COLUMNS);
        optional.retain(|(_, cell)| updates.iter().any(|update| !cell(update).is_empty()));
        let cells = |update: &Update| {
            let changes = update.resource_changes.iter().map(|(op, count)| format!("{count} {op}"));
            let took = format!("{}s", update.end_time.saturating_sub(update.start_time));
            let mut cells = vec![update.version.to_string(), update.kind.clone(), update.result.clone()];
            cells.extend([self.started(update), took, Vec::from_iter(changes).join(", ")]);
            cells.extend(optional.iter().map(|(_, cell)| cell(update)).chain([update.message.clone()]));
            cells
        };
        let mut heading = vec!["VERSION", "KIND", "RESULT", "STARTED", "TOOK", "CHANGES"];
        heading.extend(optional.iter().map(|(name, _)| *name).chain(["MESSAGE"]));
        ui.print_table(&heading, updates.iter().map(cells))?;
        let links = Vec::from_iter(updates.iter().flat_map(|update| {
            let urls = links(&update.environment).into_values();
            urls.map(|url| format!("{:<7}  {}", update.version, one_line(&url)))
        }));
        if links.is_empty() {
            return Ok(());
        }
        ui.print(&format!("\n{}\n{}", ui.palette().paint(Tone::Heading, "VERSION  LINK"), links.join("\n")))
    }

    fn print_changes(&self, ui: &dyn Ui, update: &Update, changes: &[ResourceChange]) -> Result<()> {
        let Update { version, kind, result, message, .. } = update;
        let mut parts = vec![format!("Version {version}: {kind} {result} {}", self.started(update))];
        let labelled = [("by", user(update)), ("commit", commit(update)), ("release", release(update))];
        for (label, text) in labelled {
            if !text.is_empty() {
                parts.push(format!("{label} {text}"));
            }
        }
        let message = (!message.is_empty()).then(|| message.clone());
        let notes = message.into_iter().chain(links(&update.environment).into_values());
        let changes = changes.iter().flat_map(|change| resource_lines(change, ui.palette(), false));
        let lines = notes.map(|note| one_line(&note)).chain(changes);
        let body = String::from_iter(lines.map(|line| format!("    {line}\n")));
        ui.print(&format!("{}\n{body}", ui.palette().paint(Tone::Heading, &one_line(&parts.join(", ")))))
    }

    fn entry(&self, keys: &PastKeys<'_>, update: Update, changes: &[ResourceChange]) -> Result<Entry> {
        // Someone who has today's key may lack an earlier one.
        let decrypt = |ciphertext: &str| {
            let secret = keys.decrypt_config_value(update.version, ciphertext);
            secret.or_else(|_| keys.present().map(|_| UNREADABLE.to_owned()))
        };
        let mut config = BTreeMap::new();
        for (key, data) in settings(&update)? {
            config.insert(key, Shown::new(&data, self.show_secrets.then_some(&decrypt))?);
        }
        Ok(Entry {
            links: links(&update.environment),
            resources: changes.iter().map(resource_json).collect::<Result<_>>()?,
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

fn fact<'u>(update: &'u Update, key: &str) -> &'u str {
    update.environment.get(key).map_or("", String::as_str)
}

/// Pulumi records no user.
fn user(update: &Update) -> String {
    update.environment.get(USER).map_or(fact(update, "git.author"), String::as_str).to_owned()
}

fn commit(update: &Update) -> String {
    let short = String::from_iter(fact(update, "git.head").chars().take(SHORT_COMMIT));
    if fact(update, "git.dirty") == "true" { short + "-dirty" } else { short }
}

fn release(update: &Update) -> String {
    format!("{} {}", fact(update, RELEASE_NAME), fact(update, RELEASE_VERSION)).trim().to_owned()
}

fn revisions_used(update: &Update) -> String {
    let label =
        |used: &UsedRevision| format!("{}@{}", used.id.split('@').next().unwrap_or_default(), used.revision);
    Vec::from_iter(revisions_of(update).iter().map(label)).join(", ")
}

fn time(seconds: i64) -> Timestamp {
    Timestamp::from_second(seconds).unwrap_or_default()
}
