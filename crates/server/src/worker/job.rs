//! One deployment's folder, and the commands that are run in it.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use purlin_cloud::server::Server;
use purlin_config::Project;
use purlin_plans::PlanFile;
use purlin_platform::sandbox::Sandbox;
use purlin_platform::system::{HOME_VARIABLE, TEMP_VARIABLE};
use reqwest::Method;
use serde_json::json;
use tokio::sync::watch;

use super::Worker;
use super::child::{self, Ending};
use super::folder::JobFolder;
use super::result::RunResult;
use super::transcript::Transcript;
use crate::access::tokens::{self, TokenKind};
use crate::app::{blocking, within_folder};
use crate::deployments::progress::{self, Outcome};
use crate::deployments::source::Source;
use crate::deployments::{self, Deployment, Operation, Status, uploads};
use crate::refusal::{Refusal, Result};
use crate::time::HOUR;

const BEAT: Duration = Duration::from_millis(500);
/// After its time is up, a deployment has this long for its running steps, and as long again to cancel them.
const GRACE_SECONDS: u64 = 300;
/// A process that the program has left behind could put a pipe in the place of the result.
const RESULT_TIMEOUT: Duration = Duration::from_secs(10);
const DRIFTED: i32 = 7;
const MAX_PLAN: u64 = 256 << 20;
const PLAN: &str = "plan.json";
const RESULT: &str = "result.json";
const SOURCE: &str = "source";

pub struct Job<'w> {
    worker: &'w Worker,
    /// A plan that needs no approval is applied where it was made.
    folder: Option<JobFolder>,
}

/// One phase of it.
struct Phase<'a> {
    worker: &'a Worker,
    deployment: Deployment,
    root: PathBuf,
    temp: PathBuf,
    token: String,
    transcript: &'a Transcript,
    stops: watch::Receiver<i64>,
}

impl<'w> Job<'w> {
    pub fn new(worker: &'w Worker) -> Self {
        Self { worker, folder: None }
    }

    pub async fn run_phase(&mut self, deployment: &Deployment) -> Outcome {
        let (worker, transcript, (stop, stops)) = (self.worker, Transcript::default(), watch::channel(0));
        let (started, limit) = (Instant::now(), worker.work.timeout_seconds);
        let work = async {
            let outcome = self.attempt(deployment, &transcript, stops).await.unwrap_or_else(|refusal| {
                if transcript.reason().as_ref() != Some(&refusal.message) {
                    transcript.add(&format!("error: {}", refusal.message));
                }
                if let Some(hint) = &refusal.hint {
                    transcript.add(&format!("hint: {hint}"));
                }
                Outcome::Failed(refusal.message)
            });
            transcript.close();
            outcome
        };
        let beating = async {
            loop {
                let overdue = started.elapsed().as_secs().checked_sub(limit);
                let by_time = overdue.map_or(0, |seconds| 1 + (seconds / GRACE_SECONDS) as i64);
                // If the database is away the run goes on, and its own requests show that it lives.
                let asked =
                    progress::beat(&worker.db, deployment).await.map_or(0, |cancels| cancels.unwrap_or(2));
                let wanted = asked.max(by_time);
                stop.send_if_modified(|now| wanted > std::mem::replace(now, wanted.max(*now)));
                tokio::time::sleep(BEAT).await;
            }
        };
        let outcome = tokio::select! {
            (outcome, ()) = async { tokio::join!(work, transcript.store(&worker.db, deployment.id)) } => outcome,
            never = beating => never,
        };
        match outcome {
            Outcome::Failed(_) if started.elapsed().as_secs() >= limit => {
                Outcome::Failed(format!("it took longer than the worker's limit of {limit} s"))
            }
            outcome => outcome,
        }
    }

    async fn attempt(
        &mut self,
        deployment: &Deployment,
        transcript: &Transcript,
        stops: watch::Receiver<i64>,
    ) -> Result<Outcome> {
        let (worker, is_fresh) = (self.worker, self.folder.is_none());
        if let Some(rule) = &worker.isolation.administrators_only {
            rule.check(&worker.db, deployment).await?;
        }
        let folder = match self.folder.take() {
            Some(folder) => folder,
            None => JobFolder::create(worker, deployment.id)?,
        };
        let (root, temp) = (folder.root.clone(), folder.temp.clone());
        self.folder = Some(folder);
        let subject = format!("deployment:{}", deployment.id);
        let (name, seconds) = (deployment.status.word(), worker.work.timeout_seconds as i64 + HOUR);
        let token = tokens::issue(&worker.db, TokenKind::Job, &subject, name, seconds, None).await?.secret;
        transcript.hide(&token);
        let mut phase =
            Phase { worker, deployment: deployment.clone(), root, temp, token, transcript, stops };
        phase.make_home().await?;
        if is_fresh {
            phase.fetch_source().await?;
            phase.install().await?;
        }
        if deployment.status == Status::Planning { phase.plan().await } else { phase.apply().await }
    }

