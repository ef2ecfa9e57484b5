//! Everything that a deployment needs and that can fail before it starts: keys, settings, plugin paths.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use purlin_config::approval::Approvals;
use purlin_config::resolve::{self, Inherited, Resolved};
use purlin_config::{Data, Project, Settings, StackFile};
use purlin_core::defaults::Defaults;
use purlin_core::json::Secrets;
use purlin_core::program::Briefing;
use purlin_core::{Error, ErrorClass, Result, Snapshot, StackRef};
use purlin_environments::Depth;
use purlin_languages::{Setup, Workspace, is_dynamic_package};
use purlin_plans::StateVersion;
use purlin_plans::artifacts::Release;
use purlin_providers::{HostOptions, Makers, SchemaCache, Stacks};
use purlin_state::{Stack, State, Writer};

use super::publish::Publisher;
use super::sharing::Role;
use super::{Action, Request, tags};
use crate::context::Context;
use crate::keyring::{self, StackKeys};
use crate::planning::requirement;
use crate::policing::Policing;
use crate::scratch::Scratch;
use crate::stack_environment::StackEnvironment;

pub struct Prepared {
    /// It notes what the deployment reads of other stacks.
    pub context: Context,
    pub stack: StackRef,
    /// With its secrets decrypted.
    pub state: State,
    pub resolved: Resolved,
    pub secret_settings: Arc<purlin_core::secret_texts::SecretTexts>,
    /// As in the settings file, for the history.
    pub stored_config: BTreeMap<String, Data>,
    /// `None` for a refresh or destroy away from the project's folder.
    pub setup: Option<Setup>,
    pub host: HostOptions,
    pub environment: StackEnvironment,
    pub publisher: Publisher,
    pub role: Role,
    pub defaults: Arc<Defaults>,
    pub approvals: Approvals,
    pub keys: StackKeys,
    pub policing: Policing,
    /// `None` unless a plan is made or followed.
    pub state_version: Option<StateVersion>,
    _files: Option<Scratch>,
}

