//! Makes an invalid state valid.

use std::collections::HashMap;
use std::sync::Arc;

use purlin_core::json::Secrets;
use purlin_core::{Context, ProviderRef, Record, Result, Urn, Value, count_of};
use purlin_planner::repair::{self, Fix, ProviderHints};
use purlin_report::text::{Tone, one_line};
use purlin_state::{Stack, State};

use crate::workspace::Workspace;

/// How many versions are searched for a lost provider. Each is a whole state to read.
const VERSIONS_SEARCHED: usize = 50;

/// `provider` has the URNs of providers for resources whose own is gone.
pub fn run(workspace: &Workspace, stack: &Stack, provider: &[String], yes: bool) -> Result<()> {
    let chosen = provider.iter().map(|text| Urn::parse(text)).collect::<Result<_>>()?;
    let (mut writer, ui) = (workspace.lock(stack)?, workspace.ui.as_ref());
    let mut state = writer.state()?;
    let leads = ProviderHints { former: former_providers(stack, &state), chosen };
    let repair =
        repair::repair(&state.snapshot, &leads).context("cannot repair the state, so nothing was changed")?;

    if !repair.fixes.is_empty() {
        let heading = format!("Repairing {} takes {}:", stack.name, count_of(repair.fixes.len(), "change"));
        ui.print(&format!("{}\n\n{}", ui.palette().paint(Tone::Heading, &heading), list(&repair.fixes)))?;
    }
    repair.warnings.iter().for_each(|warning| ui.say(warning));
    if repair.fixes.is_empty() {
        ui.note("The state is already valid, so nothing was changed.");
        return Ok(());
    }
    workspace.confirm(yes, "Do you want to perform this repair?")?;
    state.snapshot = repair.snapshot;
    let backup = writer.back_up()?;
    writer.save(state, Secrets::AlreadySealed)?;
    ui.note(format!("The state is repaired, and the earlier one is in {backup}"));
    ui.note("Run `purlin preview` before the next update.");
    Ok(())
}

/// Each record once, with its changes below it.
fn list(fixes: &[Fix]) -> String {
    let mut fixes: Vec<_> = fixes.iter().collect();
    fixes.sort_by_key(|fix| &fix.urn);
    let describe = |group: &[&Fix]| {
        let deeds: String = group.iter().map(|fix| format!("    - {}\n", one_line(&fix.deed))).collect();
        format!("  {}\n{deeds}", one_line(group[0].urn.as_str()))
    };
    fixes.chunk_by(|a, b| a.urn == b.urn).map(describe).collect()
}

/// The last records of the providers that the state has lost. A history that cannot be read just gives none.
fn former_providers(stack: &Stack, state: &State) -> HashMap<ProviderRef, Arc<Record>> {
    let (mut lost, mut found) = (repair::lost_providers(&state.snapshot), HashMap::new());
    let latest = stack.history(0, 1).ok().and_then(|mut updates| updates.pop()).map_or(0, |it| it.version);
    for version in (1..=latest).rev().take(VERSIONS_SEARCHED) {
        if lost.is_empty() {
            break;
        }
        let Ok(earlier) = stack.version(version) else { continue };
        // Secrets under a former key would make the whole state undecipherable.
        let shares_key = earlier.secrets_provider == state.secrets_provider;
        for record in earlier.snapshot.records {
            let fits = shares_key || !record.values().any(Value::contains_secret);
            if fits && record.type_token.is_provider() && lost.remove(&record.as_provider()) {
                found.insert(record.as_provider(), record);
            }
        }
    }
    found
}
