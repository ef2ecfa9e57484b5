//! The flags for saved plans and manifests.

use std::path::PathBuf;

use clap::{Args, ValueEnum};
use purlin_workspace::saved_plans::PlanOptions;

const HEADING: &str = "Plans";

#[derive(Args)]
pub struct PlanFlags {
    /// Do what this saved plan says, and refuse anything else
    #[arg(long, value_name = "FILE", help_heading = HEADING)]
    pub plan: Option<PathBuf>,
    /// Only preview, and save that as a plan
    #[arg(long, value_name = "FILE", conflicts_with = "plan", help_heading = HEADING)]
    pub save_plan: Option<PathBuf>,
    /// With `markdown`, only preview, and print a comment for a pull request
    #[arg(long, value_enum, default_value_t, conflicts_with = "json", help_heading = HEADING)]
    pub format: Form,
    #[command(flatten)]
    pub manifests: Manifests,
}

#[derive(Args)]
pub struct Manifests {
    /// Check the artifacts in this file or folder of manifests, and give them to the program. Repeatable
    #[arg(long = "manifest", value_name = "PATH", help_heading = HEADING)]
    pub paths: Vec<PathBuf>,
}

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
pub enum Form {
    #[default]
    Text,
    Markdown,
}

impl PlanFlags {
    pub fn options(&self) -> PlanOptions<'_> {
        PlanOptions {
            follow: self.plan.as_deref(),
            save_to: self.save_plan.as_deref(),
            markdown: self.format == Form::Markdown,
            manifests: &self.manifests.paths,
        }
    }

    pub fn only_previews(&self) -> bool {
        self.save_plan.is_some() || self.format == Form::Markdown
    }
}
