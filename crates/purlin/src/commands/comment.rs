use std::io::{IsTerminal, Read};
use std::path::PathBuf;

use clap::{Args, ValueEnum};
use purlin_config::text;
use purlin_core::Result;
use purlin_report::markdown;
use purlin_vcs::comments::{Service, Thread, ThreadOptions};
use purlin_workspace::Workspace;

use crate::errors::usage;

#[derive(Args)]
#[command(
    after_help = "The token comes from GITHUB_TOKEN or GITLAB_TOKEN. In CI, the job's variables give the other options."
)]
pub struct Comment {
    /// What `preview --format markdown` printed [default: standard input]
    file: Option<PathBuf>,
    /// Where the repository is
    #[arg(long, value_enum)]
    service: Option<Host>,
    /// The repository, as OWNER/NAME or a GitLab project's id
    #[arg(long)]
    repo: Option<String>,
    /// The number of the pull or merge request
    #[arg(long, alias = "mr", value_name = "N")]
    pr: Option<u64>,
    /// The address of the service's API
    #[arg(long, value_name = "URL")]
    api_url: Option<String>,
    /// What tells this comment from others of purlin's [default: the operation and the stack]
    #[arg(long)]
    key: Option<String>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Host {
    Github,
    Gitlab,
}

impl Comment {
    pub fn run(self, workspace: &Workspace) -> Result<()> {
        let text = self.read()?;
        let (own_marker, body) = markdown::split_marker(&text);
        if body.trim().is_empty() {
            return Err(usage("there is nothing to post")
                .hint("give it the output of `purlin preview --format markdown`"));
        }
        let marker = self.key.as_deref().map(markdown::marker).or(own_marker.map(str::to_owned));
        let marker = marker.unwrap_or_else(|| markdown::marker("comment"));
        let service = self.service.map(|host| match host {
            Host::Github => Service::GitHub,
            Host::Gitlab => Service::GitLab,
        });
        let options =
            ThreadOptions { service, api_url: self.api_url, repository: self.repo, number: self.pr };
        let on_wait = |message| workspace.ui.note(message);
        let thread = Thread::find(options, &workspace.variables, &on_wait)?;
        let posted = thread.post(&marker, &markdown::within_limit(&marker, body))?;
        let place = posted.url.map(|url| format!(": {url}")).unwrap_or_default();
        workspace.ui.note(format!("{} the comment{place}", if posted.is_new { "Posted" } else { "Updated" }));
        Ok(())
    }

    fn read(&self) -> Result<String> {
        if let Some(path) = self.file.as_ref().filter(|path| path.as_os_str() != "-") {
            return text::read(path);
        }
        let mut bytes = Vec::new();
        if !std::io::stdin().is_terminal() {
            std::io::stdin().read_to_end(&mut bytes)?;
        }
        text::decode(&bytes)
    }
}
