//! Encrypts a stack's secrets again, under a new key.
//!
//! The config file and the state cannot be written in one step, so the file's new text is staged beside it
//! first. Saving the state decides the change, and from then on any command puts the staged text in place.

use std::path::PathBuf;

use purlin_config::{StackFile, StoredKey};
use purlin_core::json::Secrets;
use purlin_core::{Result, StackRef, err};
use purlin_keys::recipients;
use purlin_state::{Stack, State};

use crate::config::lock_config;
use crate::keyring;
use crate::ui::Ui;
use crate::variables::PASSPHRASE;
use crate::workspace::{Workspace, missing_config_file};

pub struct KeyChange {
    pub provider: String,
    pub config_file: Option<PathBuf>,
}

impl KeyChange {
    pub fn run(self, workspace: &Workspace, stack: &Stack) -> Result<()> {
        let (keyring, backend) = (&workspace.keyring, workspace.backend()?);
        let url = keyring.provider_url(&backend, &self.provider)?;
        workspace.require_project_of(&stack.name)?;
        let mut writer = workspace.lock(stack)?;
        let _turn = lock_config(workspace)?;
        let mut state = writer.state()?;
        let old_key = keyring::key_of(&state);

        // Decided before an interrupted change is finished, so that a rerun takes what the first run took.
        let file = self.stack_file(workspace, &stack.name)?;
        let has_passphrase = file.secrets_provider().is_none()
            && file.key().or(old_key.clone()).is_none_or(|key| key.url().is_none());
        let mut file = workspace.finish_key_change(&stack.name, file)?;
        let passphrase = self.new_passphrase(workspace, &stack.name, has_passphrase, &file, &mut state)?;
        open(workspace, &stack.name, &file, &mut state)?;

        let key = match &passphrase {
            Some(passphrase) => keyring.create_from(passphrase)?,
            None => keyring.create(&backend, url)?,
        };
        let cipher = keyring.open(&key, &stack.name.label())?;
        if file.has_secrets() {
            let old = keyring.open_file(&file)?;
            file.change_secrets(|ciphertext| cipher.encrypt(&old.decrypt(ciphertext)?))?;
        }
        file.set_key(key.clone())?;
        file.stage()?;
        state.secrets_provider = Some(keyring::provider_of(&key));
        writer.save(state, Secrets::Encrypted(cipher.as_ref()))?;

        let file = self.stack_file(workspace, &stack.name)?.commit(&stack.name.project)?;
        if file.key().as_ref() != Some(&key) {
            let path = file.path.display();
            return Err(
                err!("{path} was edited meanwhile, so only the state has the new key").hint("run this again")
            );
        }
        let ui = workspace.ui.as_ref();
        report(ui, old_key.as_ref(), &key, &file);
        if passphrase.is_some() {
            ui.note(format!("Wherever {PASSPHRASE} or its file is set, change it to the new passphrase."));
        }
        Ok(())
    }

    fn stack_file(&self, workspace: &Workspace, stack: &StackRef) -> Result<StackFile> {
        let file = workspace.stack_file_as_found(stack, self.config_file.as_deref())?;
        if self.config_file.is_some() && !file.path.exists() {
            return Err(missing_config_file(&file.path));
        }
        Ok(file)
    }

    /// As in Pulumi, the one in the environment serves unless it is the one being replaced.
    fn new_passphrase(
        &self,
        workspace: &Workspace,
        stack: &StackRef,
        has_passphrase: bool,
        file: &StackFile,
        state: &mut State,
    ) -> Result<Option<String>> {
        let (passphrases, ui) = (&workspace.keyring.passphrases, workspace.ui.as_ref());
        let must_ask = ui.is_interactive() && !passphrases.is_given();
        if self.provider != "passphrase" || !(has_passphrase || must_ask) {
            return Ok(None);
        }
        if must_ask {
            // The present passphrase is asked for before the new one.
            open(workspace, stack, file, state)?;
        }
        let passphrase = passphrases.ask_for_new()?;
        // An interrupted run may have put them under it already.
        passphrases.remember(&passphrase);
        Ok(Some(passphrase))
    }
}

impl Workspace {
    /// Completes a change of key that was cut off after the state had been saved.
    pub fn finish_key_change(&self, stack: &StackRef, file: StackFile) -> Result<StackFile> {
        let Some(staged) = file.staged(&stack.project).and_then(|staged| staged.key()) else {
            return Ok(file);
        };
        let state = self.backend()?.find(stack)?.map(|stack| stack.load()).transpose()?;
        if state.and_then(|state| keyring::key_of(&state)) != Some(staged) {
            return Ok(file);
        }
        let file = file.commit(&stack.project)?;
        let path = file.path.display();
        self.ui
            .note(format!("Finished a change of secrets provider that was cut off: {path} has the new key."));
        Ok(file)
    }
}

/// A key that guards nothing is not needed, so a stack without secrets can leave a lost one behind.
fn open(workspace: &Workspace, stack: &StackRef, file: &StackFile, state: &mut State) -> Result<()> {
    workspace.keyring.unseal(stack, state)?;
    file.has_secrets().then(|| workspace.keyring.open_file(file)).transpose().map(drop)
}

fn report(ui: &dyn Ui, old: Option<&StoredKey>, new: &StoredKey, file: &StackFile) {
    let (path, provider) = (file.path.display(), keyring::label(new.url()));
    ui.note(format!("The secrets in the state and in {path} have a new key, under {provider}."));
    let people = |key| StoredKey::url(key).and_then(recipients::listed_in);
    if let (Some(before), Some(after)) = (old.and_then(people), people(new)) {
        after.difference(&before).for_each(|recipient| ui.note(format!("Added {recipient}")));
        before.difference(&after).for_each(|recipient| ui.note(format!("Removed {recipient}")));
    }
    ui.note("The stack's history and backups, and earlier versions of that file, stay under the old key.");
}
