//! Copies a stack to another backend.

use purlin_cloud::server::KEYS_URL;
use purlin_core::{Result, err};
use purlin_state::Stack;

use crate::keyring;
use crate::workspace::Workspace;

pub fn to_backend(workspace: &Workspace, stack: &Stack, to: String) -> Result<()> {
    let location = workspace.credentials.parse_location(to, &workspace.folder)?;
    location.make_folder()?;
    let (backend, place) = (workspace.open_backend(&location)?, location.shown());
    let name = workspace.stack_label(&stack.name);
    if backend.find(&stack.name)?.is_some() {
        return Err(err!("the stack `{name}` already exists in {place}")
            .hint("nothing was copied; remove or rename the stack there first"));
    }
    let key = keyring::key_of(&stack.load()?);
    if key.as_ref().is_some_and(|key| key.url() == Some(KEYS_URL)) {
        return Err(err!("only this server can open the secrets of `{name}`")
            .hint("nothing was copied; run `purlin stack change-secrets-provider` first"));
    }
    // Here, the copy would be the first to outlive the generated passphrase.
    if workspace.backend()?.is_within(&workspace.home)
        && key.is_some_and(|key| key.url().is_none() && workspace.keyring.open_quietly(&key).is_some())
    {
        workspace.keyring.passphrases.check_lasts(&backend)?;
    }
    let writer = workspace.lock(stack)?;
    workspace.claim(|claim| writer.copy_to(&backend, claim))?;
    workspace.ui.note(format!("Copied '{name}' to {place}"));
    workspace.ui.warn(err!("two stacks now manage the same resources").hint(format!(
        "retire this one with `purlin stack rm {name} --force --preserve-config`, and then `purlin login` to the other"
    )));
    Ok(())
}
