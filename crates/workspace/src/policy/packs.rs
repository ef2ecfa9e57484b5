//! The policy packs that a stack is held to: those enabled in the backend, and those given by their folders.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use purlin_core::policy::{Pack, Policy};
use purlin_core::program::ProgramContext;
use purlin_core::{Context, Error, ErrorClass, Event, Events, Result, StackRef};
use purlin_policy::configuration::Configuration;
use purlin_policy::governance::{Governance, Group};
use purlin_policy::{PackContext, Published, Registry, Running, Source, rules};
use purlin_state::Stack;

use crate::plugins::Plugins;
use crate::runtime::block_on;
use crate::workspace::Workspace;

#[derive(Clone)]
pub struct ChosenPack {
    source: Source,
    config: Configuration,
    group: Option<String>,
}

#[derive(Default)]
pub struct PolicyPacks {
    packs: Vec<ChosenPack>,
    governance: Governance,
    tags: BTreeMap<String, String>,
}

/// The packs, started for one pass.
#[derive(Default)]
pub struct RunningPacks {
    pub policies: Vec<Arc<dyn Policy>>,
    running: Vec<Running>,
}

impl ChosenPack {
    /// The packs in these folders, each with the config file at the same place in the list.
    pub fn load_all(plugins: &Plugins, packs: &[PathBuf], configs: &[PathBuf]) -> Result<Vec<Self>> {
        if !configs.is_empty() && configs.len() != packs.len() {
            return Err(Error::new("there must be one --policy-pack-config for each --policy-pack, or none")
                .hint("an empty file does for a pack that needs none")
                .class(ErrorClass::Usage));
        }
        let choose = |(place, folder): (usize, &PathBuf)| {
            let config =
                configs.get(place).map(|path| Configuration::load(path)).transpose()?.unwrap_or_default();
            Ok(ChosenPack { source: Source::open(folder, &plugins.machine()?)?, config, group: None })
        };
        packs.iter().enumerate().map(choose).collect()
    }
}

impl Workspace {
    pub fn registry(&self) -> Result<Registry> {
        Ok(Registry(self.backend()?.store().clone()))
    }

    /// The pack's files are checked at every run. Its dependencies are installed once.
    fn install_pack(&self, plugins: &Plugins, published: &Published) -> Result<Source> {
        let (digest, cache) = (published.bundle.digest(), self.home.join("purlin/policies"));
        let (folder, stamp) = (cache.join(&digest), cache.join(format!("{digest}.installed")));
        fs_err::create_dir_all(&folder)?;
        let guard = fs_err::File::create(cache.join(format!("{digest}.lock")))?;
        guard.file().lock()?;
        published.bundle.lay_out(&folder)?;
        let source = Source::with_digest(&folder, &plugins.machine()?, Some(digest))?;
        if !source.is_cel() && !stamp.exists() {
            let installed = block_on(source.codebase.install_dependencies(&self.ui.events()));
            installed
                .with_context(|| format!("cannot install the policy pack {}", published.description.name))?;
            fs_err::write(stamp, "")?;
        }
        Ok(source)
    }
}

impl PolicyPacks {
    /// `stack` is `None` if the backend does not have it. Pulumi's packs do not run for a destroy.
    pub fn new(
        workspace: &Workspace,
        plugins: &Plugins,
        name: &StackRef,
        stack: Option<&Stack>,
        declared_tags: BTreeMap<String, String>,
        given: &[ChosenPack],
        is_destroy: bool,
    ) -> Result<Self> {
        let (registry, mut packs) = (workspace.registry()?, Vec::new());
        let governance = registry.governance()?;
        if governance.groups.is_empty() && given.is_empty() {
            return Ok(Self::default());
        }
        let stored = stack.map(Stack::tags).transpose()?.unwrap_or_default();
        let tags = BTreeMap::from_iter(stored.clone().into_iter().chain(declared_tags));
        // A server guards the stored tags, so the config must not take the stack out of their groups.
        let is_guarded = registry.0.server().is_some();
        let applies = |group: &Group| group.has(name, &tags) || (is_guarded && group.has(name, &stored));
        for (label, group) in governance.groups.iter().filter(|(_, group)| applies(group)) {
            for (pack, enabled) in &group.packs {
                let published = registry.get_enabled(pack, enabled, &governance)?;
                if !is_destroy || published.description.runtime == rules::RUNTIME {
                    let (source, config) =
                        (workspace.install_pack(plugins, &published)?, enabled.config.clone());
                    packs.push(ChosenPack { source, config, group: Some(label.clone()) });
                }
            }
        }
        packs.extend(given.iter().filter(|pack| !is_destroy || pack.source.is_cel()).cloned());
        // Like the program, a pack gets the variables of the stack's environments.
        let machine = plugins.machine()?;
        packs.iter_mut().for_each(|pack| pack.source.codebase.machine = machine.clone());
        Ok(Self { packs, governance, tags })
    }

    pub fn is_empty(&self) -> bool {
        self.packs.is_empty()
    }

    pub async fn start(
        &self,
        context: ProgramContext,
        is_destroy: bool,
        events: &Events,
    ) -> Result<RunningPacks> {
        let command = if is_destroy { "destroy" } else { "up" };
        let (pack_context, mut session) =
            (PackContext { context, tags: self.tags.clone(), command }, RunningPacks::default());
        for ChosenPack { source, config, group } in &self.packs {
            let running = source.start(&pack_context, events).await?;
            let (name, rules) = (&running.description.name, &running.description.rules);
            config.strays(name, rules).into_iter().for_each(|warning| events.say(warning));
            let exemptions = self.governance.exemptions_of(&pack_context.context.stack, name);
            let pack = Pack { group: group.clone(), exemptions, ..running.pack() };
            session.policies.push(running.configure(pack.clone(), config, &pack_context).await?);
            session.running.push(running);
            events.send(Event::Pack(pack));
        }
        Ok(session)
    }
}

impl RunningPacks {
    pub async fn end(self) {
        for running in &self.running {
            running.shut_down().await;
        }
    }
}

/// For a pack that judges an update of this stack, outside any deployment.
pub(crate) fn pack_context_of(stack: &StackRef, tags: BTreeMap<String, String>) -> PackContext {
    PackContext { context: context_without_program(stack), tags, command: "up" }
}

/// For a pack that runs with no program.
pub fn context_without_program(stack: &StackRef) -> ProgramContext {
    ProgramContext {
        stack: stack.clone(),
        config: Default::default(),
        parallel: 1,
        preview: true,
        debug: false,
        defaults: Arc::default(),
        is_shared_stack: false,
        looks_ahead: false,
    }
}