impl Prepared {
    pub fn new(
        context: &Context,
        stack: &Stack,
        request: &Request<'_>,
        writer: Option<&mut Writer>,
    ) -> Result<Self> {
        let (own, mut state) =
            (context.reading_afresh(), writer.as_deref().map_or_else(|| stack.load(), Writer::state)?);
        let context = &own;
        state.check_deployable()?;
        let state_version = context.planning.state_version(stack, &state.snapshot)?;
        context.planning.check_state(&stack.name, state_version.as_ref())?;
        let runs_program = request.action.runs_program();
        let project = if runs_program {
            Some(context.require_project_of(&stack.name)?)
        } else {
            context.project_of(&stack.name)?
        };
        let file = project.map(|_| settings_file(context, &stack.name, request)).transpose()?;
        let mut settings =
            project.map(|project| Settings::find(project.root())).transpose()?.unwrap_or_default();
        let trial = context.trial.as_deref();
        trial.iter().for_each(|trial| trial.adapt(&mut settings));
        if request.changes_objects() {
            project.map_or_else(
                || refuse_unseen_requirement(stack),
                |_| requirement::enforce(&settings.approvals, &stack.name, context.planning.given.as_ref()),
            )?;
        }
        // Git works on its answer meanwhile.
        project
            .filter(|_| request.approval.is_some())
            .map(|project| context.repositories.around(project.root()));

        let keyring = &context.keyring;
        if let Some(writer) = writer
            && keyring.equip(&context.backend()?, &mut state, file.as_ref())?
        {
            keyring.open_state(&stack.name, &state)?;
            writer.save(state.clone(), Secrets::AlreadySealed)?;
        }
        if let Some(warning) = file.as_ref().and_then(|file| keyring::disagreement(file, &state)) {
            context.terminal.say(&warning);
        }
        keyring.unseal(&stack.name, &mut state)?;

        let environment = match project.zip(file.as_ref()) {
            Some((project, file)) => StackEnvironment::of_file(context, project, file, Depth::Opened)?,
            None => StackEnvironment::as_recorded(context, stack)?,
        };
        let (variables, files) = Scratch::for_exports(&environment.exports)?;
        let context = &context.exporting(variables);
        let role = Role::new(context, stack, &state.snapshot, settings.shared.clone(), &request.action)?;
        let publisher = Publisher::new(&settings, &stack.name, role.is_owner())?;
        let defaults = Arc::new(settings.defaults_of(trial.map_or(&stack.name.name, |trial| &trial.model)));

        let (mut resolved, mut stored_config, mut setup) = (Resolved::default(), BTreeMap::new(), None);
        if let (Some(project), Some(file)) = (project, &file) {
            resolved = resolve::resolve(
                project,
                file,
                &with_artifacts(&environment.inherited, &context.planning.release, file)?,
                request.validate_config,
                |ciphertext| keyring.open_file(file)?.decrypt(ciphertext),
            )?;
            stored_config = file.settings();
            // A stack can be destroyed after its program is gone, and an inline one is in no file.
            let (machine, client) = (context.machine()?, request.common.client.clone());
            let workspace = match Workspace::of_project(project, machine.clone()) {
                Err(_) if !runs_program || client.is_some() => Workspace::at_root(project, machine),
                workspace => workspace?,
            };
            let briefing = Briefing {
                stack: stack.name.clone(),
                config: resolved.config.clone(),
                parallel: request.settings.parallel,
                preview: request.approval.is_none(),
                debug: request.settings.debug,
                defaults: defaults.clone(),
                is_shared_stack: role.is_owner(),
                looks_ahead: context.foresight.is_some(),
            };
            let at_stake =
                if let Action::Update = request.action { &state.snapshot.records[..] } else { &[] };
            setup = Some(Setup { workspace, briefing, client, at_stake: at_stake.into() });
        } else {
            refuse_local_resources(&state.snapshot)?;
        }
        let is_destroy = matches!(request.action, Action::Destroy { .. });
        // Nothing may keep a throwaway stack from being destroyed.
        let is_policed = matches!(request.action, Action::Update) || is_destroy && trial.is_none();
        let policing = is_policed
            .then(|| {
                Policing::new(
                    context,
                    &stack.name,
                    Some(stack),
                    tags::declared(&resolved.config)?,
                    &context.packs,
                    is_destroy,
                )
            })
            .transpose()?
            .unwrap_or_default();
        let host = host_options(context, &stack.name, &state.snapshot, setup.as_ref())?;
        resolved.secrets.extend(environment.secrets.iter().cloned());
        let secret_settings =
            crate::exposure::protect(context, stack, &stored_config, &resolved, &mut state.snapshot);
        let prepared = Self {
            secret_settings: secret_settings.into(),
            keys: StackKeys::new(keyring, &stack.name, &state, file.as_ref()),
            approvals: settings.approvals,
            state_version,
            policing,
            context: own,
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
            && prepared.approvals.required_of(&stack.name.name).iter().any(|own| own.same_program)
        {
            context.planning.require_same_program(&prepared)?;
        }
        Ok(prepared)
    }

    pub fn project_folder(&self) -> Option<&Path> {
        self.setup.as_ref().map(|setup| setup.workspace.project.root())
    }
}

/// No setting may pass for an artifact that has been checked.
fn with_artifacts(inherited: &Inherited, release: &Release, file: &StackFile) -> Result<Inherited> {
    let mut all = inherited.clone();
    for (key, data) in release.settings() {
        if let Some(site) = file.site(&key) {
            return Err(Error::new(format!("{key} is set here, and also comes from a manifest"))
                .at(site)
                .hint("remove the setting"));
        }
        all.settings.insert(key, data);
    }
    Ok(all)
}

fn refuse_unseen_requirement(stack: &Stack) -> Result<()> {
    if stack.uses()?.requires_plan {
        return Err(Error::new(format!(
            "{} may be changed only by a plan, as its project's Purlin.yaml says",
            stack.name
        ))
        .hint("run this in the project's folder"));
    }
    Ok(())
}

fn settings_file(context: &Context, stack: &StackRef, request: &Request<'_>) -> Result<StackFile> {
    let chosen = request.common.config_file.as_deref();
    if let Some(path) = chosen.filter(|path| !path.exists()) {
        return Err(Error::new(format!("the settings file {} does not exist", path.display()))
            .hint("check the path of --config-file")
            .class(ErrorClass::Usage));
    }
    let mut file = context.stack_file(stack, chosen)?;
    context.trial.iter().try_for_each(|trial| trial.override_settings(&mut file, &stack.project))?;
    Ok(file)
}

/// Relative paths and commands would act on whatever folder this happens to be.
fn refuse_local_resources(snapshot: &Snapshot) -> Result<()> {
    let is_local = |record: &purlin_core::Record| match record.type_token.package() {
        "purlin" if record.type_token.as_str().starts_with("purlin:fs:") => {
            !record.id_or_empty().starts_with('/')
        }
        "purlin" => record.type_token.as_str().starts_with("purlin:exec:"),
        package => is_dynamic_package(package),
    };
    match snapshot
        .records
        .iter()
        .find(|record| record.has_object() && !record.is_borrowed() && is_local(record))
    {
        Some(record) => {
            Err(Error::new(format!("`{}` can be managed only from its project's folder", record.urn.name()))
                .hint("go there, or name it with -C"))
        }
        None => Ok(()),
    }
}

pub fn host_options(
    context: &Context,
    stack: &StackRef,
    snapshot: &Snapshot,
    setup: Option<&Setup>,
) -> Result<HostOptions> {
    let mut stacks = context.neighbours(Some(&stack.project))?;
    stacks.remember(snapshot);
    stacks.omits_unknowns = setup.is_some_and(|setup| setup.workspace.project.runtime == "go");
    stacks.shared_name = setup.filter(|setup| setup.briefing.is_shared_stack).map(|_| stack.name.clone());
    let options = common_host_options(context, context.project_of(stack)?, setup, Some(Arc::new(stacks)))?;
    Ok(HostOptions {
        makers: Makers::of(snapshot),
        write_times: Arc::new(purlin_providers::WriteTimes::of(snapshot)),
        ..options
    })
}

/// Enough to read schemas.
pub fn host_options_without_stack(context: &Context) -> Result<HostOptions> {
    common_host_options(context, context.project()?, None, None)
}

/// The same, for a project that is not as its file has it.
pub fn host_options_of(context: &Context, project: &Project) -> Result<HostOptions> {
    common_host_options(context, Some(project), None, None)
}

fn common_host_options(
    context: &Context,
    project: Option<&Project>,
    setup: Option<&Setup>,
    stacks: Option<Arc<dyn Stacks>>,
) -> Result<HostOptions> {
    let workspace = setup.map(|setup| &setup.workspace);
    Ok(HostOptions {
        project_dir: workspace.map_or(context.cwd.as_path(), |own| own.project.root()).to_owned(),
        program_dir: workspace.map_or(&context.cwd, |own| &own.folder).clone(),
        search: context.pulumi_search(project)?,
        terraform: context.terraform_search(project)?,
        makers: Makers::default(),
        write_times: Arc::default(),
        setup: setup.cloned(),
        schemas: Arc::new(SchemaCache::new(context.home.join("purlin/schemas"))),
        identity: Settings::find(project.map_or(context.cwd.as_path(), Project::root))?.identity,
        memo: Arc::default(),
        stacks,
    })
}
