//! A stack's files through kills, damage and rivals, and the committed samples of each format.

mod newer;
mod shared_index;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use purlin_core::journal::{Effect, Journal, OperationId};
use purlin_core::json::{Cipher, Secrets};
use purlin_core::record::{Activity, PendingOperation};
use purlin_core::{Kind, Record, Result, StackRef, TypeToken, Urn, Value};
use purlin_state::{Backend, BackendOptions, Claim, Compression, Stack, State};
use purlin_store::{Folder, Store};
use tempfile::TempDir;

const CHECKPOINT: &str = ".pulumi/stacks/demo/dev.json";
const JOURNAL: &str = ".purlin/journals/demo/dev.journal";
const LOCKS: &str = ".pulumi/locks/organization/demo/dev";

struct Reversed;

impl Cipher for Reversed {
    fn encrypt(&self, plaintext: &str) -> Result<String> {
        Ok(plaintext.chars().rev().collect())
    }

    fn decrypt(&self, ciphertext: &str) -> Result<String> {
        self.encrypt(ciphertext)
    }
}

fn name() -> StackRef {
    StackRef::new("demo", "dev").unwrap()
}

fn claim() -> Claim<'static> {
    Claim { username: "tester".into(), patience: Default::default(), on_wait: &|_| {} }
}

fn backend(root: &Path, compression: Compression) -> Backend {
    let settings = BackendOptions { compression, lease_seconds: 30, local_files: root.join("machine") };
    Backend::open(Store::Folder(Folder::new(root.to_owned())), settings).unwrap()
}

fn open(root: &Path) -> Stack {
    backend(root, Compression::None).get(&name()).unwrap()
}

fn new_stack(compression: Compression) -> (TempDir, Stack) {
    let root = tempfile::tempdir().unwrap();
    let stack = backend(root.path(), compression).create(&name(), State::default(), Secrets::AlreadySealed);
    (root, stack.unwrap())
}

/// Journals the creates of `a` and `b`, and stops as a kill would.
fn killed_run(stack: &Stack) {
    let mut writer = stack.lock(&claim()).unwrap();
    let journal = writer.open_journal(Arc::new(Reversed), None).unwrap();
    for (index, name) in ["a", "b"].into_iter().enumerate() {
        let mut record = Record::new(
            Urn::from_parts("dev", "demo", "x:y:Z", name),
            TypeToken::parse("x:y:Z").unwrap(),
            true,
        );
        record.inputs.insert("password".into(), Value::from("hunter2").secret_if(true));
        journal.append(vec![Effect::Begin(PendingOperation {
            activity: Activity::Creating,
            record: record.clone().into(),
        })]);
        journal.append(vec![
            Effect::End(OperationId(index)),
            Effect::Add(Record { id: Some(name.into()), ..record }.into()),
        ]);
    }
    tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(journal.flush()).unwrap();
}

fn framed(json: &str) -> String {
    format!("{:08x} {json}\n", crc32fast::hash(json.as_bytes()))
}

fn sizes(stack: &Stack) -> (usize, usize) {
    let snapshot = stack.load().unwrap().snapshot;
    (snapshot.records.len(), snapshot.pending.len())
}

fn lock_count(root: &Path) -> usize {
    fs::read_dir(root.join(LOCKS)).unwrap().count()
}

#[test]
fn a_killed_run_is_read_and_then_folded_without_a_key() {
    for compression in [Compression::None, Compression::Gzip, Compression::Zstd] {
        let (root, stack) = new_stack(compression);
        killed_run(&stack);
        assert!(!fs::read_to_string(root.path().join(JOURNAL)).unwrap().contains("hunter2"));
        assert_eq!((sizes(&stack), lock_count(root.path())), ((2, 0), 1));

        assert!(stack.lock(&claim()).unwrap().recovery.replayed);
        assert_eq!(
            (sizes(&stack), lock_count(root.path()), root.path().join(JOURNAL).exists()),
            ((2, 0), 0, false)
        );
        let mut state = stack.load().unwrap();
        state.unseal(&Reversed).unwrap();
        assert_eq!(state.snapshot.records[0].inputs["password"].as_str(), Some("hunter2"));
    }
}