    pub async fn clear_away(self) -> Result<()> {
        let Some(folder) = self.folder else { return Ok(()) };
        blocking(move || folder.remove()).await
    }
}

impl Phase<'_> {
    /// The token is in a file, so that programs and plugins do not inherit it, and print it.
    async fn make_home(&self) -> Result<()> {
        let (home, source) = (self.root.join("home/.pulumi"), self.root.join(SOURCE));
        let credentials = json!({ "accessTokens": { &self.worker.work.server: self.token } }).to_string();
        within_folder(&self.root, move || {
            fs_err::create_dir_all(&home)?;
            fs_err::create_dir_all(source)?;
            write_afresh(&home.join("credentials.json"), credentials.as_bytes())
        })
        .await
    }

    async fn fetch_source(&mut self) -> Result<()> {
        let (root, id) = (self.root.clone(), self.deployment.id);
        match self.deployment.source.clone() {
            Some(Source { git: Some(url), revision, .. }) => {
                let shown = revision.as_deref().unwrap_or("its default branch");
                self.transcript.add(&format!("Checking out {url} at {shown}"));
                let facts = purlin_vcs::describe_remote(&url).unwrap_or_default();
                let sandbox = self.worker.isolation.for_checkout(&root, &url);
                let check_out = move || -> Result<String> {
                    let (folder, commit) =
                        purlin_fetch::git::checkout_repository(&url, revision.as_deref(), &root.join("git"))?;
                    fs_err::rename(folder, root.join(SOURCE))?;
                    Ok(commit)
                };
                let commit = self.unless_stopped(blocking(move || sandbox.run(check_out)?)).await?;
                self.deployment.facts.extend(facts.into_iter().chain([("git.head".into(), commit.clone())]));
                if let Some(source) = &mut self.deployment.source {
                    source.revision = Some(commit);
                }
                progress::pin(&self.worker.db, &self.deployment).await
            }
            Some(_) => {
                let server = Server::new(&self.worker.work.server, true)?.with_token(&self.token);
                let path = format!("deployments/{id}/source");
                let download = move || Ok(server.send(server.request(Method::GET, &path, &[]), true)?);
                let archive = self.unless_stopped(blocking(download)).await?.body;
                let unpack = move || uploads::unpack(&archive, &root.join(SOURCE));
                self.unless_stopped(within_folder(&self.root, unpack)).await
            }
            None => Ok(()),
        }
    }

    async fn unless_stopped<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let mut stops = self.stops.clone();
        tokio::select! {
            result = work => result,
            _ = async { stops.wait_for(|count| *count > 0).await.map(drop) } => Err(Refusal::conflict("it was told to stop")),
        }
    }

    /// A repository's links could lead anywhere.
    fn within_source(&self, path: &str) -> Result<PathBuf> {
        let source = self.root.join(SOURCE);
        let found = source.join(path).canonicalize().ok().filter(|found| found.starts_with(&source));
        found.ok_or_else(|| Refusal::invalid(format!("the source has no {path:?}")))
    }

    fn project_folder(&self) -> Result<PathBuf> {
        self.within_source(self.deployment.source.as_ref().map_or("", |source| &source.folder))
    }

    async fn install(&self) -> Result<()> {
        if self.deployment.source.is_none() {
            return Ok(());
        }
        let folder = self.project_folder()?;
        let is_project = move || Ok(Project::find(&folder)?.is_some_and(|project| project.root() == folder));
        if !within_folder(&self.root, is_project).await? {
            return Err(Refusal::invalid("there is no Pulumi.yaml in the source's folder"));
        }
        let words = ["install", "--no-plugins", "--missing-providers"].map(OsString::from);
        self.purlin(words.into()).await?.succeeded()
    }

    async fn plan(&self) -> Result<Outcome> {
        let (path, operation) = (self.root.join(PLAN), self.deployment.operation);
        let words = match operation {
            Operation::Update | Operation::Preview => {
                vec!["preview".into(), "--diff".into(), flag("save-plan", &path)]
            }
            Operation::Destroy => vec!["destroy".into(), flag("save-plan", &path)],
            Operation::Refresh => vec!["refresh".into(), "--diff".into(), "--preview-only".into()],
            Operation::Drift => vec!["drift".into()],
        };
        let ending = self.on_stack(words).await?;
        if operation == Operation::Drift && ending.code == Some(DRIFTED) {
            return Ok(Outcome::Checked { has_drifted: true });
        }
        ending.succeeded()?;
        match operation {
            Operation::Drift => Ok(Outcome::Checked { has_drifted: false }),
            Operation::Refresh => Ok(Outcome::Planned(None)),
            _ => {
                let stack = self.deployment.object()?.stack().to_string();
                self.unless_stopped(within_folder(&self.root, move || read_plan(&path, &stack))).await
            }
        }
    }

    async fn apply(&self) -> Result<Outcome> {
        let (deployment, path) = (&self.deployment, self.root.join(format!("cleared-{PLAN}")));
        let mut words = match deployment.operation {
            Operation::Refresh => vec!["refresh".into(), "--skip-preview".into()],
            operation => {
                let plan = deployments::plan(&self.worker.db, deployment.id).await?;
                write_afresh(&path, &plan.ok_or_else(|| Refusal::missing("plan"))?.payload)?;
                let command = if operation == Operation::Destroy { "destroy" } else { "up" };
                vec![command.into(), flag("plan", &path)]
            }
        };
        words.extend(["--yes".into(), "--lock-timeout=10m".into(), flag("message", &deployment.message)]);
        if deployment.reviewer.is_some() {
            words.push("--approved".into());
        }
        self.on_stack(words).await?.succeeded().map(|()| Outcome::Applied)
    }

    async fn on_stack(&self, mut words: Vec<OsString>) -> Result<Ending> {
        let deployment = &self.deployment;
        words.push(flag("stack", deployment.object()?.stack().to_string()));
        words.push("--exec-kind=deployment".into());
        if deployment.operation != Operation::Drift {
            for manifest in deployment.source.iter().flat_map(|source| &source.manifests) {
                words.push(flag("manifest", self.within_source(manifest)?));
            }
        }
        self.purlin(words).await
    }

    async fn purlin(&self, mut words: Vec<OsString>) -> Result<Ending> {
        let (work, deployment, home) = (&self.worker.work, &self.deployment, self.root.join("home"));
        if *self.stops.borrow() > 0 {
            return Err(Refusal::conflict("it was told to stop"));
        }
        let mut facts = deployment.facts.clone();
        facts.insert("deployment.id".into(), deployment.id.to_string());
        facts.insert("exec.user".into(), deployment.author.clone());
        facts.extend(deployment.reviewer.clone().map(|reviewer| ("deployment.approver".into(), reviewer)));
        let sandbox = self.worker.isolation.for_run([&self.root, &self.temp]);
        let guards = sandbox.as_ref().map(Sandbox::guards).transpose()?.unwrap_or_default();
        let fixed: [(&str, OsString); 10] = [
            (HOME_VARIABLE, home.clone().into()),
            ("PULUMI_HOME", home.join(".pulumi").into()),
            (TEMP_VARIABLE, self.temp.clone().into()),
            ("USER", format!("deployment-{}", deployment.id).into()),
            ("PULUMI_BACKEND_URL", work.server.clone().into()),
            ("PURLIN_LEASE_SECONDS", work.lease_seconds.to_string().into()),
            ("PURLIN_FACTS", json!(facts).to_string().into()),
            ("PURLIN_JOB_DIR", self.root.clone().into()),
            ("PURLIN_RESULT_FILE", self.root.join(RESULT).into()),
            ("PURLIN_SANDBOX", guards.into()),
        ];
        let variables =
            work.variables.iter().cloned().chain(fixed.map(|(name, value)| (name.to_owned(), value)));
        words.extend(["--non-interactive", "--color=never", "--supervised"].map(OsString::from));
        let words = [work.wrapper.clone(), vec![work.program.clone().into()], words].concat();
        let (folder, result) = (self.project_folder()?, self.root.join(RESULT));
        let code =
            child::run(&words, &folder, variables.collect(), sandbox, self.transcript, self.stops.clone())
                .await?;
        let reading = within_folder(&self.root, move || Ok(RunResult::take_reason(&result)));
        if code != Some(0)
            && let Ok(Ok(Some(reason))) = tokio::time::timeout(RESULT_TIMEOUT, reading).await
        {
            self.transcript.set_reason(&reason);
        }
        Ok(Ending { code, reason: self.transcript.reason() })
    }
}

/// The program has run beside this file, so it is input like any other.
fn read_plan(path: &Path, stack: &str) -> Result<Outcome> {
    let found = fs_err::symlink_metadata(path)?;
    if !found.is_file() || found.len() > MAX_PLAN {
        return Err(Refusal::invalid(format!("the plan is not a file of at most {} MB", MAX_PLAN >> 20)));
    }
    let file = PlanFile::read(path)?;
    match &file.plan.stacks[..] {
        [only] if only.name == stack && only.state.is_some() && file.plan.all.is_none() => {
            Ok(Outcome::Planned(Some(file.into())))
        }
        _ => Err(Refusal::invalid(format!("the plan is not for {stack} alone"))),
    }
}

/// The program may have left a link or a pipe in the file's place.
fn write_afresh(path: &Path, content: &[u8]) -> Result<()> {
    _ = fs_err::remove_file(path);
    Ok(std::io::Write::write_all(&mut fs_err::File::create_new(path)?, content)?)
}

/// Writes `--name=value` as one argument, so that a value cannot pass for a flag.
fn flag(name: &str, value: impl AsRef<std::ffi::OsStr>) -> OsString {
    OsString::from_iter([format!("--{name}=").as_ref(), value.as_ref()])
}
