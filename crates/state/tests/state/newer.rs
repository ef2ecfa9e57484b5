//! What a newer purlin has left in a remote store, or on this machine, is refused and stays as it is.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use purlin_core::lock;
use purlin_store::{Blob, Condition, Listing, Remote, Reply, Service, Version};
use sha2::{Digest, Sha256};

use super::*;

const LEASE: &str = ".purlin/leases/demo/dev.json";
const HEADER: &str = ".purlin/batches/demo/dev/later-00000000";
const LATER: &str = r#"{"version":2,"id":["of another shape"]}"#;

#[derive(Clone, Default)]
struct Memory(Arc<Mutex<BTreeMap<String, Vec<u8>>>>);

fn version_of(content: &[u8]) -> Version {
    Version::tagged(hex::encode(Sha256::digest(content)))
}

#[async_trait]
impl Service for Memory {
    async fn get(&self, key: &str) -> Reply<Option<Blob>> {
        let blob = |bytes: Vec<u8>| Blob { version: version_of(&bytes), modified: Default::default(), bytes };
        Ok(lock(&self.0).get(key).cloned().map(blob))
    }

    async fn list(&self, folder: &str) -> Reply<Listing> {
        let (files, folder) = (lock(&self.0), format!("{folder}/"));
        let names =
            files.keys().filter_map(|key| key.strip_prefix(&folder)).filter(|name| !name.contains('/'));
        Ok(Listing { files: names.map(str::to_owned).collect(), ..Listing::default() })
    }

    async fn put(&self, key: &str, content: Bytes, condition: &Condition) -> Reply<Option<Version>> {
        let mut files = lock(&self.0);
        let holds = match condition {
            Condition::Always => true,
            Condition::Absent => !files.contains_key(key),
            Condition::Unchanged(version) => files.get(key).is_some_and(|old| version_of(old) == *version),
        };
        files.extend(holds.then(|| (key.to_owned(), content.to_vec())));
        Ok(holds.then(|| version_of(&content)))
    }

    async fn delete(&self, keys: &[String]) -> Reply<()> {
        lock(&self.0).retain(|key, _| !keys.contains(key));
        Ok(())
    }
}

impl Memory {
    fn with_stack(machine: &Path) -> (Self, Stack) {
        let memory = Self::default();
        let remote = Remote::over(Box::new(memory.clone()), "memory:".into(), String::new(), Duration::ZERO);
        let settings =
            BackendOptions { compression: Compression::None, lease_seconds: 30, local_files: machine.into() };
        let backend = Backend::open(Store::Remote(remote), settings).unwrap();
        (memory, backend.create(&name(), State::default(), Secrets::AlreadySealed).unwrap())
    }
}

fn check_writers_are_refused(stack: &Stack) {
    for refused in [stack.lock(&claim()).map(drop), stack.cancel(&claim()).map(drop)] {
        let error = refused.unwrap_err();
        assert!(error.to_string().contains(", and this purlin reads "), "{error}");
        assert_eq!(error.diagnostics[0].hint.as_deref(), Some("use a newer purlin"));
    }
}

#[test]
fn in_a_remote_store_nothing_is_taken_over_sealed_or_swept() {
    // After an abandoned lease, the checkpoint is usually written again.
    let abandoned = fs::read_to_string(sample("lease-v1.json")).unwrap().replace("held", "abandoned");
    for planted in [
        vec![(LEASE, LATER.to_owned())],
        vec![(HEADER, framed(LATER))],
        vec![(HEADER, framed(LATER)), (".purlin/batches/demo/dev/later-00000001", framed("{}"))],
        vec![(CHECKPOINT, r#"{"version":5}"#.to_owned()), (LEASE, abandoned)],
    ] {
        let machine = tempfile::tempdir().unwrap();
        let (memory, stack) = Memory::with_stack(machine.path());
        let newer = planted[0].0;
        lock(&memory.0).extend(planted.into_iter().map(|(key, text)| (key.to_owned(), text.into_bytes())));
        let files = || {
            let mut files = lock(&memory.0).clone();
            files.retain(|key, _| key == newer || key != LEASE);
            files
        };
        let before = files();
        check_writers_are_refused(&stack);
        assert_eq!(stack.load().is_ok(), newer == LEASE, "{newer}");
        assert_eq!(files(), before, "{newer}");
    }
}

#[test]
fn a_rescued_end_of_a_journal_stays_on_this_machine() {
    let (root, stack) = new_stack(Compression::None);
    let digest = hex::encode(Sha256::digest(root.path().join(JOURNAL).to_str().unwrap()));
    let (machine, key) =
        (Folder::new(root.path().join("machine")), format!("rescued/dev-{}.journal", &digest[..16]));
    machine.put(&key, framed(LATER).as_bytes()).unwrap();
    check_writers_are_refused(&stack);
    assert_eq!(fs::read_to_string(machine.path(&key)).unwrap(), framed(LATER));
}
