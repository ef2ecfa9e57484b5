//! `--remote`: handing a deployment to the server.

pub mod following;

use std::path::PathBuf;

use clap::{ArgGroup, Args};
use purlin_config::cipher::random_bytes;
use purlin_core::{Context, Result, StackRef};
use purlin_server::Overrides;
use purlin_workspace::Workspace;
use purlin_workspace::deploy::{Approval, Job};
use purlin_workspace::remote::packing;
use reqwest::Method;
use serde_json::{Value as Json, json};

use crate::errors::usage;
use crate::flags::{Common, Manifests};

const HEADING: &str = "On the server";
/// The flags that mean the same there. Any other conflicts with `--remote`, since it would be ignored.
pub const PASSED_ON: [&str; 8] = ["stack", "message", "json", "yes", "paths", "diff", "force", "distinct"];

#[derive(Args)]
#[command(group(ArgGroup::new("remote_revision").requires("remote")))]
pub struct RemoteFlags {
    /// Have the server run the deployment, from this git repository [default: from an upload of the project]
    #[arg(long, num_args = 0..=1, value_name = "URL", help_heading = HEADING)]
    remote: Option<Option<String>>,
    /// The repository's commit or tag [default: its default branch]
    #[arg(long, group = "remote_revision", value_name = "COMMIT", help_heading = HEADING)]
    remote_git_commit: Option<String>,
    /// The repository's branch
    #[arg(long, group = "remote_revision", value_name = "BRANCH", help_heading = HEADING)]
    remote_git_branch: Option<String>,
    /// The project's folder in the repository
    #[arg(long, requires = "remote", value_name = "DIR", help_heading = HEADING)]
    remote_git_repo_dir: Option<String>,
    /// Upload this folder, which has the project in it [default: the project's, or that of a Purlin.yaml above it]
    #[arg(long, requires = "remote", value_name = "DIR", help_heading = HEADING)]
    remote_root: Option<PathBuf>,
    /// Only submit the deployment, and print its number
    #[arg(long, requires = "remote", help_heading = HEADING)]
    remote_detach: bool,
}

impl RemoteFlags {
    pub fn is_given(&self) -> bool {
        self.remote.is_some()
    }

    /// `operation` is named as the server's API names it, so `up` is `update`.
    pub fn submit(
        &self,
        workspace: &Workspace,
        operation: &str,
        common: &Common,
        manifests: &Manifests,
        approval: Option<Approval>,
        overrides: Overrides,
    ) -> Result<()> {
        self.check()?;
        let (server, stack) = (workspace.require_server()?, workspace.stack(common.stack.name())?.name);
        if let Some(approval) = approval {
            let question = format!(
                "The server plans and applies this {operation} of {} without asking you again. Submit it?",
                stack.label()
            );
            workspace.confirm(approval.yes, &question)?;
        }
        let (git, project) = (self.remote.clone().flatten(), workspace.project_of(&stack)?);
        let source = match git {
            Some(ref url) => self.git_source(url, manifests),
            // The server has the source of its last deployment.
            None if project.is_none() && matches!(operation, "destroy" | "refresh") => Json::Null,
            None => self.upload(workspace, &server, &stack, manifests)?,
        };
        let origin = Job::new(common.options(), approval)
            .source(workspace, project.filter(|_| git.is_none()).map(|project| project.root()));
        let submission = json!({
            "operation": operation,
            "source": source,
            "message": common.message.clone().or(origin.title).unwrap_or_default(),
            "force": overrides.force,
            "distinct": overrides.distinct,
            "facts": origin.facts,
            "requestId": hex::encode(random_bytes::<16>()?),
        });
        let deployment: Json = server.post(&format!("stacks/{}/deployments", stack.label()), &submission)?;
        let id = deployment["id"].to_string();
        workspace.ui.note(format!("Submitted deployment {id}: {}/deployments/{id}", server.url()));
        match (self.remote_detach, common.json) {
            (true, true) => workspace.ui.print_json(&deployment),
            (true, false) => workspace.ui.print(&id),
            (false, json) => following::follow(workspace, &server, &id, json),
        }
    }

    fn check(&self) -> Result<()> {
        let git_flags = [&self.remote_git_commit, &self.remote_git_branch, &self.remote_git_repo_dir];
        match self.remote {
            Some(None) if git_flags.iter().any(|flag| flag.is_some()) => {
                Err(usage("the --remote-git flags need a repository").hint("write --remote URL"))
            }
            Some(Some(_)) if self.remote_root.is_some() => {
                Err(usage("--remote-root is for an upload, and not for a repository")
                    .hint("name the project's folder in the repository with --remote-git-repo-dir"))
            }
            _ => Ok(()),
        }
    }

    fn git_source(&self, url: &str, manifests: &Manifests) -> Json {
        let folder = PathBuf::from(self.remote_git_repo_dir.clone().unwrap_or_default());
        let manifests = Vec::from_iter(manifests.paths.iter().map(|path| packing::plain(&folder.join(path))));
        let revision = self.remote_git_commit.as_ref().or(self.remote_git_branch.as_ref());
        json!({ "git": url, "revision": revision, "folder": folder, "manifests": manifests })
    }

    fn upload(
        &self,
        workspace: &Workspace,
        server: &purlin_cloud::server::Server,
        stack: &StackRef,
        manifests: &Manifests,
    ) -> Result<Json> {
        let project = workspace.require_project_of(stack)?;
        let packed = packing::pack(project, stack, self.remote_root.as_deref(), &manifests.paths)?;
        let path = format!("stacks/{}/uploads", stack.label());
        let request = server.request(Method::POST, &path, &[]).body(packed.archive);
        let upload: Json = server.send(request, true).context("cannot upload the project")?.json()?;
        Ok(json!({ "upload": upload["id"], "folder": packed.folder, "manifests": packed.manifests }))
    }
}
