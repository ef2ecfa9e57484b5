//! `install`: all that a project needs before it can run.

use std::collections::HashSet;

use clap::Args;
use purlin_config::Project;
use purlin_config::packages::Source;
use purlin_core::provider::PluginSpec;
use purlin_core::{Error, Result};
use purlin_languages::{Workspace, is_dynamic_package};
use purlin_providers::{Makers, Search, choose, is_built_in};

use super::plugin::install::install_pulumi_plugin;
use super::plugin::terraform::{install_missing_providers, install_terraform_providers};
use crate::context::Context;
use crate::deploy;

#[derive(Args, Default)]
pub struct Install {
    /// Leave out the plugins and providers
    #[arg(long)]
    no_plugins: bool,
    /// Leave out what the language's package manager installs
    #[arg(long)]
    no_dependencies: bool,
    /// Download Pulumi's plugins even if they are installed
    #[arg(long)]
    reinstall: bool,
    /// Accepted, but purlin always uses the runtime on PATH
    #[arg(long, hide = true)]
    use_language_version_tools: bool,
    /// For a worker: of the plugins, only Terraform providers that the machine lacks. A run fetches Pulumi's itself
    #[arg(long, hide = true, requires = "no_plugins")]
    missing_providers: bool,
}

impl Install {
    pub fn run(self, context: &Context) -> Result<()> {
        if Project::of_policy_pack(&context.cwd)?.is_some() {
            if !self.no_dependencies {
                super::policy::install(context, &context.cwd)?;
                context.terminal.note("The policy pack is ready.");
            }
            return Ok(());
        }
        // These come first, since a package that has one needs no plugin of Pulumi's.
        if !self.no_plugins {
            install_terraform_providers(context, false)?;
        }
        if self.missing_providers {
            install_missing_providers(context)?;
        }
        self.equip(context)?;
        if !self.missing_providers {
            context.terminal.note("The project is ready.");
        }
        Ok(())
    }

    /// For `plugin install` without arguments. Returns how many the project needs.
    pub fn pulumi_plugins(context: &Context) -> Result<usize> {
        Self { no_dependencies: true, ..Self::default() }.equip(context)
    }

    fn equip(&self, context: &Context) -> Result<usize> {
        let machine = context.machine()?;
        let own = match Workspace::of_plugin(&context.cwd, &machine)? {
            Some(plugin) => plugin,
            None => Workspace::of_project(context.require_project()?, machine.clone())?,
        };
        let search = Search::new(own.project.packages.clone(), machine);
        // A package comes before whatever uses it.
        let mut workspaces = search.sources().into_iter().rev().collect::<Result<Vec<_>>>()?;
        workspaces.push(own);
        let events = context.terminal.events();
        for workspace in workspaces.iter().filter(|_| !self.no_dependencies) {
            super::package::restore(context, workspace)?;
            deploy::block_on(deploy::until_interrupted(workspace.install_dependencies(&events)))?;
        }
        let required = deploy::block_on(deploy::until_interrupted(async {
            let mut required = Vec::new();
            for workspace in &workspaces {
                if !self.no_plugins {
                    let released = workspace
                        .project
                        .packages
                        .iter()
                        .filter(|(_, package)| matches!(package.source, Source::Plugin(_)));
                    required.extend(
                        released.map(|(name, package)| PluginSpec::new(name, package.choice.clone())),
                    );
                    required.extend(purlin_languages::required_plugins(workspace, &events).await?);
                }
            }
            Ok(required)
        }))?;
        self.install_plugins(context, &search, required)
    }

    fn install_plugins(
        &self,
        context: &Context,
        search: &Search,
        mut required: Vec<PluginSpec>,
    ) -> Result<usize> {
        let (project, mut seen) = (context.project()?, HashSet::new());
        let terraform = context.terraform_search(project)?;
        required.retain(|spec| {
            let is_own =
                project.is_some_and(|project| project.name == spec.package && project.has_components());
            !is_own
                && !is_built_in(&spec.package)
                && !is_dynamic_package(&spec.package)
                && seen.insert(spec.clone())
        });
        let (search, download) = (search.clone().distrusting_cache(self.reinstall), |plugin: &_| {
            install_pulumi_plugin(context, plugin, self.reinstall)
        });
        let choose = |spec| choose(spec, &Makers::default(), &search, &terraform, Some(&download));
        Error::gather(required.iter().filter_map(|spec| choose(spec).err()))?;
        Ok(required.len())
    }
}
