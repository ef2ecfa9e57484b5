//! Deploys projects with no command line: the folder, the variables and the user's answers are passed in.

use std::io::Write;
use std::path::Path;
use std::process::Command;
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use purlin_core::redact::Redactor;
use purlin_core::{Diagnostic, Error, ErrorClass, Result, Snapshot, lock};
use purlin_report::Sink;
use purlin_workspace::deploy::{self, Action, Approval, Job, Options, Request};
use purlin_workspace::keyring::SecretsChoice;
use purlin_workspace::ui::Stream;
use purlin_workspace::{Ui, Variables, Workspace, WorkspaceOptions};
use tempfile::TempDir;

const PROGRAM: &str = "
runtime: yaml
resources:
  greeting:
    type: purlin:fs:File
    properties:
      path: greeting.txt
      content: hello from ${pulumi.project}
";
const QUESTION: &str = "Do you want to perform this update? [yes/no/details]";

/// Keeps all that is shown or asked, and gets its answers from a function.
#[derive(Clone)]
struct ScriptedUi {
    transcript: Arc<Mutex<Vec<u8>>>,
    answer: Arc<dyn Fn() -> &'static str + Send + Sync>,
}

impl Write for ScriptedUi {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        lock(&self.transcript).write(bytes)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

impl Ui for ScriptedUi {
    fn is_interactive(&self) -> bool {
        true
    }

    fn say(&self, diagnostic: &Diagnostic) {
        writeln!(self.clone(), "{}", diagnostic.message).unwrap();
    }

    fn write(&self, bytes: &[u8]) -> Result<()> {
        Ok(self.clone().write_all(bytes)?)
    }

    fn sink(&self, _: Stream) -> Sink {
        Box::new(self.clone())
    }

    fn ask(&self, question: &str) -> Result<String> {
        writeln!(self.clone(), "{question}")?;
        Ok((self.answer)().into())
    }

    fn ask_secretly(&self, question: &str) -> Result<String> {
        Err(Error::new(format!("the script has no answer to `{question}`")))
    }

    fn run_command(&self, _: Command, _: Option<Redactor>) -> Result<u8> {
        Err(Error::new("the script runs no commands"))
    }

    fn labelled(&self, _: &str) -> Arc<dyn Ui> {
        Arc::new(self.clone())
    }

    fn aside(&self) -> Arc<dyn Ui> {
        Arc::new(self.clone())
    }
}

/// A project with a home and a backend of its own.
struct Project {
    workspace: Workspace,
    ui: ScriptedUi,
    _root: TempDir,
}

impl Project {
    fn new(name: &str, answer: impl Fn() -> &'static str + Send + Sync + 'static) -> Self {
        let root = tempfile::tempdir().unwrap();
        let folder = root.path().join(name);
        fs_err::create_dir(&folder).unwrap();
        fs_err::write(folder.join("Pulumi.yaml"), format!("name: {name}{PROGRAM}")).unwrap();
        let options = WorkspaceOptions {
            folder,
            variables: Variables([("PULUMI_CONFIG_PASSPHRASE".into(), name.into())].into()),
            user_home: Some(root.path().to_owned()),
            ..WorkspaceOptions::default()
        };
        let ui = ScriptedUi { transcript: Arc::default(), answer: Arc::new(answer) };
        Self { workspace: Workspace::open(options, Arc::new(ui.clone())).unwrap(), ui, _root: root }
    }

    fn update(&self, approval: Option<Approval>) -> Result<Snapshot> {
        let job = &Job::new(Options::default(), approval);
        let stack = self.workspace.stack_or_first(None, None, &SecretsChoice::default())?;
        let engine_options = job.options.engine_options(&self.workspace)?;
        deploy::run(
            &self.workspace,
            &stack,
            Request { action: Action::Update, job, engine_options, validate_config: true },
        )
    }

    fn greeting(&self) -> Option<String> {
        fs_err::read_to_string(self.workspace.folder.join("greeting.txt")).ok()
    }

    fn stored(&self) -> Snapshot {
        self.workspace.stack(None).unwrap().load().unwrap().snapshot
    }

    fn take_transcript(&self) -> String {
        String::from_utf8(std::mem::take(&mut lock(&self.ui.transcript))).unwrap()
    }
}

fn has_greeting(snapshot: &Snapshot) -> bool {
    snapshot.records.iter().any(|record| record.urn.name() == "greeting")
}

#[test]
fn a_project_is_previewed_and_is_deployed_only_once_that_is_confirmed() {
    let answers = Mutex::new(["no", "details", "yes"].into_iter());
    let project = Project::new("solo", move || lock(&answers).next().unwrap());

    assert!(has_greeting(&project.update(None).unwrap()));
    let transcript = project.take_transcript();
    assert!(transcript.contains("greeting") && !transcript.contains(QUESTION), "{transcript}");

    let declined = project.update(Some(Approval::default())).unwrap_err();
    assert_eq!(declined.class, ErrorClass::Cancelled);
    assert_eq!(project.take_transcript().matches(QUESTION).count(), 1);
    assert_eq!(project.greeting(), None);
    assert!(!has_greeting(&project.stored()));

    project.update(Some(Approval::default())).unwrap();
    assert_eq!(project.take_transcript().matches(QUESTION).count(), 2);
    assert_eq!(project.greeting().as_deref(), Some("hello from solo"));
    assert!(has_greeting(&project.stored()));
    assert!(!Path::new("greeting.txt").exists());
}

#[test]
fn two_projects_are_deployed_at_once() {
    // Each says yes only when the other is at its question too. The timeout turns a deadlock into a failure.
    let meet = |arrive: mpsc::Sender<()>, other: mpsc::Receiver<()>| {
        let other = Mutex::new(other);
        move || {
            arrive.send(()).unwrap();
            lock(&other).recv_timeout(Duration::from_secs(300)).unwrap();
            "yes"
        }
    };
    let ((to_east, from_west), (to_west, from_east)) = (mpsc::channel(), mpsc::channel());
    let east = Project::new("east", meet(to_west, from_west));
    let west = Project::new("west", meet(to_east, from_east));

    std::thread::scope(|scope| {
        for project in [&east, &west] {
            scope.spawn(|| project.update(Some(Approval::default())).unwrap());
        }
    });

    for (project, name, other) in [(east, "east", "west"), (west, "west", "east")] {
        assert_eq!(project.greeting(), Some(format!("hello from {name}")));
        assert!(has_greeting(&project.stored()));
        let transcript = project.take_transcript();
        assert!(transcript.contains(name) && !transcript.contains(&format!("{other}-dev")), "{transcript}");
    }
}
