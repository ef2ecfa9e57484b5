//! Which groups of stacks are held to which published packs.

use std::path::PathBuf;

use purlin_core::{ErrorClass, Result, count_of, err};
use purlin_policy::configuration::{Configuration, configure_all};
use purlin_policy::governance::{DEFAULT_GROUP, Enabled, Group};

use crate::workspace::Workspace;

pub struct Enablement {
    pub pack: String,
    /// A version, or `latest`.
    pub version: String,
    pub stacks: Vec<String>,
    pub tag: Vec<String>,
    pub policy_group: Option<String>,
    pub config: Option<PathBuf>,
}

impl Enablement {
    pub fn run(self, workspace: &Workspace) -> Result<()> {
        let (registry, name) = (workspace.registry()?, self.pack.as_str());
        let versions = registry.versions(name)?;
        let version = match versions.iter().rfind(|version| version.pre.is_empty()).or(versions.last()) {
            Some(latest) if self.version == "latest" => latest.to_string(),
            _ => self.version.trim_start_matches('v').to_owned(),
        };
        let (published, config) =
            (registry.get(name, &version)?, self.config.as_deref().map(Configuration::load).transpose()?);
        let (rules, selectors) =
            (&published.description.rules, [self.stacks.as_slice(), &self.tag].concat().join(","));
        for warning in config.iter().flat_map(|config| config.strays(name, rules)) {
            workspace.ui.say(&warning);
        }
        let usual_name = if selectors.is_empty() { DEFAULT_GROUP } else { selectors.as_str() };
        let group_name = self.policy_group.as_deref().unwrap_or(usual_name).to_owned();
        let wanted = match group_name.as_str() {
            DEFAULT_GROUP if selectors.is_empty() => Group { stacks: vec!["*".into()], ..Group::default() },
            _ => Group { stacks: self.stacks.clone(), tags: self.tag.clone(), ..Group::default() },
        };
        registry.govern(&workspace.author(), |governance| {
            published.check_signer(governance)?;
            let has_selectors = wanted != Group::default();
            if !has_selectors && !governance.groups.contains_key(&group_name) {
                return Err(err!("there is no group `{group_name}`")
                    .hint("say which stacks it has, with --stacks or --tag")
                    .class(ErrorClass::Usage));
            }
            let group = governance.groups.entry(group_name.clone()).or_default();
            let differs = has_selectors && (&group.stacks, &group.tags) != (&wanted.stacks, &wanted.tags);
            if let Some(other) = group.packs.keys().find(|other| differs && *other != name) {
                return Err(err!("this would change which stacks {other} applies to")
                    .hint("choose another group, or leave out --stacks and --tag"));
            }
            if differs {
                (group.stacks, group.tags) = (wanted.stacks.clone(), wanted.tags.clone());
            }
            let config =
                config.clone().or_else(|| Some(group.packs.get(name)?.config.clone())).unwrap_or_default();
            configure_all(rules, &[&published.description.initial_config, &config])?;
            let enabled = Enabled { version: version.clone(), digest: published.bundle.digest(), config };
            group.packs.insert(name.into(), enabled);
            Ok(())
        })?;
        let (group, mut members) = (registry.governance()?.groups.remove(&group_name).unwrap_or_default(), 0);
        for stack in workspace.backend()?.list(None)? {
            let tags = if group.tags.is_empty() { Default::default() } else { stack.tags()? };
            members += usize::from(group.has(&stack.name, &tags));
        }
        let stacks = count_of(members, "stack");
        let note = format!("Enabled {name} {version} for the group {group_name}, which has {stacks} today.");
        workspace.ui.note(note);
        Ok(())
    }
}

pub fn disable(
    workspace: &Workspace,
    name: &str,
    policy_group: Option<String>,
    version: Option<String>,
) -> Result<()> {
    workspace.registry()?.govern(&workspace.author(), |governance| {
        let is_meant = |label: &String, group: &Group| {
            let fits = |pack: &Enabled| version.as_ref().is_none_or(|version| *version == pack.version);
            policy_group.as_ref().is_none_or(|named| named == label)
                && group.packs.get(name).is_some_and(fits)
        };
        let mut groups =
            Vec::from_iter(governance.groups.iter_mut().filter(|(label, group)| is_meant(label, group)));
        match groups.as_mut_slice() {
            [(_, group)] => _ = group.packs.remove(name),
            [] => {
                return Err(err!("the pack `{name}` is not enabled for any such group or in that version")
                    .hint("`purlin policy ls` shows what is enabled"));
            }
            several => {
                let labels = Vec::from_iter(several.iter().map(|(label, _)| label.as_str())).join(", ");
                return Err(err!("{name} is enabled for several groups: {labels}")
                    .hint("name one with --policy-group")
                    .class(ErrorClass::Usage));
            }
        }
        governance.groups.retain(|_, group| !group.packs.is_empty());
        Ok(())
    })?;
    workspace.ui.note(format!("Disabled {name}."));
    Ok(())
}
