//! Whether a stack has fallen behind the stacks and environments that it reads.

use purlin_core::json::Secrets;
use purlin_core::{Result, StackRef};
use purlin_environments::{Catalog, Reference};
use purlin_state::{Part, Stack, State, Summary, Update, UsedRevision, UsedStack, digest, part_of};
use serde::Serialize;

use crate::workspace::Workspace;

/// How far back in the history the last update or destroy is looked for.
const RECENT: usize = 20;

pub struct StackStatus {
    /// The last update, of any kind.
    pub last: Option<Update>,
    pub resource_count: usize,
    pub is_destroyed: bool,
    /// Why it is stale, if it is.
    pub reasons: Vec<Reason>,
}

#[derive(Serialize)]
pub struct Reason {
    /// `stack`, `environment` or `update`.
    pub kind: &'static str,
    /// The stack or environment.
    pub name: Option<String>,
    pub message: String,
}

impl StackStatus {
    pub fn of(workspace: &Workspace, stack: &Stack) -> Result<Self> {
        let summary = stack.summary(stack.revision()?.as_deref())?;
        let (uses, history) = (stack.uses()?, stack.history(0, RECENT)?);
        let deployment = history.iter().find(|update| matches!(update.kind.as_str(), "update" | "destroy"));
        let is_destroyed =
            summary.resource_count == 0 && deployment.is_some_and(|update| update.kind == "destroy");
        let unfinished = match deployment {
            _ if is_destroyed => None,
            None if history.len() < RECENT => Some("it has had no whole update"),
            _ if summary.pending_count > 0 => Some("it has pending operations"),
            Some(update) if update.kind == "update" && update.result != "succeeded" => {
                Some("its last update failed")
            }
            _ => None,
        };
        let reason = |message: &str| Reason { kind: "update", name: None, message: message.into() };
        let mut reasons = Vec::from_iter(unfinished.map(reason));
        if !is_destroyed {
            let mut upstream = uses.upstream;
            if upstream.is_empty() {
                upstream = summary.references.clone();
            }
            for used in upstream.iter().filter(|used| used.stack != stack.name.to_string()) {
                reasons.extend(stack_change(workspace, &summary, used)?);
            }
            let catalog = workspace.catalog()?;
            reasons.extend(uses.revisions.iter().filter_map(|used| environment_change(&catalog, used)));
        }
        let resource_count = summary.resource_count;
        Ok(Self { last: history.into_iter().next(), resource_count, is_destroyed, reasons })
    }
}

/// `own` is of the stack that read it. What cannot be compared counts as changed.
fn stack_change(workspace: &Workspace, own: &Summary, used: &UsedStack) -> Result<Option<Reason>> {
    let name = StackRef::parse(&used.stack, None)?;
    let (what, label) =
        (if used.part == Part::Outputs { "outputs" } else { "shared resources" }, name.label());
    let reason = |message| Ok(Some(Reason { kind: "stack", name: Some(used.stack.clone()), message }));
    let Some(stack) = workspace.backend()?.find(&name)? else {
        return reason(format!("{label} no longer exists"));
    };
    let summary = stack.summary(stack.revision()?.as_deref())?;
    let now = summary.parts.iter().find(|part| part.part == used.part);
    let changed = || reason(format!("the {what} of {label} changed"));
    let Some(seen) = &used.digest else {
        return reason(format!("no whole update is known to have taken the {what} of {label}"));
    };
    if Some(seen) != now.and_then(|now| now.digest.as_ref()) {
        return changed();
    }
    let Some(sealed) = &used.secret_digest else { return Ok(None) };
    let open = |summary: &Summary| {
        workspace.keyring.open_state_quietly(&State::new(summary.secrets_provider.clone()))
    };
    let seen = open(own).and_then(|cipher| cipher.decrypt(sealed).ok());
    let present = match (open(&summary), now.and_then(|now| now.secret_digest.as_ref())) {
        (None, _) => None,
        (Some(cipher), Some(sealed)) => cipher.decrypt(sealed).ok(),
        // The summary was made without the key.
        (Some(cipher), None) => {
            let mut state = stack.load()?;
            state
                .unseal(cipher.as_ref())
                .ok()
                .map(|()| digest(&part_of(&state.snapshot, used.part), Secrets::Shown))
        }
    };
    match seen.zip(present) {
        None => reason(format!("the secrets of {label} cannot be compared with the keys at hand")),
        Some((seen, present)) if seen != present => changed(),
        Some(_) => Ok(None),
    }
}

fn environment_change(catalog: &Catalog, used: &UsedRevision) -> Option<Reason> {
    let message = match Reference::parse(&used.id).and_then(|reference| catalog.get(&reference)) {
        Ok(now) if now.serial == used.serial => return None,
        Ok(now) => {
            format!("the environment {} changed, from revision {} to {}", used.id, used.revision, now.number)
        }
        Err(error) => error.to_string(),
    };
    Some(Reason { kind: "environment", name: Some(used.id.clone()), message })
}
