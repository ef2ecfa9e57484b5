//! Everything that a deployment needs and that can fail before it starts: keys, config, plugin paths.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use purlin_config::approval::Approvals;
use purlin_config::resolve::{self, Inherited, Resolved};
use purlin_config::{Data, Project, PurlinFile, StackFile};
use purlin_core::defaults::Defaults;
use purlin_core::json::Secrets;
use purlin_core::program::ProgramContext;
use purlin_core::{Record, Result, Snapshot, StackRef, err};
use purlin_environments::Depth;
use purlin_languages::{Codebase, Setup, is_dynamic_package};
use purlin_plans::StateVersion;
use purlin_plans::artifacts::Release;
use purlin_providers::{HostOptions, RecordedPlugins};
use purlin_state::{Stack, State, Writer};

use super::publish::Publisher;
use super::sharing::SharingRole;
use super::{Request, tags};
use crate::keyring::{self, StackKeys};
use crate::plugins::Plugins;
use crate::policy::packs::PolicyPacks;
use crate::saved_plans::requirement;
use crate::scratch::Scratch;
use crate::stack_environment::StackEnvironment;
use crate::upstream::Upstream;
use crate::upstream::previews::UpstreamPreviews;
use crate::workspace::{Workspace, missing_config_file};

pub struct Prepared {
    pub workspace: Workspace,
    pub upstream: Upstream,
    pub stack: StackRef,
    /// With its secrets decrypted.
    pub state: State,
    /// Whether saving `state` would add nothing to the checkpoint.
    pub is_as_stored: bool,
    pub resolved: Resolved,
    pub secret_config: Arc<purlin_core::secret_texts::SecretTexts>,
    /// As in the config file, for the history.
    pub stored_config: BTreeMap<String, Data>,
    /// `None` for a refresh or destroy away from the project's folder.
    pub setup: Option<Setup>,
    pub host: HostOptions,
    pub environment: StackEnvironment,
    pub publisher: Publisher,
    pub role: SharingRole,
    pub defaults: Arc<Defaults>,
    pub approvals: Approvals,
    pub keys: StackKeys,
    pub policy_packs: PolicyPacks,
    /// `None` unless a plan is made or followed.
    pub state_version: Option<StateVersion>,
    _files: Option<Scratch>,
}

