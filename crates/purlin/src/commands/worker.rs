use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use purlin_core::{Error, ErrorClass, Result};
use purlin_platform::system::ESSENTIAL_VARIABLES;
use purlin_server::Work;

use super::serve::voices;
use crate::arguments::duration;
use crate::context::Context;
use crate::environment::{ALLOW_HTTP, DATABASE};

const HEADING: &str = "Deployments";
/// None of them is a credential.
const ALWAYS_PASSED: [&str; 5] = ["LANG", "TZ", "SSL_CERT_FILE", "SSL_CERT_DIR", ALLOW_HTTP];

#[derive(Args)]
pub struct Worker {
    /// The servers' database: postgres://USER@HOST/DATABASE
    #[arg(long, env = DATABASE, hide_env_values = true, value_name = "URL")]
    database: String,
    /// Where deployments reach the servers
    #[arg(long, value_name = "URL")]
    server: String,
    #[command(flatten)]
    jobs: Jobs,
}

#[derive(Args)]
pub struct Jobs {
    /// How many deployments may run at once. With 0, a server runs none itself
    #[arg(long = "jobs", default_value_t = 4, value_name = "N", help_heading = HEADING)]
    pub count: usize,
    /// Give each deployment a folder in this one [default: the system's temporary folder]
    #[arg(long, value_name = "DIR", help_heading = HEADING)]
    job_dir: Option<PathBuf>,
    /// Pass this variable of the worker's on to deployments. `*` stands for any text. Repeatable
    #[arg(long, value_name = "NAME", help_heading = HEADING)]
    job_env: Vec<String>,
    /// Put this command in front of each run of purlin, to isolate it
    #[arg(long, value_name = "COMMAND", help_heading = HEADING)]
    job_wrapper: Option<String>,
    /// Interrupt a plan or an update that takes longer
    #[arg(long, default_value = "6h", value_name = "DURATION", value_parser = duration, help_heading = HEADING)]
    job_timeout: Duration,
}

impl Worker {
    pub fn run(self, context: &Context) -> Result<()> {
        if self.jobs.count == 0 {
            return Err(Error::new("a worker needs --jobs of 1 or more").class(ErrorClass::Usage));
        }
        let (work, (announce, log)) =
            (self.jobs.work(context, context.server_at(&self.server)?.url())?, voices(context));
        purlin_server::work(self.database, work, announce, log)
    }
}

impl Jobs {
    pub fn work(&self, context: &Context, server: &str) -> Result<Work> {
        let wrapper = shlex::split(self.job_wrapper.as_deref().unwrap_or_default()).ok_or_else(|| {
            Error::new("--job-wrapper has a quote that is not closed").class(ErrorClass::Usage)
        })?;
        let is_passed = |name: &str| {
            ESSENTIAL_VARIABLES.contains(&name)
                || ALWAYS_PASSED.contains(&name)
                || self.job_env.iter().any(|own| purlin_core::fits(own, name))
        };
        Ok(Work {
            server: server.to_owned(),
            folder: std::path::absolute(self.job_dir.clone().unwrap_or_else(std::env::temp_dir))?,
            jobs: self.count,
            timeout_seconds: self.job_timeout.as_secs().min(u32::MAX.into()),
            lease_seconds: context.lease_seconds()?,
            command: wrapper
                .into_iter()
                .map(OsString::from)
                .chain([std::env::current_exe()?.into()])
                .collect(),
            variables: context
                .environment
                .0
                .clone()
                .into_iter()
                .filter(|(name, _)| is_passed(name))
                .collect(),
        })
    }
}