#[test]
fn a_journal_cut_at_any_byte_gives_its_whole_entries() {
    let (root, stack) = new_stack(Compression::None);
    killed_run(&stack);
    let journal = fs::read(root.path().join(JOURNAL)).unwrap();
    let header = journal.iter().position(|byte| *byte == b'\n').unwrap() + 1;
    for length in header..=journal.len() {
        fs::write(root.path().join(JOURNAL), &journal[..length]).unwrap();
        let entries = journal[header..length].iter().filter(|byte| **byte == b'\n').count();
        assert_eq!(sizes(&stack), (entries / 2, entries % 2));
    }
    fs::write(root.path().join(JOURNAL), &journal[..journal.len() - 9]).unwrap();
    drop(stack.lock(&claim()).unwrap());
    assert_eq!(sizes(&stack), (1, 1));
}

#[test]
fn damage_in_the_middle_is_reported_and_nothing_is_discarded() {
    let (root, stack) = new_stack(Compression::None);
    killed_run(&stack);
    let damaged = fs::read_to_string(root.path().join(JOURNAL)).unwrap().replacen("creating", "creatinG", 1);
    fs::write(root.path().join(JOURNAL), &damaged).unwrap();
    assert!(stack.load().unwrap_err().to_string().starts_with("line 2 of the journal"));
    assert!(stack.lock(&claim()).is_err() && stack.cancel(&claim()).is_err());
    assert_eq!(fs::read_to_string(root.path().join(JOURNAL)).unwrap(), damaged);
}

#[test]
fn a_damaged_line_break_does_not_pass_for_a_torn_end() {
    let (root, stack) = new_stack(Compression::None);
    killed_run(&stack);
    let mut journal = fs::read(root.path().join(JOURNAL)).unwrap();
    let last_break = journal[..journal.len() - 1].iter().rposition(|byte| *byte == b'\n').unwrap();
    journal[last_break] = 0;
    fs::write(root.path().join(JOURNAL), journal).unwrap();
    assert!(stack.load().unwrap_err().to_string().starts_with("line 4 of the journal"));
}

