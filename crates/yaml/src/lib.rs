//! Pulumi YAML. A program is parsed, ordered and checked whole before its first resource is registered.
//!
//! This crate is internal to purlin.

mod ast;
mod budget;
mod builtins;
mod check;
mod components;
mod config;
mod convert;
mod evaluate;
mod expressions;
mod numbers;
mod options;
mod order;
mod packages;
mod parse;
mod resources;
mod sdks;
#[cfg(test)]
mod tests;
mod types;

use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use purlin_config::text;
use purlin_config::yaml::Document;
use purlin_core::defaults::Defaults;
use purlin_core::program::{Fault, Monitor, Program, ProgramContext, Registration, Role};
use purlin_core::provider::{Host, PluginSpec};
use purlin_core::{Error, Events, Result, TypeToken, Urn, err};
use purlin_launch::{Codebase, with_config};

use self::ast::Template;
pub use self::components::Components;
use self::config::Scope;
use self::evaluate::Frame;
use self::order::Order;
use self::parse::Parser;
use self::sdks::Sdks;

pub struct Yaml {
    pub codebase: Codebase,
    pub host: Arc<dyn Host>,
    pub events: Events,
}

/// A program or a component that has been read, put in order and checked.
struct Parsed {
    document: Document,
    template: Template,
    order: Order,
}

#[async_trait]
impl Program for Yaml {
    fn declares_everything(&self) -> bool {
        true
    }

    fn alias_syntax(&self) -> purlin_core::program::AliasSyntax {
        purlin_core::program::AliasSyntax::Yaml
    }

    async fn run(&self, monitor: Arc<dyn Monitor>) -> Result<(), Fault> {
        let context = monitor.context();
        let prepare = async {
            let (document, template, mut problems) =
                read(&self.codebase, Some(&context), &self.events).await?;
            let scope =
                config::scope(&self.codebase, &context, &template.config, &self.events, &mut problems);
            let program = self.prepare(document, template, &scope, &context.defaults, problems).await?;
            Ok::<_, Error>((program, scope))
        };
        let (program, scope) = tokio::select! {
            prepared = prepare => prepared?,
            () = monitor.halted() => return Err(Fault::Stopped),
        };
        let owner = Urn::root(&context.stack);
        monitor.register(Registration::new(TypeToken::root(), owner.name(), Role::Component)).await?;
        let frame = Frame { scope, owner, folder: &self.codebase.folder };
        evaluate::run(&program, frame, monitor.as_ref(), &self.events).await.map(drop)
    }
}

impl Yaml {
    /// Each stage goes on past the mistakes of those before it, so that all are reported at once.
    async fn prepare(
        &self,
        document: Document,
        mut template: Template,
        scope: &Scope,
        defaults: &Defaults,
        mut problems: Vec<Error>,
    ) -> Result<Parsed> {
        let Codebase { project, folder, .. } = &self.codebase;
        let sdks = Sdks::read(&self.codebase)?;
        packages::apply_default_providers(&mut template, &sdks, &document, &mut problems);
        let order = order::sort(&template, &project.config, &document, &mut problems);
        let schemas =
            packages::load(&mut template, (project, &sdks), self.host.as_ref(), &document, &mut problems)
                .await;
        let mut program = Parsed { document, template, order };
        check::check(&mut program, scope, &schemas, defaults, folder, &self.events, &mut problems);

        let position = |problem: &Error| Some(problem.diagnostics.first()?.site.as_ref()?.range.start);
        problems.sort_by_key(position);
        Error::gather(problems).map(|()| program)
    }
}

/// Parses and checks a program without any schemas, for the fuzzer.
pub fn check_alone(document: Document) -> Result<()> {
    let events = Events::new(drop);
    let mut parser = Parser { document: &document, events: &events, problems: Vec::new() };
    let (mut template, mut problems) = (parser.template("project", true), parser.problems);
    packages::apply_default_providers(&mut template, &Sdks::default(), &document, &mut problems);
    let order = order::sort(&template, &[], &document, &mut problems);
    let mut program = Parsed { document, template, order };
    let (scope, schemas, defaults) = (Scope::new(), packages::Schemas::new(), Defaults::default());
    check::check(&mut program, &scope, &schemas, &defaults, Path::new(""), &events, &mut problems);
    Error::gather(problems)
}

pub async fn required_plugins(codebase: &Codebase, events: &Events) -> Result<Vec<PluginSpec>> {
    let (_, mut template, problems) = read(codebase, None, events).await?;
    Error::gather(problems)?;
    let sdks = Sdks::read(codebase)?;
    let components = std::mem::take(&mut template.components).into_iter().map(|component| component.template);
    Ok(components
        .chain([template])
        .flat_map(|mut template| packages::uses(&mut template, &codebase.project, &sdks).into_keys())
        .collect())
}

/// Loads and parses the program, and returns the mistakes in it beside the result.
async fn read(
    codebase: &Codebase,
    context: Option<&ProgramContext>,
    events: &Events,
) -> Result<(Document, Template, Vec<Error>)> {
    let document =
        if codebase.is_plugin { codebase.project.document.clone() } else { load(codebase, context).await? };
    let mut parser = Parser { document: &document, events, problems: Vec::new() };
    let is_project_file = Arc::ptr_eq(&document.file, &codebase.project.document.file);
    let template = parser.template(&codebase.project.name, is_project_file);
    let problems = parser.problems;
    Ok((document, template, problems))
}

async fn load(codebase: &Codebase, context: Option<&ProgramContext>) -> Result<Document> {
    let Codebase { project, folder, entry, .. } = codebase;
    if let Some(command) = project.runtime_text("compiler")? {
        return compile(command, codebase, context).await;
    }
    let usual =
        ["Main.json", "Main.yaml", "Main.yml", "Pulumi.yaml", "Pulumi.yml"].map(|name| folder.join(name));
    let found = entry.iter().map(|entry| folder.join(entry)).chain(usual).find(|path| path.is_file());
    let is_project_file = |path: &Path| path.canonicalize().ok() == project.path.canonicalize().ok();
    match found {
        Some(path) if !is_project_file(&path) => Document::load(&path),
        None if folder.canonicalize().ok() != project.root().canonicalize().ok() => {
            Err(err!("there is no Main.yaml in {}", folder.display())
                .hint("write the program there, or correct `main`"))
        }
        _ => Ok(project.document.clone()),
    }
}

/// With the `compiler` option, the program is what that command prints.
async fn compile(command: &str, codebase: &Codebase, context: Option<&ProgramContext>) -> Result<Document> {
    let words = shlex::split(command).unwrap_or_default();
    let (program, arguments) =
        words.split_first().ok_or_else(|| Error::new("the `compiler` option is not a command"))?;
    let compiler = codebase.machine.launch(program, &codebase.folder).args(arguments);
    let output = context.into_iter().fold(compiler, with_config).output(&[]).await?;
    if !output.status.success() {
        let printed = String::from_utf8_lossy(&output.stderr);
        return Err(err!("the compiler `{command}` failed with {}\n{}", output.status, printed.trim_end()));
    }
    let document = Document::parse("<compiler output>".into(), text::decode(&output.stdout)?)?;
    if document.root.is_null() {
        // Running this as an empty program would delete every resource.
        return Err(err!("the compiler `{command}` printed nothing").hint("an empty program is `{}`"));
    }
    Ok(document)
}
