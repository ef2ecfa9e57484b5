//! `package`: the schema of a provider or a component, and typed bindings for it.

use std::collections::BTreeMap;
use std::path::PathBuf;

use clap::{Args, Subcommand};
use purlin_core::schema::short_token;
use purlin_core::{Result, err, suggest};
use purlin_report::text::one_line;
use purlin_workspace::packages::{Loaded, SDK_LANGUAGES};
use purlin_workspace::schema::describe_in;
use purlin_workspace::{Workspace, packages};

use super::schema::{USUAL_DEPTH, page};

#[derive(Subcommand)]
pub enum PackageCommand {
    /// Generate a package's types into sdks/NAME, and add them to the project
    Add {
        #[command(flatten)]
        package: Package,
        /// Generate only this module, or several such as s3,iam. Repeatable
        #[arg(short, long, value_name = "NAME", value_delimiter = ',')]
        module: Vec<String>,
        /// Only write the files: install nothing
        #[arg(short, long)]
        generate_only: bool,
    },
    /// Take a package and its generated types out of the project
    #[command(aliases = ["rm", "delete"])]
    Remove {
        /// The package's name
        name: String,
    },
    /// Print a package's schema, in Pulumi's format
    GetSchema(Package),
    /// Show a package's modules, what one of them has, or one resource or function
    Info(Info),
    /// Generate a package's types into a folder, and change no project
    GenSdk {
        #[command(flatten)]
        package: Package,
        /// The language
        #[arg(long, default_value = "all", value_parser = ["nodejs", "python", "all"])]
        language: String,
        /// The folder, which gets one inside for each language
        #[arg(short, long, default_value = "sdk", value_name = "DIR")]
        out: PathBuf,
        /// Accepted, since the types are always fit for local use
        #[arg(long, hide = true)]
        local: bool,
    },
}

#[derive(Args)]
pub struct Package {
    /// A provider such as aws, random@4.18.0 or hashicorp/time; a folder or git URL of components; or a schema's file
    source: String,
    /// The parameters, for a plugin that makes its package of them
    #[arg(value_name = "PARAMETER")]
    parameters: Vec<String>,
}

#[derive(Args)]
pub struct Info {
    #[command(flatten)]
    package: Package,
    /// List what this module has
    #[arg(short, long, value_name = "NAME")]
    module: Option<String>,
    /// Show this resource's inputs and outputs
    #[arg(short, long, value_name = "NAME", conflicts_with = "function")]
    resource: Option<String>,
    /// Show this function's inputs and outputs
    #[arg(short, long, value_name = "NAME")]
    function: Option<String>,
}

impl PackageCommand {
    pub fn run(self, workspace: &Workspace) -> Result<()> {
        let read = |package: &Package| packages::read(workspace, &package.source, &package.parameters);
        match self {
            Self::Add { package, module, generate_only } => {
                packages::add(workspace, &package.source, &package.parameters, &module, generate_only)
            }
            Self::Remove { name } => packages::remove(workspace, &name),
            Self::GetSchema(package) => workspace.ui.print_json(&packages::schema_json(
                workspace,
                &package.source,
                &package.parameters,
            )?),
            Self::Info(info) => workspace.ui.print(&info.describe(&read(&info.package)?)?),
            Self::GenSdk { package, language, out, .. } => {
                let languages =
                    SDK_LANGUAGES.into_iter().filter(|own| ["all", own].contains(&language.as_str()));
                packages::generate(workspace, &read(&package)?, &Vec::from_iter(languages), &out)
            }
        }
    }
}

impl Info {
    fn describe(&self, Loaded { name, schema, .. }: &Loaded) -> Result<String> {
        let mut modules: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for token in schema.resources.tokens().chain(schema.functions.tokens()).map(short_token) {
            let module = token.split(':').nth(2).and(token.split(':').nth(1)).unwrap_or("index");
            modules.entry(module.to_owned()).or_default().push(token);
        }
        if let Some(wanted) = self.module.as_ref().filter(|wanted| !modules.contains_key(*wanted)) {
            let hint = suggest::near_or_all(wanted, modules.keys().map(String::as_str));
            return Err(err!("`{name}` has no module `{wanted}`").maybe_hint(hint));
        }
        modules.retain(|module, _| self.module.as_ref().is_none_or(|wanted| wanted == module));
        let tokens = modules.values().flatten();
        if let Some(wanted) = self.resource.as_ref().or(self.function.as_ref()) {
            let found =
                Vec::from_iter(tokens.filter(|token| token.rsplit(':').next() == Some(wanted)).cloned());
            return match &found[..] {
                [token] => {
                    describe_in(schema, token, USUAL_DEPTH).map(|(token, described)| page(&token, &described))
                }
                [] => Err(err!("`{name}` has no `{wanted}`").hint("--module NAME lists what a module has")),
                _ => Err(err!("there are several: {}", found.join(", ")).hint("choose one with --module")),
            };
        }
        let mut lines = vec![format!("Name: {name}")];
        lines.extend(schema.version.iter().map(|version| format!("Version: {version}")));
        lines.extend(schema.description.lines().next().map(|line| format!("Description: {line}")));
        match &self.module {
            Some(_) => lines.extend(tokens.cloned()),
            None => lines.extend([
                format!("Modules: {}", Vec::from_iter(modules.keys().map(String::as_str)).join(", ")),
                format!("Resources: {}", schema.resources.tokens().count()),
                format!("Functions: {}", schema.functions.tokens().count()),
            ]),
        }
        Ok(Vec::from_iter(lines.iter().map(|line| one_line(line))).join("\n"))
    }
}