#[test]
fn a_sound_line_that_makes_no_sense_is_reported_with_its_place() {
    for (json, problem) in [
        (r#"{"entry":[{"remove":7}]}"#, "dev.journal does not fit its state: there is no record 7"),
        (r#"{"entry":[{"add":{"urn":"x","type":"x:y:Z"}}]}"#, "line 6 of the journal"),
    ] {
        let (root, stack) = new_stack(Compression::None);
        killed_run(&stack);
        let journal = fs::read_to_string(root.path().join(JOURNAL)).unwrap();
        fs::write(root.path().join(JOURNAL), journal + &framed(json)).unwrap();
        let error = stack.load().unwrap_err();
        assert!(error.to_string().contains(problem) && error.diagnostics[0].hint.is_some(), "{error}");
    }
}

#[test]
fn a_damaged_entry_of_the_history_is_reported_with_its_place() {
    let (root, stack) = new_stack(Compression::None);
    Folder::new(root.path().into())
        .put(".pulumi/history/demo/dev/dev-1.history.json.gz", b"\x1F\x8B")
        .unwrap();
    assert!(stack.history(0, 1).unwrap_err().to_string().contains("dev-1.history.json.gz is malformed"));
}

#[test]
fn a_kill_between_the_checkpoint_and_the_journals_removal_applies_nothing_twice() {
    let (root, stack) = new_stack(Compression::None);
    killed_run(&stack);
    fs::hard_link(root.path().join(JOURNAL), root.path().join("kept")).unwrap();
    drop(stack.lock(&claim()).unwrap());
    fs::rename(root.path().join("kept"), root.path().join(JOURNAL)).unwrap();
    assert_eq!(sizes(&stack), (2, 0));
    assert!(!stack.lock(&claim()).unwrap().recovery.replayed);
}

#[test]
fn a_journal_whose_checkpoint_was_replaced_is_neither_applied_nor_dropped() {
    let (root, stack) = new_stack(Compression::None);
    killed_run(&stack);
    fs::write(root.path().join(CHECKPOINT), r#"{"version": 3, "checkpoint": {}}"#).unwrap();
    assert!(stack.load().is_err() && stack.lock(&claim()).is_err());
    let aside = stack.cancel(&claim()).unwrap().recovery.set_aside.remove(0);
    assert_eq!((Path::new(&aside.place).exists(), aside.objects.len(), sizes(&stack)), (true, 2, (0, 0)));
}

#[test]
fn a_stack_has_one_writer() {
    let (root, stack) = new_stack(Compression::None);
    let mut writer = stack.lock(&claim()).unwrap();
    for refused in [stack.lock(&claim()).map(drop), stack.cancel(&claim()).map(drop)] {
        assert!(refused.unwrap_err().to_string().starts_with("the stack is currently locked by tester@"));
    }
    fs::write(root.path().join(CHECKPOINT), r#"{"version": 3, "checkpoint": {}}"#).unwrap();
    assert!(writer.save(State::default(), Secrets::AlreadySealed).is_err());
    drop(writer);

    fs::write(root.path().join(LOCKS).join("0b1c.json"), r#"{"pid": 7, "username": "pulumi"}"#).unwrap();
    assert!(stack.lock(&claim()).is_err());
    assert_eq!(lock_count(root.path()), 1);
    stack.cancel(&claim()).unwrap();
    assert!(stack.lock(&claim()).is_ok());
}

#[test]
fn the_legacy_layout_opens() {
    let root = tempfile::tempdir().unwrap();
    fs::create_dir_all(root.path().join(".pulumi/stacks")).unwrap();
    fs::write(
        root.path().join(".pulumi/stacks/dev.json"),
        r#"{"version": 3, "checkpoint": {"stack": "dev"}}"#,
    )
    .unwrap();
    killed_run(&open(root.path()));
    drop(open(root.path()).lock(&claim()).unwrap());
    assert_eq!((sizes(&open(root.path())), root.path().join(".pulumi/meta.yaml").exists()), ((2, 0), false));
}

#[test]
fn what_is_not_understood_is_refused() {
    for (text, problem) in [
        (r#"{"version": 5, "checkpoint": 7}"#, "version 5"),
        (r#"{"version": 4, "features": ["teleport"], "checkpoint": {}}"#, "`teleport`"),
        (r#"{"version": 3}"#, "neither"),
        ("", "malformed"),
        (r#"{"version": 3, "checkpoint": {"latest": {"resource": []}}}"#, "unknown key `resource`"),
        (r#"{"version": 3, "checkpoint": {"deployment": {}}}"#, "unknown key `deployment`"),
        (r#"{"version": 3, "deployment": {"resources": "hunter2"}}"#, "malformed: expected a sequence"),
    ] {
        let error = State::parse(text.as_bytes()).unwrap_err().to_string();
        assert!(error.contains(problem) && !error.contains("hunter2"), "{error}");
    }
}

fn sample(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/samples").join(name)
}

#[test]
fn a_version_4_checkpoint_comes_back_field_for_field() {
    let bytes = fs::read(sample("export-v4.json")).unwrap();
    let state = State::parse(&bytes).unwrap();
    assert_eq!(state.snapshot.records[2].outputs["raw"].kind, Kind::Bytes(vec![0xFF]));
    let json = |bytes: &[u8]| serde_json::from_slice::<serde_json::Value>(bytes).unwrap();
    assert_eq!(json(&state.to_export(Secrets::AlreadySealed).unwrap()), json(&bytes));
}

/// Left by a purlin that was killed in its second update.
#[test]
fn the_sample_backend_with_a_version_1_journal_opens() {
    let stack = open(&sample("killed-v1"));
    let snapshot = stack.load().unwrap().snapshot;
    let mut names: Vec<_> = snapshot
        .records
        .iter()
        .filter(|record| record.has_object())
        .map(|record| (record.urn.name(), record.condemned))
        .collect();
    names.sort_unstable();
    assert_eq!(
        names,
        [("added", false), ("kept", false), ("password", false), ("password", true), ("updated", false)]
    );
    assert_eq!(snapshot.pending[0].record.urn.name(), "stuck");
    assert_eq!(
        (stack.tags().unwrap()["team"].as_str(), stack.history(0, 9).unwrap()[0].result.as_str()),
        ("storage", "succeeded")
    );
}
