//! `policy enable` and `disable`.

use std::path::PathBuf;

use clap::Args;
use purlin_core::{Error, ErrorClass, Result, count_of};
use purlin_policy::configuration::{Configuration, configure_all};
use purlin_policy::governance::{DEFAULT_GROUP, Enabled, Group};

use super::pack_name;
use crate::context::Context;

#[derive(Args)]
pub struct Enable {
    /// The pack's name
    pack: String,
    /// A version, or `latest` for the highest as of now
    #[arg(default_value = "latest")]
    version: String,
    /// Put the stacks that fit this STACK or PROJECT/STACK in the group. `*` stands for any text. Repeatable
    #[arg(long, value_name = "PATTERN")]
    stacks: Vec<String>,
    /// Put the stacks with this tag in the group. Repeatable
    #[arg(long, value_name = "NAME[=VALUE]")]
    tag: Vec<String>,
    /// The group [default: named after --stacks and --tag, or without them the one that has every stack]
    #[arg(long, value_name = "NAME")]
    policy_group: Option<String>,
    /// A file with the rules' levels and settings for this group [default: those that it has]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
}

#[derive(Args)]
pub struct Disable {
    /// The pack's name
    pack: String,
    /// The group [default: the only one that has the pack]
    #[arg(long, value_name = "NAME")]
    policy_group: Option<String>,
    /// Disable it only if this is the version that is enabled
    #[arg(long)]
    version: Option<String>,
}

impl Enable {
    pub fn run(self, context: &Context) -> Result<()> {
        let (registry, name) = (context.registry()?, pack_name(&self.pack));
        let versions = registry.versions(name)?;
        let latest = versions
            .iter()
            .rfind(|own| own.pre.is_empty())
            .or(versions.last())
            .filter(|_| self.version == "latest");
        let version = latest.map_or(self.version.trim_start_matches('v').to_owned(), ToString::to_string);
        let (published, config) =
            (registry.get(name, &version)?, self.config.as_deref().map(Configuration::load).transpose()?);
        let (rules, selectors) =
            (&published.description.rules, [self.stacks.as_slice(), &self.tag].concat().join(","));
        config
            .iter()
            .flat_map(|config| config.strays(name, rules))
            .for_each(|warning| context.terminal.say(&warning));
        let group_name = self
            .policy_group
            .clone()
            .or(Some(selectors.clone()).filter(|own| !own.is_empty()))
            .unwrap_or_else(|| DEFAULT_GROUP.into());
        let wanted = match group_name.as_str() {
            DEFAULT_GROUP if selectors.is_empty() => Group { stacks: vec!["*".into()], ..Group::default() },
            _ => Group { stacks: self.stacks.clone(), tags: self.tag.clone(), ..Group::default() },
        };
        registry.govern(&context.author(), |governance| {
            published.check_signer(governance)?;
            let (is_new, is_said) =
                (!governance.groups.contains_key(&group_name), wanted != Group::default());
            if is_new && !is_said {
                return Err(Error::new(format!("there is no group `{group_name}`"))
                    .hint("say which stacks it has, with --stacks or --tag")
                    .class(ErrorClass::Usage));
            }
            let group = governance.groups.entry(group_name.clone()).or_default();
            let differs = is_said && (&group.stacks, &group.tags) != (&wanted.stacks, &wanted.tags);
            if let Some(other) = group.packs.keys().find(|other| differs && *other != name) {
                return Err(Error::new(format!("this would change which stacks {other} applies to"))
                    .hint("choose another group, or leave out --stacks and --tag"));
            }
            if differs {
                (group.stacks, group.tags) = (wanted.stacks.clone(), wanted.tags.clone());
            }
            let config =
                config.clone().or_else(|| Some(group.packs.get(name)?.config.clone())).unwrap_or_default();
            configure_all(rules, &[&published.description.initial_config, &config])?;
            group.packs.insert(
                name.into(),
                Enabled { version: version.clone(), digest: published.bundle.digest(), config },
            );
            Ok(())
        })?;
        let (group, mut members) = (registry.governance()?.groups.remove(&group_name).unwrap_or_default(), 0);
        for stack in context.backend()?.list(None)? {
            members +=
                usize::from(group.has(
                    &stack.name,
                    &if group.tags.is_empty() { Default::default() } else { stack.tags()? },
                ));
        }
        context.terminal.note(format!(
            "Enabled {name} {version} for the group {group_name}, which has {} today.",
            count_of(members, "stack")
        ));
        Ok(())
    }
}

impl Disable {
    pub fn run(self, context: &Context) -> Result<()> {
        let name = pack_name(&self.pack);
        context.registry()?.govern(&context.author(), |governance| {
            let is_meant = |label: &String, group: &Group| {
                self.policy_group.as_ref().is_none_or(|own| own == label)
                    && group.packs.get(name).is_some_and(|own| {
                        self.version.as_ref().is_none_or(|version| *version == own.version)
                    })
            };
            let mut groups =
                Vec::from_iter(governance.groups.iter_mut().filter(|(label, group)| is_meant(label, group)));
            match groups.as_mut_slice() {
                [(_, group)] => _ = group.packs.remove(name),
                [] => {
                    return Err(Error::new(format!(
                        "the pack `{name}` is not enabled for any such group or in that version"
                    ))
                    .hint("`purlin policy ls` shows what is enabled"));
                }
                several => {
                    let labels = Vec::from_iter(several.iter().map(|(label, _)| label.as_str())).join(", ");
                    return Err(Error::new(format!("{name} is enabled for several groups: {labels}"))
                        .hint("name one with --policy-group")
                        .class(ErrorClass::Usage));
                }
            }
            governance.groups.retain(|_, group| !group.packs.is_empty());
            Ok(())
        })?;
        context.terminal.note(format!("Disabled {name}."));
        Ok(())
    }
}
