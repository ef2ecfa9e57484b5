//! Installs all that a project needs before it can run.

use std::collections::HashSet;
use std::path::PathBuf;

use purlin_config::Project;
use purlin_config::packages::Source;
use purlin_core::provider::PluginSpec;
use purlin_core::{Error, Result};
use purlin_fetch::Plugin;
use purlin_languages::{Codebase, is_dynamic_package};
use purlin_providers::{RecordedPlugins, Search, choose, is_built_in};

use super::terraform::{install_missing_providers, install_terraform_providers};
use crate::runtime::run_interruptible;
use crate::workspace::Workspace;
use crate::{packages, policy};

#[derive(Default)]
pub struct Installation {
    pub no_plugins: bool,
    pub no_dependencies: bool,
    pub reinstall: bool,
    /// Of the plugins, install only the Terraform providers that the machine lacks.
    pub missing_providers: bool,
}

impl Installation {
    pub fn run(self, workspace: &Workspace) -> Result<()> {
        if Project::of_policy_pack(&workspace.folder)?.is_some() {
            if !self.no_dependencies {
                policy::install(workspace, &workspace.folder)?;
                workspace.ui.note("The policy pack is ready.");
            }
            return Ok(());
        }
        // These come first, since a package that has one needs no plugin of Pulumi's.
        if !self.no_plugins {
            install_terraform_providers(workspace, false)?;
        }
        if self.missing_providers {
            install_missing_providers(workspace)?;
        }
        self.install_packages(workspace)?;
        if !self.no_dependencies
            && Codebase::of_plugin(&workspace.folder, &workspace.plugins.machine()?)?.is_none()
        {
            let program = Codebase::of_project(workspace.require_project()?, workspace.plugins.machine()?)?;
            run_interruptible(workspace.ui.as_ref(), program.check_sdk())?;
        }
        if !self.missing_providers {
            workspace.ui.note("The project is ready.");
        }
        Ok(())
    }

    /// Returns how many of Pulumi's plugins the project needs.
    pub fn install_packages(&self, workspace: &Workspace) -> Result<usize> {
        let machine = workspace.plugins.machine()?;
        let own = match Codebase::of_plugin(&workspace.folder, &machine)? {
            Some(plugin) => plugin,
            None => Codebase::of_project(workspace.require_project()?, machine.clone())?,
        };
        let search = Search::new(own.project.packages.clone(), machine);
        // A package comes before whatever uses it.
        let mut programs = search.sources().into_iter().rev().collect::<Result<Vec<_>>>()?;
        programs.push(own);
        let events = workspace.ui.events();
        if !self.no_dependencies {
            for program in &programs {
                packages::restore(workspace, program)?;
                run_interruptible(workspace.ui.as_ref(), program.install_dependencies(&events))?;
            }
        }
        let required = run_interruptible(workspace.ui.as_ref(), async {
            let mut required = Vec::new();
            if self.no_plugins {
                return Ok(required);
            }
            for program in &programs {
                for (name, package) in &program.project.packages {
                    if matches!(package.source, Source::Plugin(_)) {
                        required.push(PluginSpec::new(name, package.choice.clone()));
                    }
                }
                required.extend(purlin_languages::required_plugins(program, &events).await?);
            }
            Ok(required)
        })?;
        self.install_plugins(workspace, &search, required)
    }

    fn install_plugins(
        &self,
        workspace: &Workspace,
        search: &Search,
        mut required: Vec<PluginSpec>,
    ) -> Result<usize> {
        let (project, mut seen) = (workspace.project()?, HashSet::new());
        let terraform = workspace.plugins.terraform_search(project)?;
        required.retain(|spec| {
            let package = &spec.package;
            let is_own = project.is_some_and(|project| project.name == *package && project.has_components());
            !is_own && !is_built_in(package) && !is_dynamic_package(package) && seen.insert(spec.clone())
        });
        let search = search.clone().distrusting_cache(self.reinstall);
        let download = |plugin: &Plugin| install_pulumi_plugin(workspace, plugin, self.reinstall);
        let choose = |spec| choose(spec, &RecordedPlugins::default(), &search, &terraform, Some(&download));
        Error::gather(required.iter().filter_map(|spec| choose(spec).err()))?;
        Ok(required.len())
    }
}

/// Shows the download, if there is one, and returns the plugin's folder.
pub fn install_pulumi_plugin(workspace: &Workspace, plugin: &Plugin, reinstall: bool) -> Result<PathBuf> {
    let (cache, progress) = (workspace.plugins.cache(), workspace.ui.show_download(&plugin.to_string()));
    if reinstall { cache.reinstall(plugin, &*progress) } else { cache.install(plugin, &*progress) }
}
