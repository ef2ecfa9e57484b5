//! The index as the stacks of one run share it.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use purlin_core::identity::Facts;
use purlin_state::{Fingerprint, SharedIndex};

use super::*;

fn object(id: &str) -> Arc<Record> {
    let record =
        Record::new(Urn::from_parts("dev", "demo", "x:y:Z", id), TypeToken::parse("x:y:Z").unwrap(), true);
    Arc::new(Record { id: Some(id.into()), ..record })
}

/// It has one object, whose id is the stack's name, and no index entry.
fn create(backend: &Backend, name: &str) -> Stack {
    let mut state = State::default();
    state.snapshot.records.push(object(name));
    backend.create(&StackRef::new("demo", name).unwrap(), state, Secrets::AlreadySealed).unwrap()
}

fn managers(shared: &SharedIndex, backend: &Backend, asking: &Stack, id: &str) -> Vec<String> {
    let record = object(id);
    let facts = Facts::unknown(&record);
    let wanted = Fingerprint::to_find(&facts.key(&record).unwrap(), [(&*record, &facts)]);
    let index = shared.read(backend, &asking.name, &Facts::unknown, false).unwrap();
    index.managing(&wanted).into_iter().map(|stack| stack.name.name.clone()).collect()
}

#[test]
fn each_stack_is_read_once_and_again_after_its_own_change() {
    let root = tempfile::tempdir().unwrap();
    let (backend, shared) = (backend(root.path(), Compression::None), SharedIndex::new(Duration::MAX));
    let stacks = Vec::from_iter((0..20).map(|number| create(&backend, &format!("s{number}"))));
    let reads = AtomicUsize::new(0);
    let identify = |record: &Record| {
        reads.fetch_add(1, Ordering::SeqCst);
        Facts::unknown(record)
    };
    for stack in &stacks {
        shared.read(&backend, &stack.name, &identify, false).unwrap();
        shared.note_change(&stack.name);
    }
    assert_eq!(reads.into_inner(), 20 + 19);
    assert_eq!(managers(&shared, &backend, &stacks[0], "s1"), ["s1"]);
    assert!(managers(&shared, &backend, &stacks[1], "s1").is_empty());
}

#[test]
fn an_object_that_a_running_stack_gains_is_seen_at_once() {
    let root = tempfile::tempdir().unwrap();
    let (backend, shared) =
        (backend(root.path(), Compression::None), Arc::new(SharedIndex::new(Duration::MAX)));
    let (old, new) = (create(&backend, "old"), create(&backend, "new"));
    let mut writer = new.lock(&claim()).unwrap();
    let journal = shared.watch(&new.name, Arc::new(writer.open_journal(Arc::new(Reversed), None).unwrap()));
    assert!(managers(&shared, &backend, &old, "old").is_empty());
    journal.append(vec![Effect::Add(object("old"))]);
    tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(journal.flush()).unwrap();
    assert_eq!(managers(&shared, &backend, &old, "old"), ["new"]);
}

#[test]
fn what_another_command_changes_is_seen_once_the_reading_is_gone() {
    let root = tempfile::tempdir().unwrap();
    let backend = backend(root.path(), Compression::None);
    let (ours, shared) = (create(&backend, "ours"), [Duration::ZERO, Duration::MAX].map(SharedIndex::new));
    for index in &shared {
        assert!(managers(index, &backend, &ours, "theirs").is_empty());
    }
    create(&backend, "theirs");
    shared[1].forget();
    for index in &shared {
        assert_eq!(managers(index, &backend, &ours, "theirs"), ["theirs"]);
    }
}
