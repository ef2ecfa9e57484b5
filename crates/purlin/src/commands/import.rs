//! `import`.

use std::io::Write;
use std::path::{Path, PathBuf};

use clap::Args;
use purlin_core::{Error, Events, Result};
use purlin_providers::LocalHost;
use purlin_workspace::Workspace;
use purlin_workspace::deploy::{self, Action, Job, Request};
use purlin_workspace::import::code;
use purlin_workspace::import::specs::{ImportFile, Spec};
use purlin_workspace::runtime::run_interruptible;
use purlin_workspace::upstream::Upstream;

use crate::flags::{ApprovalOrPreview, Common};

#[derive(Args)]
#[command(mut_arg("skip_preview", |argument| argument.short(None)))]
pub struct Import {
    /// The resource's type, such as purlin:fs:File
    #[arg(required_unless_present = "file", requires = "id")]
    r#type: Option<String>,
    /// The name to give it
    name: Option<String>,
    /// The provider's id of the object
    id: Option<String>,
    /// Import the resources that this JSON file lists
    #[arg(short, long, conflicts_with_all = ["type", "parent", "provider", "properties"])]
    file: Option<PathBuf>,
    /// The resource's parent
    #[arg(long, value_name = "[VARIABLE=]URN")]
    parent: Option<String>,
    /// The resource's provider [default: its package's]
    #[arg(long, value_name = "[VARIABLE=]URN")]
    provider: Option<String>,
    /// Put only this property in the generated code. Repeatable
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    properties: Vec<String>,
    /// Protect what is imported
    #[arg(long, num_args = 0..=1, require_equals = true, default_value = "true", default_missing_value = "true", action = clap::ArgAction::Set, value_name = "BOOL", hide_possible_values = true)]
    protect: bool,
    /// Print the code that the program needs
    #[arg(long, num_args = 0..=1, require_equals = true, default_value = "true", default_missing_value = "true", action = clap::ArgAction::Set, value_name = "BOOL", hide_possible_values = true)]
    generate_code: bool,
    /// Append the code to this file instead
    #[arg(short, long, value_name = "FILE")]
    out: Option<PathBuf>,
    #[command(flatten)]
    approval: ApprovalOrPreview,
    #[command(flatten)]
    common: Common,
}

impl Import {
    pub fn run(self, workspace: &Workspace) -> Result<()> {
        let common = &self.common;
        let job = &Job::new(common.options(), self.approval.approval());
        job.check_approval(workspace)?;
        let stack = workspace.stack(common.stack.name())?;
        let project = workspace.require_project_of(&stack.name)?;
        if self.out.as_ref().is_some_and(|out| out.canonicalize().is_ok_and(|out| out == project.path)) {
            return Err(Error::new("--out would give the project file a second `resources` section")
                .hint("name another file, and merge it by hand"));
        }
        let mut file = self.file.as_deref().map_or_else(|| self.lone_resource(), ImportFile::read)?;
        for spec in file.resources.iter_mut().filter(|spec| spec.version.is_none()) {
            spec.version = project.plugin_choice(spec.package()).version;
        }
        let schemas = run_interruptible(workspace.ui.as_ref(), async {
            let (plugins, upstream, state) = (&workspace.plugins, Upstream::default(), stack.load()?);
            let options =
                deploy::host_options(workspace, plugins, &upstream, &stack.name, &state.snapshot, None)?;
            let host = LocalHost::new(options, Events::new(drop));
            let schemas = file.resolve_types(host.as_ref()).await;
            host.shut_down().await;
            schemas
        })?;
        let imports = file.imports(&stack.name, self.protect)?;

        let action = Action::Import(imports.clone());
        let engine_options = job.options.engine_options(workspace)?;
        let request = Request { action, job, engine_options, validate_config: false };
        let snapshot = deploy::run(workspace, &stack, request)?;
        if !self.generate_code {
            return Ok(());
        }
        let Some(code) = code::generate(&project.runtime, &file, &imports, &snapshot, &schemas) else {
            workspace.ui.note(format!(
                "purlin generates no {} code. Declare the resources in the program before the next update.",
                project.runtime
            ));
            // The Automation API reads the file whatever happens.
            return self.out.iter().try_for_each(|path| append(path, ""));
        };
        workspace.ui.note(
            "Add this code to the program. Without it, the next update would delete what was imported.\n",
        );
        match &self.out {
            Some(path) => append(path, &code),
            None if common.json || common.prints_summary() => {
                Ok(std::io::stderr().write_all(code.as_bytes())?)
            }
            None => workspace.ui.write(code.as_bytes()),
        }
    }

    fn lone_resource(&self) -> Result<ImportFile> {
        let (Some(r#type), Some(name)) = (self.r#type.clone(), self.name.clone()) else {
            return Err(Error::new("a type, a name and an id are needed"));
        };
        let mut file = ImportFile::default();
        let mut variable_for = |flag: &Option<String>, fallback: &str| {
            let text = flag.as_deref()?;
            let (variable, urn) =
                text.split_once('=').filter(|_| !text.starts_with("urn:")).unwrap_or((fallback, text));
            file.name_table.insert(variable.to_owned(), urn.to_owned());
            Some(variable.to_owned())
        };
        let parent = variable_for(&self.parent, "parent");
        let provider = variable_for(&self.provider, "provider");
        let (id, properties) = (self.id.clone(), self.properties.clone());
        file.resources.push(Spec { r#type, name, id, parent, provider, properties, ..Spec::default() });
        Ok(file)
    }
}

fn append(path: &Path, code: &str) -> Result<()> {
    Ok(fs_err::OpenOptions::new().create(true).append(true).open(path)?.write_all(code.as_bytes())?)
}
