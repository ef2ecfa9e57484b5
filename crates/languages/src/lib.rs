//! Runs programs: YAML in this process, and Python in its own through the official SDK.
//!
//! This crate is internal to purlin.

mod monitor;
mod python;
mod yaml;

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;

use purlin_config::Project;
use purlin_core::config::Config;
use purlin_core::program::Program;
use purlin_core::provider::Host;
use purlin_core::{Error, Events, Result, StackRef, suggest};
use purlin_proto::process::Launch;

/// Runtimes that Pulumi has and purlin does not.
const OTHER_RUNTIMES: [&str; 6] = ["nodejs", "bun", "go", "dotnet", "java", "hcl"];

/// A project's program with its settings, the same for a preview and for the update after it.
#[derive(Clone)]
pub struct Setup {
    pub project: Project,
    pub stack: StackRef,
    pub config: Config,
    pub parallel: usize,
    /// The folder that the program runs in, and the file in it that `main` names.
    pub folder: PathBuf,
    pub entry: Option<PathBuf>,
    /// purlin's own variables.
    pub environment: HashMap<String, OsString>,
}

impl Setup {
    /// Fails early for a runtime that cannot be run, before any stack is made for it.
    pub fn check_runtime(project: &Project) -> Result<()> {
        let runtime = project.runtime.as_str();
        let error = match runtime {
            "yaml" | "python" => return Ok(()),
            _ if OTHER_RUNTIMES.contains(&runtime) => Error::new(format!(
                "purlin cannot run {runtime} programs"
            ))
            .hint(
                "it runs yaml and python; use Pulumi for this project, with which it can share the backend",
            ),
            _ => Error::new(format!("there is no runtime `{runtime}`"))
                .maybe_hint(suggest::near_or_all(runtime, ["yaml", "python"])),
        };
        Err(project
            .document
            .root
            .get("runtime")
            .into_iter()
            .fold(error, |error, node| error.at(project.document.site(&node.range))))
    }

    /// The runtime has passed [`Self::check_runtime`].
    pub fn program(&self, preview: bool, host: Arc<dyn Host>, events: Events) -> Arc<dyn Program> {
        match self.project.runtime.as_str() {
            "python" => Arc::new(python::Python { setup: self.clone(), preview, events }),
            _ => Arc::new(yaml::Yaml { setup: self.clone(), host, events }),
        }
    }

    /// The provider plugins that are part of a language's SDK, by package.
    pub fn sdk_plugins(&self) -> HashMap<String, Result<Launch>> {
        HashMap::from([(python::DYNAMIC_PACKAGE.to_owned(), python::dynamic_provider(self))])
    }
}
