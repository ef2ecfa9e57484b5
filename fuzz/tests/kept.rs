//! Runs each target on its seeds, and on all that the fuzzer has found.

use std::path::{Path, PathBuf};

use purlin_fuzz::TARGETS;

fn files_in(folder: &Path) -> Vec<PathBuf> {
    folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect()
}

#[test]
fn every_seed_is_accepted() {
    for (name, target) in TARGETS {
        let seeds = files_in(&Path::new("seeds").join(name));
        assert!(!seeds.is_empty(), "{name} has no seed");
        for seed in seeds {
            assert!(target(&std::fs::read(&seed).unwrap()).is_some(), "{}", seed.display());
        }
    }
}

#[test]
fn no_finding_breaks_a_promise_again() {
    for folder in files_in(Path::new("findings")) {
        let (_, target) = TARGETS.into_iter().find(|(name, _)| folder.ends_with(name)).unwrap();
        for finding in files_in(&folder) {
            let bytes = std::fs::read(&finding).unwrap();
            assert!(std::panic::catch_unwind(|| target(&bytes)).is_ok(), "{}", finding.display());
        }
    }
}
