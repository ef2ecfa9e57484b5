use std::time::Duration;

use clap::{Args, Subcommand};
use jiff::Timestamp;
use purlin_core::{Error, Result, err, suggest};
use purlin_policy::governance::Grant;
use purlin_workspace::Workspace;

use super::pack_name;
use crate::arguments::duration;
use crate::errors::usage;
use crate::flags::StackFlag;

#[derive(Subcommand)]
pub enum ExemptionCommand {
    /// Add an exemption, or renew it
    Add {
        #[command(flatten)]
        which: Which,
        /// The reason, which every report shows
        #[arg(long, value_name = "TEXT")]
        reason: String,
        /// The last day, such as 2027-03-31, a time in RFC 3339, or a span such as 30d
        #[arg(long, value_name = "WHEN", value_parser = expiry)]
        expires: Timestamp,
    },
    /// List the exemptions of every stack
    #[command(alias = "list")]
    Ls {
        /// Print JSON
        #[arg(short, long)]
        json: bool,
    },
    /// Remove an exemption
    #[command(aliases = ["remove", "delete"])]
    Rm(Which),
}

#[derive(Args)]
pub struct Which {
    /// The pack's name
    pack: String,
    /// The rule's name
    rule: String,
    /// The resource's name or URN. For a rule about the whole stack, PROJECT-STACK
    resource: String,
    #[command(flatten)]
    stack: StackFlag,
}

/// A bare date means the end of that day in UTC.
fn expiry(text: &str) -> Result<Timestamp, &'static str> {
    let days =
        || Some(Duration::from_secs(u64::from(text.strip_suffix('d')?.parse::<u16>().ok()?) * 24 * 3600));
    let length = || days().or_else(|| duration(text).ok().filter(|_| text.ends_with(char::is_alphabetic)));
    let span = || Timestamp::now().checked_add(length()?).ok();
    let time = text.parse().or_else(|_| format!("{text}T23:59:59Z").parse::<Timestamp>()).ok().or_else(span);
    match time.and_then(|time| Timestamp::from_second(time.as_second()).ok()) {
        Some(time) if time > Timestamp::now() => Ok(time),
        Some(_) => Err("it would have expired already"),
        None => Err("write it like 2027-03-31, 2027-03-31T12:00:00Z or 30d"),
    }
}

impl Which {
    fn is(&self, stack: &str, grant: &Grant) -> bool {
        (grant.stack.as_str(), grant.pack.as_str(), &grant.rule, &grant.resource)
            == (stack, pack_name(&self.pack), &self.rule, &self.resource)
    }
}

impl ExemptionCommand {
    pub fn run(self, workspace: &Workspace) -> Result<()> {
        let (registry, ui, author) = (workspace.registry()?, workspace.ui.as_ref(), workspace.author());
        match self {
            Self::Add { which, reason, expires } => {
                if reason.trim().is_empty() || which.resource.contains('*') {
                    return Err(usage("an exemption needs a reason, and is for one resource")
                        .hint("give --reason a text, and name the resource without `*`"));
                }
                let grant = Grant {
                    stack: workspace.stack(which.stack.name())?.name.to_string(),
                    pack: pack_name(&which.pack).to_owned(),
                    rule: which.rule.clone(),
                    resource: which.resource.clone(),
                    reason,
                    expires: expires.to_string(),
                    author: author.clone(),
                };
                check_rule(workspace, &grant)?;
                registry.govern(&author, |governance| {
                    governance.exemptions.retain(|exemption| !which.is(&grant.stack, exemption));
                    governance.exemptions.push(grant.clone());
                    Ok(())
                })?;
                ui.note(format!("{} is exempt from {} until {expires}.", grant.resource, grant.rule));
                Ok(())
            }
            Self::Rm(which) => {
                // A named stack is not looked up, since its exemptions may outlive it.
                let stack = match which.stack.name() {
                    Some(name) => workspace.parse_stack(name)?.to_string(),
                    None => workspace.stack(None)?.name.to_string(),
                };
                registry.govern(&author, |governance| {
                    match governance.exemptions.extract_if(.., |grant| which.is(&stack, grant)).count() {
                        0 => Err(Error::new("there is no such exemption")
                            .hint("`purlin policy exemption ls` lists them")),
                        _ => Ok(()),
                    }
                })
            }
            Self::Ls { json: true } => ui.print_json(&registry.governance()?.exemptions),
            Self::Ls { json: false } => {
                let cells = |grant: Grant| {
                    let mark = if grant.is_expired() { " (expired)" } else { "" };
                    let Grant { stack, pack, rule, resource, expires, author, reason } = grant;
                    vec![stack, pack, rule, resource, expires + mark, author, reason]
                };
                let rows = registry.governance()?.exemptions.into_iter().map(cells);
                ui.print_table(&["STACK", "PACK", "RULE", "RESOURCE", "EXPIRES", "BY", "REASON"], rows)
            }
        }
    }
}

/// Nothing is known of a pack that is not enabled anywhere.
fn check_rule(workspace: &Workspace, Grant { pack, rule, .. }: &Grant) -> Result<()> {
    let (registry, mut rules) = (workspace.registry()?, Vec::new());
    for enabled in registry.governance()?.groups.values().filter_map(|group| group.packs.get(pack)) {
        let description = registry.get(pack, &enabled.version)?.description;
        rules.extend(description.rules.into_iter().map(|rule| rule.name));
    }
    if rules.is_empty() || rules.contains(rule) {
        return Ok(());
    }
    Err(err!("{pack} has no rule `{rule}`")
        .maybe_hint(suggest::near_or_all(rule, rules.iter().map(String::as_str))))
}
