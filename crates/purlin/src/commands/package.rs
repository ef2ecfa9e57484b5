//! `package add`: typed bindings for a provider or a component.

use clap::{Args, Subcommand};
use purlin_core::Result;
use purlin_workspace::{Workspace, packages};

#[derive(Subcommand)]
pub enum PackageCommand {
    /// Generate a package's types into sdks/NAME, and add them to the project
    Add(Add),
}

#[derive(Args)]
pub struct Add {
    /// A provider such as aws, random@4.18.0 or hashicorp/time; a folder or git URL of components; or a schema's file
    source: String,
    /// The parameters, for a plugin that makes its package of them
    #[arg(value_name = "PARAMETER")]
    parameters: Vec<String>,
    /// Generate only this module, or several such as s3,iam. Repeatable
    #[arg(short, long, value_name = "NAME", value_delimiter = ',')]
    module: Vec<String>,
    /// Only write the files: install nothing
    #[arg(short, long)]
    generate_only: bool,
}

impl PackageCommand {
    pub fn run(self, workspace: &Workspace) -> Result<()> {
        let Self::Add(add) = self;
        packages::add(workspace, &add.source, &add.parameters, &add.module, add.generate_only)
    }
}
