//! `plugin run`: a plugin as a command of the user's.

use std::ffi::OsString;
use std::process::Command;

use purlin_core::{Error, ErrorClass, Result, err};
use purlin_fetch::{Plugin, parse_version};
use purlin_languages::Codebase;
use purlin_platform::programs;

use super::install::install_pulumi_plugin;
use crate::runtime::run_interruptible;
use crate::workspace::Workspace;

/// `source` is a path, or `NAME[@VERSION]`. The plugin's exit code becomes purlin's.
pub fn run(workspace: &Workspace, kind: &str, source: &str, arguments: &[OsString]) -> Result<()> {
    let mut command = command_of(workspace, kind, source)?;
    command.args(arguments);
    match workspace.ui.run_command(command, None)? {
        0 => Ok(()),
        code => Err(Error::default().class(ErrorClass::Passed(code))),
    }
}

fn command_of(workspace: &Workspace, kind: &str, source: &str) -> Result<Command> {
    let machine = workspace.plugins.machine()?;
    let path = if source.starts_with(['.', '/']) {
        workspace.folder.join(source)
    } else {
        let (name, version) =
            source.split_once('@').map_or((source, None), |(name, version)| (name, Some(version)));
        let version = version.map(parse_version).transpose()?;
        let plugin = Plugin { kind: kind.into(), name: name.into(), version, ..Plugin::default() };
        plugin.check()?;
        let file = plugin.executable_name();
        let ambient = machine.ambient.iter().find(|folder| programs::at(&folder.join(&file)).is_some());
        let folder = match ambient.cloned().or_else(|| machine.plugins.find(&plugin)) {
            Some(folder) => folder,
            None if machine.plugins.may_download() => install_pulumi_plugin(workspace, &plugin, false)?,
            None => {
                return Err(err!("the plugin {plugin} is missing")
                    .hint(format!("install it with `purlin plugin install {kind} {name}`")));
            }
        };
        programs::at(&folder.join(file)).unwrap_or(folder)
    };
    if let Some(program) = programs::at(&path) {
        return Ok(Command::new(program));
    }
    let missing = || err!("{} is neither a program nor a folder with a PulumiPlugin.yaml", path.display());
    let source = Codebase::of_plugin(&path, &machine)?.ok_or_else(missing)?;
    let launch = run_interruptible(workspace.ui.as_ref(), source.plugin_command())?;
    let mut command = Command::new(launch.program);
    command.args(launch.args).envs(launch.env);
    Ok(command)
}
