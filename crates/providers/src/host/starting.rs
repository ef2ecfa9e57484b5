//! Starts Pulumi's plugins, and has providers of both kinds started ahead of the need for them.

use std::sync::Arc;
use std::time::Duration;

use purlin_core::provider::PluginSpec;
use purlin_core::{Context, Result, lock};
use purlin_launch::{is_dynamic_package, with_own_config};
use purlin_proto::process::Launch;
use purlin_proto::standby::Service;

use super::{DEBUG_PROVIDERS, LocalHost};
use crate::choice::Choice;
use crate::discovery::Found;
use crate::plugin::{Callbacks, Origin, Plugin};
use crate::source;

const WAIT_FOR_DEBUGGER: Duration = Duration::from_secs(24 * 3600);

impl LocalHost {
    /// Starts the installed plugins that a program is likely to ask for. They are not spoken to until it does.
    ///
    /// A plugin in source code is the user's own, and is not run on a guess.
    pub async fn anticipate(&self, specs: Vec<PluginSpec>) -> Result<()> {
        if self.options.search.machine.variable(DEBUG_PROVIDERS).is_some() {
            return Ok(());
        }
        let is_process =
            |spec: &&PluginSpec| !crate::is_built_in(&spec.package) && !is_dynamic_package(&spec.package);
        for spec in specs.iter().filter(is_process) {
            let choice = self.look_for(spec, false).await;
            if lock(&self.choices).contains_key(spec) {
                continue;
            }
            match choice {
                Ok(Choice::Pulumi(found)) if found.source.is_none() => {
                    let launch = self.command_of(spec, &found).args([self.callbacks().await?.address()]);
                    let standby = &self.options.standbys.current;
                    if !standby.has(&launch) {
                        standby.start(launch, Launch::spawn_plugin);
                    }
                }
                Ok(Choice::Terraform(installed)) => self.terraform.anticipate(spec, &installed)?,
                _ => {}
            }
        }
        // The engine will ask which version the program's SDKs want, and finding that out takes a process.
        if let Some(setup) = &self.options.setup
            && specs.iter().filter(is_process).any(|spec| spec.choice.version.is_none())
        {
            setup.list_plugins_ahead().await;
        }
        Ok(())
    }

    pub(super) async fn start_found(&self, spec: &PluginSpec, found: &Found) -> Result<Arc<Plugin>> {
        let Some(source) = &found.source else { return self.start_executable(spec, found).await };
        let context = format!("cannot run the `{}` plugin in {}", spec.package, found.path.display());
        source::install_dependencies(source, &self.events).await.context(&context)?;
        let launch = source.plugin_command().await.context(&context)?;
        let launch = source.under_debugger(Some(&spec.package), launch, &self.events)?;
        let launch = self.completed(spec, Launch { dir: self.options.program_dir.clone(), ..launch });
        let origin = Origin::Started { launch, home: found.path.clone() };
        self.start(spec, origin, &found.parameters).await.inspect(|plugin| plugin.note_source())
    }

    /// The next run gets a fresh process, since a configured one may remember what a preview has read.
    async fn start_executable(&self, spec: &PluginSpec, found: &Found) -> Result<Arc<Plugin>> {
        let (launch, home) = (self.command_of(spec, found), found.path.parent().unwrap_or(&found.path));
        let origin = Origin::Started { launch: launch.clone(), home: home.to_owned() };
        let plugin = self.start(spec, origin, &found.parameters).await?;
        if let Some(next) = &self.options.standbys.next {
            next.start(launch.args([next.address(Service::Plugins)?]), Launch::spawn_plugin);
        }
        Ok(plugin)
    }

    fn command_of(&self, spec: &PluginSpec, found: &Found) -> Launch {
        self.completed(spec, self.options.search.machine.launch(&found.path, &self.options.program_dir))
    }

    /// Adds the plugin's settings, its variables and how much it is to log.
    pub(super) fn completed(&self, spec: &PluginSpec, mut launch: Launch) -> Launch {
        let (machine, is_dynamic) = (&self.options.search.machine, is_dynamic_package(&spec.package));
        if let Some(setup) = self.options.setup.as_ref().filter(|_| !is_dynamic) {
            launch = with_own_config(launch, spec.plugin(), &setup.context);
        }
        let value_for = |(source, target): (&String, &String)| {
            Some((target.into(), machine.plugins.environment.get(source)?.clone()))
        };
        launch.env.extend(spec.env_var_mappings.iter().filter_map(value_for));
        if machine.plugin_verbosity > 0 && !is_dynamic {
            // In a file of its own, the plugin's log would not pass the redactor.
            launch = launch.args(["--logtostderr".into(), format!("-v={}", machine.plugin_verbosity)]);
        }
        launch
    }

    pub(super) async fn start(
        &self,
        spec: &PluginSpec,
        origin: Origin,
        parameters: &[String],
    ) -> Result<Arc<Plugin>> {
        let (machine, standby) = (&self.options.search.machine, &self.options.standbys.current);
        let patience =
            if machine.debugs(Some(&spec.package)) { WAIT_FOR_DEBUGGER } else { machine.start_timeout };
        let plugin =
            Plugin::start(&spec.package, origin, self.callbacks().await?, standby, patience, &self.events);
        let plugin = Arc::new(plugin.await?);
        lock(&self.started).push(plugin.clone());
        plugin.parameterize(spec.choice.parameters.as_ref(), parameters).await?;
        Ok(plugin)
    }

    async fn callbacks(&self) -> Result<&Arc<Callbacks>> {
        let port = || self.options.standbys.current.take_port(Service::Plugins);
        self.callbacks.get_or_try_init(|| async { Callbacks::serve(port()?, self.events.clone()) }).await
    }
}
