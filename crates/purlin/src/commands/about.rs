//! `version` and `about`.

use clap::Args;
use purlin_core::Result;
use purlin_core::version::{PULUMI_VERSION, VERSION};
use purlin_languages::Codebase;
use purlin_report::text;
use purlin_workspace::Workspace;
use purlin_workspace::plugins::inventory::plugins_of_project;
use purlin_workspace::runtime::block_on;
use serde_json::{Value as Json, json};

use super::shim;
use crate::flags::StackFlag;

#[derive(Args)]
pub struct Version {
    /// Print JSON
    #[arg(short, long)]
    json: bool,
}

impl Version {
    pub fn run(self, workspace: &Workspace) -> Result<()> {
        if self.json {
            workspace.ui.print_json(&json!({"version": VERSION, "pulumiVersion": PULUMI_VERSION.to_string()}))
        } else if shim::is_started_as_pulumi() {
            workspace.ui.print(&format!("v{PULUMI_VERSION}"))
        } else {
            workspace.ui.print(&format!("v{VERSION}"))
        }
    }
}

#[derive(Args)]
pub struct About {
    /// Print JSON
    #[arg(short, long)]
    json: bool,
    /// Also list the dependencies of the program's dependencies
    #[arg(short, long)]
    transitive: bool,
    #[command(flatten)]
    stack: StackFlag,
}

impl About {
    /// Whatever cannot be found out is listed as an error, since this is what people run when things are wrong.
    pub fn run(self, workspace: &Workspace) -> Result<()> {
        let mut errors = Vec::new();
        let mut section =
            |found: Result<Json>| found.map_err(|error| errors.push(error.to_string())).unwrap_or_default();
        let (location, user) = (workspace.backend_location(), workspace.variables.user());
        let backend = section(location.map(|location| json!({"url": location.shown(), "user": user})));
        let project = workspace.require_project();
        let runtime =
            section(project.map(|project| json!({"language": project.runtime, "project": project.name})));
        let stack = section(self.describe_stack(workspace));
        let [plugins, dependencies] = if runtime.is_null() {
            [json!([]), json!([])]
        } else {
            [describe_plugins(workspace), self.describe_dependencies(workspace)].map(section)
        };
        let about = json!({
            "cli": {"version": VERSION, "pulumiVersion": PULUMI_VERSION.to_string()},
            "host": {"os": std::env::consts::OS, "arch": std::env::consts::ARCH, "pulumiHome": workspace.home},
            "backend": backend,
            "runtime": runtime,
            "currentStack": stack,
            "plugins": plugins,
            "dependencies": dependencies,
            "errors": errors,
        });
        if self.json {
            return workspace.ui.print_json(&about);
        }
        let mut rows = Vec::new();
        for name in ["cli", "host", "backend", "runtime", "currentStack"] {
            for (key, value) in about[name].as_object().into_iter().flatten() {
                let count = value.as_array().map(|items| items.len().to_string());
                let value = count.or(value.as_str().map(str::to_owned));
                rows.push(vec![format!("{name}.{key}"), text::one_line(&value.unwrap_or_default())]);
            }
        }
        for (list, label) in [("plugins", "plugin"), ("dependencies", "dependency")] {
            for item in about[list].as_array().into_iter().flatten() {
                let words = ["name", "version", "kind"].into_iter().filter_map(|key| item[key].as_str());
                rows.push(vec![label.into(), text::one_line(&Vec::from_iter(words).join(" "))]);
            }
        }
        for error in errors {
            workspace.ui.say(&purlin_core::Diagnostic::warning(error));
        }
        workspace.ui.print(&text::table(&rows).join("\n"))
    }

    fn describe_dependencies(&self, workspace: &Workspace) -> Result<Json> {
        let program = Codebase::of_project(workspace.require_project()?, workspace.plugins.machine()?)?;
        let found = block_on(program.dependencies(self.transitive))?;
        Ok(found.iter().map(|(name, version)| json!({"name": name, "version": version})).collect())
    }

    fn describe_stack(&self, workspace: &Workspace) -> Result<Json> {
        let selected = workspace.selected()?.map(|name| name.to_string());
        let Some(name) = self.stack.name().or(selected.as_deref()) else { return Ok(Json::Null) };
        let stack = workspace.stack(Some(name))?;
        let snapshot = stack.load()?.snapshot;
        let describe = |record: &purlin_core::Record| json!({"type": record.type_token.as_str(), "urn": record.urn.as_str()});
        Ok(json!({
            "name": stack.name.name,
            "fullyQualifiedName": stack.name.to_string(),
            "resources": snapshot.records.iter().map(|record| describe(record)).collect::<Vec<_>>(),
            "pendingOps": snapshot.pending.iter().map(|operation| describe(&operation.record)).collect::<Vec<_>>(),
        }))
    }
}

fn describe_plugins(workspace: &Workspace) -> Result<Json> {
    let plugins = plugins_of_project(workspace)?.into_iter();
    Ok(plugins.map(|(name, kind, version)| json!({"name": name, "kind": kind, "version": version})).collect())
}
