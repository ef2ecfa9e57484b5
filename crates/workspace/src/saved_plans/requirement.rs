//! The plans and signatures that `Purlin.yaml` requires.

use std::collections::BTreeSet;
use std::path::Path;

use purlin_config::approval::{Approvals, Requirement};
use purlin_config::{PurlinFile, text};
use purlin_core::{Context, Error, ErrorClass, Result, StackRef, count_of, err, listed, suggest};
use purlin_plans::{PlanFile, PrivateKey, PublicKey};

use crate::application::Application;
use crate::variables::SIGNING_KEY;
use crate::workspace::Workspace;

/// The keys that may sign plans, each with its name.
pub struct Signers(pub Vec<(String, PublicKey)>);

/// The key itself, or its file.
pub fn public_key(given: &str, folder: &Path) -> Result<PublicKey> {
    if PublicKey::is_written_out(given) {
        return PublicKey::parse(given);
    }
    PublicKey::parse(&text::read(&folder.join(given))?).context(given)
}

impl Signers {
    pub fn of(approvals: &Approvals) -> Result<Self> {
        let read = approvals.signers.iter().map(|signer| {
            let key = public_key(&signer.key, &signer.folder)
                .map_err(|error| error.at(signer.site.clone()).unquoted())?;
            Ok((signer.name.clone(), key))
        });
        read.collect::<Result<_>>().map(Self)
    }

    /// The key itself, if it has no name.
    pub fn name_of(&self, key: &PublicKey) -> String {
        let named = self.0.iter().find(|(_, known)| known == key);
        named.map_or_else(|| key.to_string(), |(name, _)| name.clone())
    }

    fn allowed_by(&self, requirement: &Requirement) -> Result<Self> {
        let Some(names) = &requirement.signers else { return Ok(Self(self.0.clone())) };
        let find = |name: &String| {
            self.0.iter().find(|(known, _)| known == name).cloned().ok_or_else(|| {
                err!("`{name}` is not among the `signers`")
                    .at(requirement.site.clone())
                    .maybe_hint(suggest::near_or_all(name, self.0.iter().map(|(known, _)| known.as_str())))
            })
        };
        names.iter().map(find).collect::<Result<_>>().map(Self)
    }

    /// One key counts once, under however many names.
    pub fn count(&self) -> usize {
        BTreeSet::from_iter(self.0.iter().map(|(_, key)| key)).len()
    }

    pub fn require(&self, wanted: usize, file: &PlanFile) -> Result<()> {
        let (signed, lacking): (Vec<_>, Vec<_>) =
            self.0.iter().cloned().partition(|(_, key)| file.signers.contains(key));
        let has = Self(signed).count();
        if has >= wanted {
            return Ok(());
        }
        let needs = format!("the plan needs {}", count_of(wanted, "signature"));
        if self.count() < wanted {
            return Err(err!("{needs}, but only {} may sign", count_of(self.count(), "key"))
                .hint("name more `signers`"));
        }
        let lacking = listed(&Vec::from_iter(lacking.into_iter().map(|(name, _)| name)));
        Err(err!("{needs} by trusted keys, and has {has}")
            .hint(format!("`purlin plan sign` adds one; yet to sign: {lacking}")))
    }
}

pub fn enforce(approvals: &Approvals, stack: &StackRef, given: Option<&PlanFile>) -> Result<()> {
    for requirement in approvals.required_of(&stack.name) {
        let site = requirement.site.clone();
        let Some(file) = given else {
            return Err(err!("the stack {} may be changed only by a plan", stack.name)
                .at(site)
                .hint("save one with --save-plan FILE, and apply it with --plan FILE"));
        };
        if file.plan.stacks.iter().any(|stack| stack.state.is_none()) {
            let message =
                "a plan of Pulumi's does not say which state it starts from, so it does not count here";
            return Err(Error::new(message).at(site).hint("save one with `purlin preview --save-plan FILE`"));
        }
        let signers = Signers::of(approvals)?.allowed_by(requirement)?;
        signers.require(requirement.signatures, file).map_err(|error| error.at(site))?;
    }
    Ok(())
}

pub fn private_key(workspace: &Workspace, path: Option<&Path>) -> Result<PrivateKey> {
    if let Some(path) = path {
        // The path is not quoted, since a key may be there by mistake.
        let bytes =
            std::fs::read(path).map_err(|error| err!("cannot read the file of --key: {}", error.kind()))?;
        return PrivateKey::parse(&text::decode(&bytes)?);
    }
    let pem = workspace.variables.text(SIGNING_KEY).ok_or_else(|| {
        Error::new("there is no key to sign with")
            .hint(format!("pass --key FILE, or set {SIGNING_KEY}"))
            .class(ErrorClass::Usage)
    })?;
    PrivateKey::parse(pem).context(SIGNING_KEY)
}

/// Verifies the plan against `Purlin.yaml`. It needs one trusted signature even where none is required.
pub fn as_required(workspace: &Workspace, file: &PlanFile) -> Result<Signers> {
    let members = if file.plan.all.is_some() { Application::find(workspace)?.members } else { Vec::new() };
    let mut all = Signers(Vec::new());
    for stack in &file.plan.stacks {
        let stack = StackRef::parse(&stack.name, None)?;
        let approvals = match members.iter().find(|member| member.name == stack.project) {
            Some(member) => member.settings.approvals.clone(),
            None => PurlinFile::find(&workspace.folder)?.approvals,
        };
        enforce(&approvals, &stack, Some(file))?;
        all.0.extend(Signers::of(&approvals)?.0);
    }
    if all.0.is_empty() {
        return Err(Error::new("there is no key to verify with")
            .hint("pass --key, or list `signers` in Purlin.yaml")
            .class(ErrorClass::Usage));
    }
    all.require(1, file).map(|()| all)
}
