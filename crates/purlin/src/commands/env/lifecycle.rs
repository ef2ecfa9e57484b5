//! Making, copying, listing and removing environments, and changing their key.

use std::path::PathBuf;

use clap::Args;
use purlin_config::StoredKey;
use purlin_core::stack::ORGANIZATION;
use purlin_core::{PropertyPath, Result, err};
use purlin_environments::{Existence, Name};
use serde_json::json;

use super::{EnvSession, Force, read_document};
use crate::errors::usage;

#[derive(Args)]
pub struct Init {
    /// The environment, as PROJECT/NAME
    environment: Option<String>,
    /// Take its definition from this file, or with `-` from standard input
    #[arg(short, long)]
    file: Option<PathBuf>,
    /// Where the key comes from: passphrase, purlin://server, or an age://, awskms://, azurekeyvault://, gcpkms:// or hashivault:// URL
    #[arg(long, value_name = "PROVIDER")]
    secrets_provider: Option<String>,
}

impl Init {
    pub fn run(self, session: &EnvSession<'_>) -> Result<()> {
        let name = session.name(self.environment)?;
        let document = self.file.as_deref().map(read_document).transpose()?;
        let written = session.environments.write(&name, Existence::New, false, |draft| {
            if let Some(provider) = &self.secrets_provider {
                let (keyring, backend) = (&session.workspace.keyring, session.workspace.backend()?);
                draft.change_key(keyring.create(&backend, keyring.provider_url(&backend, provider)?)?)?;
            }
            if let Some(document) = &document {
                draft.replace(document);
            }
            Ok(())
        })?;
        session.warn(&written.warnings);
        session.ui.print(&format!("Environment created: {name}"))
    }
}

#[derive(Args)]
pub struct ChangeKey {
    /// The environment, as PROJECT/NAME
    environment: Option<String>,
    /// Where the key comes from: passphrase, purlin://server, or an age://, awskms://, azurekeyvault://, gcpkms:// or hashivault:// URL
    provider: Option<String>,
}

impl ChangeKey {
    pub fn run(self, session: &EnvSession<'_>) -> Result<()> {
        let (name, [provider]) = session.arguments(self.environment, [self.provider])?;
        let name = Name::parse(&name)?;
        let provider = provider
            .ok_or_else(|| usage("no secrets provider is named").hint("give it after the environment"))?;
        let (keyring, backend) = (&session.workspace.keyring, session.workspace.backend()?);
        // The present passphrase is asked for before the new one.
        let latest = session.environments.catalog.latest(&name)?;
        session.environments.revealed(&latest)?;
        let key = match keyring.provider_url(&backend, &provider)? {
            None if matches!(latest.key, Some(StoredKey::Salt(_))) => {
                keyring.create_from(&keyring.passphrases.ask_for_new()?)?
            }
            url => keyring.create(&backend, url)?,
        };
        session.report(&session.environments.write(&name, Existence::Existing, true, |draft| {
            draft.note = "changed the key".into();
            draft.change_key(key.clone())
        })?);
        session.ui.note("Earlier revisions stay under the key that they had.");
        Ok(())
    }
}

#[derive(Args)]
pub struct Remove {
    /// The environment, as PROJECT/NAME
    environment: Option<String>,
    /// The value to remove, instead of the whole environment
    path: Option<String>,
    /// Go ahead without asking
    #[arg(short, long)]
    yes: bool,
    #[command(flatten)]
    force: Force,
}

impl Remove {
    pub fn run(self, session: &EnvSession<'_>) -> Result<()> {
        let (name, [path]) = session.arguments(self.environment, [self.path])?;
        let (name, Force { force }, environments) = (Name::parse(&name)?, self.force, &session.environments);
        let Some(path) = path.as_deref().map(PropertyPath::parse).transpose()? else {
            environments.catalog.latest(&name)?;
            session.workspace.confirm_by_name(self.yes, "environment", &name.to_string())?;
            environments.remove(&name, force)?;
            let place = environments.catalog.locate(&name);
            session.ui.note(format!("Environment {name} has been removed. Its revisions stay in {place}"));
            return Ok(());
        };
        session.report(&environments.write(&name, Existence::Existing, force, |draft| {
            draft.get(&path).ok_or_else(|| {
                err!("{name} does not define `{path}`")
                    .hint(format!("if an import does, `purlin env get {name}` names it"))
            })?;
            draft.remove(&path);
            Ok(())
        })?);
        Ok(())
    }
}

#[derive(Args)]
pub struct List {
    /// List only this project's environments
    #[arg(short, long)]
    project: Option<String>,
    #[arg(short, long, hide = true, value_parser = [ORGANIZATION])]
    organization: Option<String>,
    /// Print JSON
    #[arg(short, long)]
    json: bool,
}

impl List {
    pub fn run(self, session: &EnvSession<'_>) -> Result<()> {
        let names = session.environments.catalog.all()?.into_iter().map(|revision| revision.name);
        let names = names.filter(|name| self.project.as_ref().is_none_or(|project| name.project == *project));
        let names = Vec::from_iter(names.map(|name| name.to_string()));
        if self.json {
            return session.ui.print_json(&json!({ "environments": names }));
        }
        names.iter().try_for_each(|name| session.ui.print(name))
    }
}

#[derive(Args)]
pub struct Copy {
    /// The environment to copy, as PROJECT/NAME
    source: Option<String>,
    /// The copy's name, as PROJECT/NAME, or NAME in the same project
    target: Option<String>,
    /// Copy every revision, and not only the latest
    #[arg(long)]
    preserve_history: bool,
    /// Copy the tags of the revisions that are copied
    #[arg(long)]
    preserve_rev_tags: bool,
    /// A backend has neither teams nor tags of whole environments.
    #[arg(long, hide = true)]
    preserve_access: bool,
    #[arg(long, hide = true)]
    preserve_env_tags: bool,
}

impl Copy {
    pub fn run(self, session: &EnvSession<'_>) -> Result<()> {
        let (source, [target]) = session.arguments(self.source, [self.target])?;
        let source = Name::parse(&source)?;
        let target =
            target.ok_or_else(|| usage("the copy needs a name").hint("give it after the environment"))?;
        let target =
            if target.contains('/') { Name::parse(&target) } else { Name::new(&source.project, &target) }?;
        session.environments.copy(&source, &target, self.preserve_history, self.preserve_rev_tags)?;
        session.ui.print(&format!("Environment {source} cloned into {target}."))
    }
}
