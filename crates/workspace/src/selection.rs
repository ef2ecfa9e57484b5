//! Which stack a command is about, and the making of new ones.

use std::path::{Path, PathBuf};

use purlin_config::{Project, PurlinFile, StackFile};
use purlin_core::{Error, ErrorClass, Result, StackRef, err};
use purlin_plans::Scope;
use purlin_state::Stack;
use serde_json::{Map, Value as Json};
use sha1::{Digest, Sha1};

use crate::credentials::{read_json, write_json};
use crate::earlier_stacks::{CreationCause, files_in};
use crate::keyring::{self, SecretsChoice};
use crate::variables;
use crate::workspace::Workspace;

const FIRST_STACK: &str = "dev";
const WORKSPACES: &str = "workspaces";

impl Workspace {
    /// The named stack, or else the selected one.
    pub fn stack(&self, named: Option<&str>) -> Result<Stack> {
        let backend = self.backend()?;
        if let Some(name) = named.or(self.variables.text(variables::STACK)) {
            let name = self.parse_stack(name)?;
            let explain = |error| self.explain_missing(&name, error, CreationCause::CreateFlag);
            return backend.get(&name).map_err(explain);
        }
        let project = self.require_project()?;
        if let Some(stack) = self.selected()?.map(|name| backend.find(&name)).transpose()?.flatten() {
            return Ok(stack);
        }
        let names: Vec<_> =
            backend.list(Some(&project.name))?.into_iter().map(|stack| stack.name.name).collect();
        let error = match names.as_slice() {
            [] => {
                let error = err!("the project `{}` has no stacks", project.name)
                    .hint("create one with `purlin stack init dev`")
                    .class(ErrorClass::NoSuchStack);
                let first = StackRef::new(&project.name, FIRST_STACK)?;
                self.explain_missing(&first, error, CreationCause::Deployment(None))
            }
            _ if self.ui.is_interactive() => {
                let stack =
                    backend.get(&self.parse_stack(&names[self.ui.choose("Which stack?", &names)?])?)?;
                return self.select(Some(&stack.name)).map(|()| stack);
            }
            _ => Error::new("no stack selected").hint(format!(
                "run `purlin stack select NAME`, or pass --stack; there is {}",
                names.join(", ")
            )),
        };
        Err(error.class(ErrorClass::NoSuchStack))
    }

    /// Like [`Self::stack`], but a project that has no stacks gets its first, and any its shared one.
    pub fn stack_or_first(
        &self,
        named: Option<&str>,
        config_file: Option<&Path>,
        secrets: &SecretsChoice,
    ) -> Result<Stack> {
        let project = self.require_project()?;
        let named = named.or(self.variables.text(variables::STACK));
        let shared = PurlinFile::find(project.root())?.shared;
        let shared = shared.map(|shared| StackRef::new(&project.name, &shared.stack));
        if let Some((shared, named)) = shared.transpose()?.zip(named)
            && self.parse_stack(named)? == shared
            && self.backend()?.find(&shared)?.is_none()
        {
            self.check_is_new(&shared, CreationCause::Deployment(config_file))?;
            let stack = self.create_for_deployment(&shared, secrets)?;
            self.ui.note(format!("Created stack '{}', for the shared resources", shared.name));
            return Ok(stack);
        }
        if named.is_some() || !self.backend()?.list(Some(&project.name))?.is_empty() {
            let stack = self.stack(named)?;
            return secrets.warn_if_unused(self.ui.as_ref(), &stack).map(|()| stack);
        }
        let first = StackRef::new(&project.name, FIRST_STACK)?;
        self.check_is_new(&first, CreationCause::Deployment(config_file))?;
        let stack = self.create_for_deployment(&first, secrets)?;
        self.select(Some(&stack.name))?;
        let place = self.backend()?.locate();
        self.ui.note(format!("Created stack '{FIRST_STACK}', with its state in {place}"));
        Ok(stack)
    }

    /// The new stack shares the key of its config file, if that has one already.
    pub fn create_stack(&self, name: &StackRef, secrets: &SecretsChoice) -> Result<Stack> {
        let backend = self.backend()?;
        backend.check_free(name)?;
        let mut file = self.local_stack_file(name)?;
        let key = secrets.key_for_new_stack(&self.keyring, &backend, file.as_mut())?;
        let stack = keyring::create_empty_stack(&backend, name, &key)?;
        file.as_mut().map(StackFile::save).transpose().map(|_| stack)
    }

