//! `plugin rm`.

use clap::Args;
use purlin_core::Result;
use purlin_workspace::Workspace;
use purlin_workspace::plugins::TERRAFORM;
use purlin_workspace::plugins::inventory::{self, Item};
use purlin_workspace::ui::needs_yes;
use semver::{Comparator, Version};

use super::check_kind;
use crate::errors::usage;

#[derive(Args)]
pub struct Remove {
    /// One of resource, language, analyzer, tool, converter and terraform
    kind: Option<String>,
    /// The plugin's name [default: all of that kind]
    name: Option<String>,
    /// A version, or a range such as '>=1.2.0 <2.0.0' [default: all]
    range: Option<String>,
    /// Remove every plugin and provider
    #[arg(short, long)]
    all: bool,
    /// Go ahead without asking
    #[arg(short, long)]
    yes: bool,
}

impl Remove {
    pub fn run(self, workspace: &Workspace) -> Result<()> {
        if self.kind.is_none() && !self.all {
            return Err(usage("nothing says what to remove").hint("name a kind of plugin, or pass --all"));
        }
        self.kind.as_deref().map(check_kind).transpose()?;
        let range = self.range.as_deref().map(Range::parse).transpose()?;
        let is_meant = |item: &Item| {
            self.kind.iter().all(|kind| *kind == item.kind)
                && self.name.iter().all(|name| *name == item.name || item.name.ends_with(&format!("/{name}")))
                && range.iter().all(|range| range.has(&item.version))
        };
        let items: Vec<_> = inventory::installed(&workspace.plugins).into_iter().filter(is_meant).collect();
        if items.is_empty() {
            workspace.ui.note("Nothing to remove: no installed plugin matches.");
        } else if !workspace.skips_confirmation(self.yes) {
            if !workspace.ui.is_interactive() {
                return Err(needs_yes());
            }
            for item in &items {
                workspace.ui.note(format!("  {item}"));
            }
            workspace.ui.confirm("Remove these, for every project on this machine?")?;
        }
        for item in items {
            match item.kind.as_str() {
                TERRAFORM => fs_err::remove_dir_all(&item.folder)?,
                _ => workspace.plugins.cache().remove(&item.folder)?,
            }
            workspace.ui.note(format!("Removed {item}"));
        }
        Ok(())
    }
}

/// Pulumi's ranges differ from Cargo's: a space means "and", `||` means "or", and a bare version is exact.
struct Range(Vec<Vec<(Comparator, bool)>>);

impl Range {
    fn parse(text: &str) -> Result<Self> {
        let alternative = |text: &str| {
            let (mut terms, mut rest) = (Vec::new(), text.trim());
            while !rest.is_empty() {
                let (operator, after) = rest.split_at(rest.find(|c| !"<>=!^~ ".contains(c))?);
                let (version, after) = after.split_once([' ', ',']).unwrap_or((after, ""));
                let (operator, is_wanted) = match operator.trim() {
                    "" | "==" => ("=", true),
                    "!" | "!=" => ("=", false),
                    other => (other, true),
                };
                let term = format!("{operator}{}", version.trim_start_matches('v'));
                terms.push((term.parse().ok()?, is_wanted));
                rest = after.trim();
            }
            (!terms.is_empty()).then_some(terms)
        };
        text.split("||").map(alternative).collect::<Option<_>>().map(Self).ok_or_else(|| {
            usage(format!("`{text}` is not a version range")).hint("write it like 1.2.3 or '>=1.2.0 <2.0.0'")
        })
    }

    fn has(&self, version: &Version) -> bool {
        self.0.iter().any(|terms| terms.iter().all(|(term, is_wanted)| term.matches(version) == *is_wanted))
    }
}
