//! `policy publish`, `trust` and `distrust`.

use std::collections::BTreeSet;
use std::path::PathBuf;

use clap::Args;
use purlin_core::{Error, Result, StackRef, listed, suggest};
use purlin_policy::{Bundle, Circumstances, Source};

use crate::commands::plan::private_key;
use crate::context::Context;
use crate::deploy;
use crate::planning::requirement::public_key;
use crate::policing::bare_briefing;

#[derive(Args)]
pub struct Publish {
    #[arg(hide = true)]
    organization: Option<String>,
    /// The private key, in PEM [default: the text of PURLIN_SIGNING_KEY]
    #[arg(long, value_name = "FILE")]
    key: Option<PathBuf>,
}

#[derive(Args)]
pub struct Trust {
    /// What to call the key
    name: String,
    /// A public key, or its file
    key: String,
}

#[derive(Args)]
pub struct Distrust {
    /// What `policy trust` called the key
    name: String,
}

impl Publish {
    pub fn run(self, context: &Context) -> Result<()> {
        let (source, key, registry) = (
            Source::open(&context.cwd, &context.machine()?)?,
            private_key(context, self.key.as_deref())?,
            context.registry()?,
        );
        let (public, bundle) = (key.public().to_string(), Bundle::read(source.folder())?);
        if !registry.governance()?.signers.values().any(|own| *own == public) {
            return Err(Error::new(format!("the signer {public} is unknown"))
                .hint(format!("if that key is yours, run `purlin policy trust NAME {public}`")));
        }
        let circumstances = Circumstances {
            briefing: bare_briefing(&StackRef::new("example", "dev")?),
            tags: Default::default(),
            command: "up",
        };
        let description = deploy::block_on(deploy::until_interrupted(async {
            let running = source.start(&circumstances, &context.terminal.events()).await?;
            running.shut_down().await;
            Ok(running.description)
        }))?;
        registry.publish(&description, &bundle, &key, context.author())?;
        let (name, version) = (&description.name, &description.version);
        context.terminal.note(format!("Published {name} {version}, with the digest {}. `purlin policy enable {name} {version}` puts it to work.", bundle.digest()));
        Ok(())
    }
}

impl Trust {
    pub fn run(self, context: &Context) -> Result<()> {
        let key = public_key(&self.key, &context.cwd)?.to_string();
        context.registry()?.govern(&context.author(), |governance| {
            match governance.signers.insert(self.name.clone(), key.clone()) {
                Some(other) if other != key => {
                    Err(Error::new(format!("another key is called `{}`", self.name))
                        .hint("choose another name, or distrust that one first"))
                }
                _ => Ok(()),
            }
        })?;
        context.terminal.note(format!("Packs that {} signs are accepted.", self.name));
        Ok(())
    }
}

impl Distrust {
    pub fn run(self, context: &Context) -> Result<()> {
        let registry = context.registry()?;
        registry.govern(&context.author(), |governance| {
            governance.signers.remove(&self.name).map(drop).ok_or_else(|| {
                Error::new(format!("no trusted key is called `{}`", self.name)).maybe_hint(
                    suggest::near_or_all(&self.name, governance.signers.keys().map(String::as_str)),
                )
            })
        })?;
        let governance = registry.governance()?;
        let enabled = governance.groups.values().flat_map(|group| &group.packs);
        let refused = BTreeSet::from_iter(
            enabled
                .filter(|(name, own)| registry.get_enabled(name, own, &governance).is_err())
                .map(|(name, _)| name),
        );
        if !refused.is_empty() {
            context.terminal.warn(
                Error::new(format!("no stack can be deployed under {}", listed(&Vec::from_iter(refused))))
                    .hint("publish and enable a version with another key"),
            );
        }
        Ok(())
    }
}