impl Prepared {
    pub fn new(
        workspace: &Workspace,
        stack: &Stack,
        request: &Request<'_>,
        mut writer: Option<&mut Writer>,
        previews: Option<Arc<UpstreamPreviews>>,
    ) -> Result<Self> {
        let (job, upstream) = (request.job, Upstream { previews, ..Upstream::default() });
        let mut state = writer.as_deref().map_or_else(|| stack.load(), Writer::state)?;
        writer.iter_mut().for_each(|writer| writer.release_text());
        state.check_deployable()?;
        let state_version = job.plans.state_version(stack, &state.snapshot)?;
        job.plans.check_state(&stack.name, state_version.as_ref())?;
        let runs_program = request.action.runs_program();
        let project = if runs_program {
            Some(workspace.require_project_of(&stack.name)?)
        } else {
            workspace.project_of(&stack.name)?
        };
        project.map(Project::check_pulumi_version).transpose()?;
        let mut file = project.map(|_| config_file(workspace, &stack.name, request)).transpose()?;
        let mut settings =
            project.map(|project| PurlinFile::find(project.root())).transpose()?.unwrap_or_default();
        let test = job.test.as_deref();
        if let Some(test) = test {
            test.adapt(&mut settings);
        }
        if request.changes_objects() {
            match project {
                Some(_) => requirement::enforce(&settings.approvals, &stack.name, job.plans.given.as_ref())?,
                None => refuse_unseen_requirement(stack)?,
            }
        }
        // Git is asked now, so that it can answer in the background.
        if let Some(project) = project
            && job.approval.is_some()
        {
            job.repositories.around(project.root());
        }

        let keyring = &workspace.keyring;
        if let Some(writer) = writer
            && keyring.ensure_key(&workspace.backend()?, &mut state, file.as_ref())?
        {
            keyring.open_state(&stack.name, &state)?;
            writer.save(state.clone(), Secrets::AlreadySealed)?;
        }
        if job.approval.is_some() && test.is_none() {
            file.iter_mut().for_each(|file| keyring::restore_key(file, &state));
        }
        if let Some(warning) = file.as_ref().and_then(|file| keyring::disagreement(file, &state)) {
            workspace.ui.say(&warning);
        }
        let is_in_form = state.is_purlins() && !state.has_open_secrets();
        keyring.unseal(&stack.name, &mut state)?;

        let environment = match project.zip(file.as_ref()) {
            Some((project, file)) => {
                StackEnvironment::of_file_reading(workspace, &upstream, project, file, Depth::Opened)?
            }
            None => StackEnvironment::as_recorded(workspace, &upstream, stack)?,
        };
        let (variables, files) = Scratch::for_exports(&environment.exports)?;
        let plugins =
            Plugins { debugged: job.options.debugged.clone(), ..workspace.plugins.exporting(variables) };
        let role = SharingRole::new(workspace, stack, &state.snapshot, settings.shared.clone(), request)?;
        let publisher = Publisher::new(&settings, &stack.name, role.is_owner())?;
        let defaults = Arc::new(settings.defaults_of(test.map_or(&stack.name.name, |test| &test.model)));

        let (mut resolved, mut stored_config, mut setup) = (Resolved::default(), BTreeMap::new(), None);
        if let (Some(project), Some(file)) = (project, &file) {
            let inherited = with_artifacts(&environment.inherited, &job.plans.release, file)?;
            let decrypt = |ciphertext: &str| keyring.open_file(file)?.decrypt(ciphertext);
            resolved = resolve::resolve(project, file, &inherited, request.validate_config, decrypt)?;
            stored_config = file.settings();
            // A stack can be destroyed after its program is gone, and an inline one is in no file.
            let (machine, client) = (plugins.machine()?, request.job.options.client.clone());
            let program = match Codebase::of_project(project, machine.clone()) {
                Err(_) if !runs_program || client.is_some() => Codebase::at_root(project, machine),
                found => found?,
            };
            let context = ProgramContext {
                stack: stack.name.clone(),
                config: resolved.config.clone(),
                parallel: request.engine_options.parallel,
                preview: request.job.approval.is_none(),
                debug: request.engine_options.debug,
                defaults: defaults.clone(),
                is_shared_stack: role.is_owner(),
                looks_ahead: upstream.previews.is_some(),
            };
            let at_stake = if request.action.is_update() { &state.snapshot.records[..] } else { &[] };
            setup = Some(Setup {
                codebase: program,
                context,
                client,
                at_stake: at_stake.into(),
                required: Arc::default(),
                runner: Arc::default(),
            });
        } else {
            refuse_local_resources(&state.snapshot)?;
        }
        let (is_destroy, mut policy_packs) = (request.action.is_destroy(), PolicyPacks::default());
        // Nothing may keep a throwaway stack from being destroyed.
        if request.action.is_update() || is_destroy && test.is_none() {
            let (name, tags) = (&stack.name, tags::declared(&resolved.config)?);
            policy_packs =
                PolicyPacks::new(workspace, &plugins, name, Some(stack), tags, &job.packs, is_destroy)?;
        }
        let host =
            host_options(workspace, &plugins, &upstream, &stack.name, &state.snapshot, setup.as_ref())?;
        resolved.secrets.extend(environment.secrets.iter().cloned());
        let stored = state.snapshot.clone();
        let secret_config =
            crate::exposure::protect(workspace, stack, &stored_config, &resolved, &mut state.snapshot);
        let prepared = Self {
            secret_config: secret_config.into(),
            is_as_stored: is_in_form && (resolved.secrets.is_empty() || stored == state.snapshot),
            keys: StackKeys::new(keyring, &stack.name, &state, file.as_ref()),
            approvals: settings.approvals,
            state_version,
            policy_packs,
            workspace: workspace.clone(),
            upstream,
            stack: stack.name.clone(),
            state,
            resolved,
            stored_config,
            setup,
            host,
            environment,
            publisher,
            role,
            defaults,
            _files: files,
        };
        if request.changes_objects()
            && prepared.approvals.required_of(&stack.name.name).iter().any(|approval| approval.same_program)
        {
            job.plans.require_same_program(&prepared)?;
        }
        Ok(prepared)
    }

