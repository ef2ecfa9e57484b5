//! Publishes signed policy packs, and keeps the list of keys that may sign them.

use std::collections::BTreeSet;
use std::path::Path;

use purlin_core::{Result, StackRef, err, listed, suggest};
use purlin_policy::{Bundle, Source};

use super::packs::pack_context_of;
use crate::runtime::run_interruptible;
use crate::saved_plans::requirement::{private_key, public_key};
use crate::workspace::Workspace;

pub fn publish(workspace: &Workspace, key: Option<&Path>) -> Result<()> {
    let source = Source::open(&workspace.folder, &workspace.plugins.machine()?)?;
    let (key, registry) = (private_key(workspace, key)?, workspace.registry()?);
    let (public, bundle) = (key.public().to_string(), Bundle::read(source.folder())?);
    if !registry.governance()?.signers.values().any(|signer| *signer == public) {
        return Err(err!("the signer {public} is unknown")
            .hint(format!("if that key is yours, run `purlin policy trust NAME {public}`")));
    }
    let pack_context = pack_context_of(&StackRef::new("example", "dev")?, Default::default());
    let description = run_interruptible(workspace.ui.as_ref(), async {
        let running = source.start(&pack_context, &workspace.ui.events()).await?;
        running.shut_down().await;
        Ok(running.description)
    })?;
    registry.publish(&description, &bundle, &key, workspace.author())?;
    let (name, version) = (&description.name, &description.version);
    workspace.ui.note(format!("Published {name} {version}, with the digest {}. `purlin policy enable {name} {version}` puts it to work.", bundle.digest()));
    Ok(())
}

pub fn trust(workspace: &Workspace, name: &str, key: &str) -> Result<()> {
    let key = public_key(key, &workspace.folder)?.to_string();
    workspace.registry()?.govern(&workspace.author(), |governance| {
        match governance.signers.insert(name.to_owned(), key.clone()) {
            Some(other) if other != key => Err(err!("another key is called `{name}`")
                .hint("choose another name, or distrust that one first")),
            _ => Ok(()),
        }
    })?;
    workspace.ui.note(format!("Packs that {name} signs are accepted."));
    Ok(())
}

pub fn distrust(workspace: &Workspace, name: &str) -> Result<()> {
    let registry = workspace.registry()?;
    registry.govern(&workspace.author(), |governance| {
        governance.signers.remove(name).map(drop).ok_or_else(|| {
            err!("no trusted key is called `{name}`")
                .maybe_hint(suggest::near_or_all(name, governance.signers.keys().map(String::as_str)))
        })
    })?;
    let governance = registry.governance()?;
    let enabled = governance.groups.values().flat_map(|group| &group.packs);
    let refused = enabled.filter(|(name, pack)| registry.get_enabled(name, pack, &governance).is_err());
    let refused = BTreeSet::from_iter(refused.map(|(name, _)| name));
    if !refused.is_empty() {
        let warning = err!("no stack can be deployed under {}", listed(&Vec::from_iter(refused)));
        workspace.ui.warn(warning.hint("publish and enable a version with another key"));
    }
    Ok(())
}