    /// Also writes the key into the config file. In a fresh checkout, nothing else shows that the stack was made.
    pub fn create_for_deployment(&self, name: &StackRef, secrets: &SecretsChoice) -> Result<Stack> {
        let stack = self.create_stack(name, secrets)?;
        let mut file = self.stack_file(name, None)?;
        if file.key().is_none()
            && let Some(key) = keyring::key_of(&stack.load()?)
        {
            file.set_key(key)?;
            // A folder that cannot be written is not committed from either.
            if let Err(error) = file.save() {
                self.ui.warn(err!("the project will have no sign of this stack: {error}"));
            }
        }
        Ok(stack)
    }

    /// The stack that was last selected here, which may no longer exist.
    pub fn selected(&self) -> Result<Option<StackRef>> {
        if let Some(name) = self.variables.text(variables::STACK) {
            return self.parse_stack(name).map(Some);
        }
        let Some(project) = self.project()? else { return Ok(None) };
        let saved = read_json(&self.workspace_path(project))?;
        let url = self.backend_location()?.url;
        let name = saved.get("stacks").and_then(|by_backend| by_backend.get(&url)).or(saved.get("stack"));
        // A selection that was made on Pulumi Cloud names an organisation that is not here.
        Ok(name.and_then(Json::as_str).and_then(|name| self.parse_stack(name).ok()))
    }

    pub fn select(&self, stack: Option<&StackRef>) -> Result<()> {
        let path = self.workspace_path(self.require_project()?);
        let mut saved = read_json(&path).unwrap_or_default();
        // Newer Pulumi releases keep a selection for each backend, and older ones know only `stack`.
        if let Some(Json::Object(by_backend)) = saved.get_mut("stacks") {
            let url = self.backend_location()?.url;
            by_backend.remove(&url);
            by_backend.extend(stack.map(|stack| (url, stack.to_string().into())));
        }
        saved.remove("stack");
        saved.extend(stack.map(|stack| ("stack".to_owned(), self.stack_label(stack).into())));
        write_json(&path, saved)
    }

    /// The stacks that are selected in the project's folder, on any backend and under any name that the project has had.
    /// Each comes with that name.
    pub fn selections_in(&self, project: &Project) -> Result<Vec<(String, StackRef)>> {
        let (suffix, mut selections) = (workspace_suffix(project), Vec::new());
        for path in files_in(&self.home.join(WORKSPACES))? {
            let file_name = path.file_name().unwrap_or_default().to_string_lossy();
            let Some(selected_as) = file_name.strip_suffix(&suffix) else { continue };
            let saved = read_json(&path)?;
            let by_backend = saved.get("stacks").and_then(Json::as_object).into_iter().flat_map(Map::values);
            for text in by_backend.chain(saved.get("stack")).filter_map(Json::as_str) {
                // On Pulumi Cloud, the first word is the name of an organisation.
                let bare = || StackRef::new(selected_as, text.rsplit('/').next().unwrap_or(text));
                if let Ok(stack) = StackRef::parse(text, Some(selected_as)).or_else(|_| bare()) {
                    selections.push((selected_as.to_owned(), stack));
                }
            }
        }
        Ok(selections)
    }

    fn workspace_path(&self, project: &Project) -> PathBuf {
        self.home.join(WORKSPACES).join(format!("{}{}", project.name, workspace_suffix(project)))
    }
}

/// What follows the project's name in the name of its workspace file.
fn workspace_suffix(project: &Project) -> String {
    format!("-{}-workspace.json", hex::encode(Sha1::digest(project.path.as_os_str().as_encoded_bytes())))
}

/// The stacks that a command is about.
pub enum StackSelection {
    /// Unless it is named, the selected one.
    One(Option<String>),
    All(Scope),
}

/// The stacks that the user has asked for. A plan may still decide otherwise.
#[derive(Clone, Copy, Default)]
pub struct StackChoice<'a> {
    pub named: Option<&'a str>,
    /// That stack of every project in the application.
    pub all: bool,
    pub variants: &'a [String],
}

impl StackChoice<'_> {
    pub fn resolve(self, workspace: &Workspace) -> Result<StackSelection> {
        if !self.all {
            return Ok(StackSelection::One(self.named.map(str::to_owned)));
        }
        let stack = workspace.main_stack(self.named)?;
        Ok(StackSelection::All(Scope { stack, variants: self.variants.to_vec() }))
    }
}