    /// Whether a snapshot is the state's but for its order, which depends on when a program's calls arrive.
    pub(super) fn has_all_of(&self, snapshot: &Snapshot) -> bool {
        let own = &self.state.snapshot;
        let by_urn = HashMap::<_, _>::from_iter(own.records.iter().map(|record| (&record.urn, record)));
        // Where records share a URN, the order says which of them an edge means.
        if by_urn.len() != own.records.len() {
            return snapshot == own;
        }
        let urns = HashSet::<_>::from_iter(snapshot.records.iter().map(|record| &record.urn));
        (urns.len(), snapshot.records.len(), &snapshot.pending) == (by_urn.len(), by_urn.len(), &own.pending)
            && snapshot.records.iter().all(|record| by_urn.get(&record.urn) == Some(&record))
    }

    pub fn project_folder(&self) -> Option<&Path> {
        self.setup.as_ref().map(|setup| setup.codebase.project.root())
    }
}

/// No config value may pass for an artifact that has been checked.
fn with_artifacts(inherited: &Inherited, release: &Release, file: &StackFile) -> Result<Inherited> {
    let mut all = inherited.clone();
    for (key, data) in release.settings() {
        if let Some(site) = file.site(&key) {
            return Err(err!("{key} is set here, and also comes from a manifest")
                .at(site)
                .hint("remove the setting"));
        }
        all.settings.insert(key, data);
    }
    Ok(all)
}

fn refuse_unseen_requirement(stack: &Stack) -> Result<()> {
    if stack.uses()?.requires_plan {
        return Err(err!("{} may be changed only by a plan, as its project's Purlin.yaml says", stack.name)
            .hint("run this in the project's folder"));
    }
    Ok(())
}

fn config_file(workspace: &Workspace, stack: &StackRef, request: &Request<'_>) -> Result<StackFile> {
    let chosen = request.job.options.config_file.as_deref();
    if let Some(path) = chosen.filter(|path| !workspace.folder.join(path).exists()) {
        return Err(missing_config_file(path));
    }
    let mut file = workspace.stack_file(stack, chosen)?;
    if let Some(test) = &request.job.test {
        test.override_config(&mut file, &stack.project)?;
    }
    Ok(file)
}

/// Relative paths and commands would act on whatever folder this happens to be.
fn refuse_local_resources(snapshot: &Snapshot) -> Result<()> {
    let is_local = |record: &Record| match record.type_token.package() {
        "purlin" if record.type_token.as_str().starts_with("purlin:fs:") => {
            !record.id_or_empty().starts_with('/')
        }
        "purlin" => record.type_token.as_str().starts_with("purlin:exec:"),
        package => is_dynamic_package(package),
    };
    let mut objects = snapshot.records.iter().filter(|record| record.has_object());
    let Some(local) = objects.find(|record| !record.is_shared_reference() && is_local(record)) else {
        return Ok(());
    };
    Err(err!("`{}` can be managed only from its project's folder", local.urn.name())
        .hint("go there, or name it with -C"))
}

pub fn host_options(
    workspace: &Workspace,
    plugins: &Plugins,
    upstream: &Upstream,
    stack: &StackRef,
    snapshot: &Snapshot,
    setup: Option<&Setup>,
) -> Result<HostOptions> {
    let mut stacks = workspace.stack_reader(upstream, Some(&stack.project))?;
    stacks.remember(snapshot);
    stacks.omits_unknowns = setup.is_some_and(|setup| setup.codebase.project.runtime == "go");
    stacks.shared_name = setup.filter(|setup| setup.context.is_shared_stack).map(|_| stack.name.clone());
    let mut options = plugins.host_options(workspace.project_of(stack)?)?;
    if let Some(Setup { codebase, .. }) = setup {
        options.project_dir = codebase.project.root().to_owned();
        options.program_dir = codebase.folder.clone();
    }
    Ok(HostOptions {
        setup: setup.cloned(),
        stacks: Some(Arc::new(stacks)),
        recorded_plugins: RecordedPlugins::of(snapshot),
        write_times: Arc::new(purlin_providers::WriteTimes::of(snapshot)),
        ..options
    })
}
