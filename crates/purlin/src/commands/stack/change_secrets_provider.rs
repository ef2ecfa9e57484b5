//! The settings file and the state cannot be written in one step, so the file's new text is staged beside it
//! first. Saving the state decides the change, and from then on any command puts the staged text in place.

use std::path::PathBuf;

use clap::Args;
use purlin_config::{StackFile, StoredKey};
use purlin_core::json::Secrets;
use purlin_core::{Error, ErrorClass, Result, StackRef};
use purlin_keys::recipients;
use purlin_state::{Stack, State};

use crate::commands::config::take_turn;
use crate::context::Context;
use crate::environment::PASSPHRASE;
use crate::keyring;
use crate::terminal::Terminal;

#[derive(Args)]
#[command(
    after_help = "To go from one passphrase to another, the new one is asked for, or read from standard input."
)]
pub struct ChangeSecretsProvider {
    /// Where the key comes from: passphrase, purlin://server, or an age://, awskms://, azurekeyvault://, gcpkms:// or hashivault:// URL
    provider: String,
    /// Use this file for the stack's settings
    #[arg(long, value_name = "FILE")]
    config_file: Option<PathBuf>,
}

impl ChangeSecretsProvider {
    pub fn run(self, context: &Context, stack: &Stack) -> Result<()> {
        let (keyring, backend) = (&context.keyring, context.backend()?);
        let url = keyring.provider_url(&backend, &self.provider)?;
        context.require_project_of(&stack.name)?;
        let mut writer = context.lock(stack)?;
        let _turn = take_turn(context)?;
        let mut state = writer.state()?;
        let old_key = keyring::key_of(&state);

        // Decided before an interrupted change is finished, so that a rerun takes what the first run took.
        let file = self.settings(context, &stack.name)?;
        let has_passphrase = file.secrets_provider().is_none()
            && file.key().or(old_key.clone()).is_none_or(|key| key.url().is_none());
        let mut file = context.finish_key_change(&stack.name, file)?;
        let passphrase = self.new_passphrase(context, &stack.name, has_passphrase, &file, &mut state)?;
        open(context, &stack.name, &file, &mut state)?;

        let key = passphrase
            .as_ref()
            .map_or_else(|| keyring.create(&backend, url), |own| keyring.create_from(own))?;
        let cipher = keyring.open(&key, &stack.name.label())?;
        if file.has_secrets() {
            let old = keyring.open_file(&file)?;
            file.change_secrets(|ciphertext| cipher.encrypt(&old.decrypt(ciphertext)?))?;
        }
        file.set_key(key.clone())?;
        file.stage()?;
        state.secrets_provider = Some(keyring::provider_of(&key));
        writer.save(state, Secrets::Encrypted(cipher.as_ref()))?;

        let file = self.settings(context, &stack.name)?.commit(&stack.name.project)?;
        if file.key().as_ref() != Some(&key) {
            return Err(Error::new(format!(
                "{} was edited meanwhile, so only the state has the new key",
                file.path.display()
            ))
            .hint("run this again"));
        }
        report(context.terminal, old_key.as_ref(), &key, &file);
        if passphrase.is_some() {
            context
                .terminal
                .note(format!("Wherever {PASSPHRASE} or its file is set, change it to the new passphrase."));
        }
        Ok(())
    }

    fn settings(&self, context: &Context, stack: &StackRef) -> Result<StackFile> {
        let file = context.stack_file_as_found(stack, self.config_file.as_deref())?;
        if self.config_file.is_some() && !file.path.exists() {
            return Err(Error::new(format!("the settings file {} does not exist", file.path.display()))
                .hint("check the path of --config-file")
                .class(ErrorClass::Usage));
        }
        Ok(file)
    }

    /// As in Pulumi, the one in the environment serves unless it is the one being replaced.
    fn new_passphrase(
        &self,
        context: &Context,
        stack: &StackRef,
        has_passphrase: bool,
        file: &StackFile,
        state: &mut State,
    ) -> Result<Option<String>> {
        let (passphrases, terminal) = (&context.keyring.passphrases, context.terminal);
        let must_ask = terminal.interactive && !passphrases.is_given();
        if self.provider != "passphrase" || !(has_passphrase || must_ask) {
            return Ok(None);
        }
        if must_ask {
            // The present passphrase is asked for before the new one.
            open(context, stack, file, state)?;
        }
        let passphrase = passphrases.ask_for_new()?;
        // An interrupted run may have put them under it already.
        passphrases.remember(&passphrase);
        Ok(Some(passphrase))
    }
}

impl Context {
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
        self.terminal.note(format!(
            "Finished a change of secrets provider that was cut off: {} has the new key.",
            file.path.display()
        ));
        Ok(file)
    }
}

/// A key that guards nothing is not needed, so a stack without secrets can leave a lost one behind.
fn open(context: &Context, stack: &StackRef, file: &StackFile, state: &mut State) -> Result<()> {
    context.keyring.unseal(stack, state)?;
    file.has_secrets().then(|| context.keyring.open_file(file)).transpose().map(drop)
}

fn report(terminal: Terminal, old: Option<&StoredKey>, new: &StoredKey, file: &StackFile) {
    terminal.note(format!(
        "The secrets in the state and in {} have a new key, under {}.",
        file.path.display(),
        keyring::label(new.url())
    ));
    let people = |key| StoredKey::url(key).and_then(recipients::listed_in);
    if let (Some(before), Some(after)) = (old.and_then(people), people(new)) {
        after.difference(&before).for_each(|recipient| terminal.note(format!("Added {recipient}")));
        before.difference(&after).for_each(|recipient| terminal.note(format!("Removed {recipient}")));
    }
    terminal
        .note("The stack's history and backups, and earlier versions of that file, stay under the old key.");
}
