//! What a plan is made of and made with: the state, the program, its config and its plugins.

use std::path::Path;

use purlin_core::provider::PluginKind;
use purlin_core::{Result, Snapshot, lock};
use purlin_planner::credentials::is_credential;
use purlin_plans::artifacts::NAMESPACE;
use purlin_plans::{Digests, Paths, StateVersion, UsedEnvironment, UsedPlugin, digests};
use purlin_providers::FoundPlugin;
use purlin_state::Stack;
use purlin_vcs::Repository;

use super::SavedPlans;
use crate::deploy::Prepared;

impl SavedPlans {
    /// `None` if no plan needs it. The secrets must still be sealed.
    pub fn state_version(&self, stack: &Stack, snapshot: &Snapshot) -> Result<Option<StateVersion>> {
        if self.given.is_none() && !self.saves_plan() {
            return Ok(None);
        }
        let version = crate::deploy::history::last_finished_version(stack)?;
        Ok(Some(StateVersion { version, digest: digests::of_state(snapshot)? }))
    }

    pub(super) fn paths(&self, prepared: &Prepared) -> Paths {
        let project = prepared.project_folder();
        let folders = [("project", project), ("repository", project.and_then(Repository::root_of))];
        let folders = folders.into_iter().filter_map(|(what, path)| Some((what.to_owned(), path?)));
        let artifacts = self.release.artifacts.iter();
        let artifacts = artifacts.map(|file| (format!("{NAMESPACE}:{}", file.name), file.path.as_path()));
        Paths(folders.chain(artifacts).map(|(what, path)| (what, path.display().to_string())).collect())
    }

    pub(super) fn digests(&self, prepared: &Prepared, plugins: &[FoundPlugin]) -> Result<Digests> {
        let setup = prepared.setup.as_ref().filter(|setup| setup.client.is_none());
        let config = prepared.resolved.config.iter().filter(|(key, value)| {
            !value.secret && !is_credential(key) && !key.starts_with(&format!("{NAMESPACE}:"))
        });
        let config = String::from_iter(config.map(|(key, value)| format!("{key}\0{}\0", value.text)));
        let describe = |found: &FoundPlugin| UsedPlugin {
            package: found.package.clone(),
            kind: if found.kind == PluginKind::Pulumi { "pulumi" } else { "terraform" }.into(),
            version: found.version.clone(),
            platform: format!("{}-{}", std::env::consts::OS, std::env::consts::ARCH),
            digest: self.plugin_digest(&found.path),
        };
        Ok(Digests {
            program: setup.map(|setup| digests::of_program(&setup.codebase.folder)).transpose()?,
            config: digests::of_bytes(config.as_bytes()),
            environments: prepared.environment.digests.clone(),
            providers: plugins.iter().map(describe).collect(),
        })
    }

    fn plugin_digest(&self, path: &Path) -> Option<String> {
        let compute = || if path.is_dir() { digests::of_program(path) } else { digests::of_file(path) }.ok();
        lock(&self.plugin_digests).entry(path.to_owned()).or_insert_with(compute).clone()
    }
}

/// Lists what has changed. A plugin's digest counts only on the same platform, since another has other executables.
pub fn changes(planned: &Digests, now: &Digests) -> Vec<String> {
    let mut changed = Vec::from_iter((planned.program != now.program).then(|| "the program".to_owned()));
    changed.extend((planned.config != now.config).then(|| "the settings".into()));
    changed.extend(revised_environments(planned, &now.environments));
    let is_planned = |new: &UsedPlugin| {
        planned.providers.iter().any(|old| {
            (&old.package, &old.kind, &old.version) == (&new.package, &new.kind, &new.version)
                && (old.platform != new.platform || old.digest == new.digest)
        })
    };
    let unplanned = now.providers.iter().filter(|provider| !is_planned(provider));
    changed.extend(unplanned.map(|provider| format!("the provider {}", provider.package)));
    changed
}

pub fn revised_environments(planned: &Digests, now: &[UsedEnvironment]) -> Vec<String> {
    let is_revised = |new: &&UsedEnvironment| {
        !planned.environments.iter().any(|old| (&old.id, old.revision) == (&new.id, new.revision))
    };
    now.iter().filter(is_revised).map(|new| format!("the environment {}", new.id)).collect()
}
