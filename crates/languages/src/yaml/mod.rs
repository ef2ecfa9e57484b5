//! Pulumi YAML. A program is parsed, ordered and checked whole before its first resource is registered.

mod ast;
mod builtins;
mod check;
mod config;
mod evaluate;
mod expressions;
mod options;
mod order;
mod packages;
mod parse;
mod resources;
mod types;

use std::sync::Arc;

use async_trait::async_trait;
use purlin_config::text;
use purlin_config::yaml::Document;
use purlin_core::program::{Fault, Monitor, Program};
use purlin_core::provider::Host;
use purlin_core::{Error, Events, Result};
use purlin_proto::process::Launch;

use self::ast::Template;
use self::config::Scope;
use self::order::Order;
use self::parse::Parser;
use crate::Setup;

pub struct Yaml {
    pub setup: Setup,
    pub host: Arc<dyn Host>,
    pub events: Events,
}

/// A program that has been read and put in order.
struct Parsed {
    document: Document,
    template: Template,
    scope: Scope,
    order: Order,
}

#[async_trait]
impl Program for Yaml {
    async fn run(&self, monitor: Arc<dyn Monitor>) -> Result<(), Fault> {
        let checked = tokio::select! {
            checked = self.prepare() => checked?,
            () = monitor.halted() => return Err(Fault::Stopped),
        };
        evaluate::run(&checked, &self.setup, monitor.as_ref(), &self.events).await
    }
}

impl Yaml {
    /// Each stage goes on past the mistakes of those before it, so that all are reported at once.
    async fn prepare(&self) -> Result<Parsed> {
        let document = self.load().await?;
        let mut parser = Parser { document: &document, events: &self.events, problems: Vec::new() };
        let is_project_file = Arc::ptr_eq(&document.file, &self.setup.project.document.file);
        let mut template = parser.template(&self.setup.project.name, is_project_file);
        let mut problems = parser.problems;

        let scope = config::scope(&self.setup, &template.config, &self.events, &mut problems);
        packages::apply_default_providers(&mut template, &document, &mut problems);
        let order = order::sort(&template, &self.setup.project.config, &document, &mut problems);
        let schemas =
            packages::load(&mut template, &self.setup.project, self.host.as_ref(), &document, &mut problems)
                .await;
        let mut program = Parsed { document, template, scope, order };
        check::check(&mut program, &schemas, &self.setup.folder, &self.events, &mut problems);

        let position = |problem: &Error| Some(problem.diagnostics.first()?.site.as_ref()?.range.start);
        problems.sort_by_key(position);
        Error::gather(problems).map(|()| program)
    }

    async fn load(&self) -> Result<Document> {
        let Setup { project, folder, entry, .. } = &self.setup;
        if let Some(command) = project.runtime_text("compiler")? {
            return self.compile(command).await;
        }
        let usual = ["Main.json", "Main.yaml", "Main.yml", "Pulumi.yaml"].map(|name| folder.join(name));
        let found = entry.iter().map(|entry| folder.join(entry)).chain(usual).find(|path| path.is_file());
        let is_project_file =
            |path: &std::path::Path| path.canonicalize().ok() == project.path.canonicalize().ok();
        match found {
            Some(path) if !is_project_file(&path) => Document::load(&path),
            None if folder.canonicalize().ok() != project.root().canonicalize().ok() => {
                Err(Error::new(format!("there is no Main.yaml in {}", folder.display()))
                    .hint("write the program there, or correct `main`"))
            }
            _ => Ok(project.document.clone()),
        }
    }

    /// With the `compiler` option, the program is what that command prints.
    async fn compile(&self, command: &str) -> Result<Document> {
        let words = shlex::split(command).unwrap_or_default();
        let (program, arguments) =
            words.split_first().ok_or_else(|| Error::new("the `compiler` option is not a command"))?;
        let output = Launch::new(program, &self.setup.folder).args(arguments).output(&[]).await?;
        if !output.status.success() {
            let printed = String::from_utf8_lossy(&output.stderr);
            return Err(Error::new(format!(
                "the compiler `{command}` failed with {}\n{}",
                output.status,
                printed.trim_end()
            )));
        }
        let document = Document::parse("<compiler output>".into(), text::decode(&output.stdout)?.0)?;
        if document.root.is_null() {
            // Taken at its word, this would delete every resource.
            return Err(Error::new(format!("the compiler `{command}` printed nothing"))
                .hint("an empty program is `{}`"));
        }
        Ok(document)
    }
}
