//! Plan files, as data. The snapshot beside a file in `cases` has the steps that it allows, or why it is refused.

use std::path::Path;

use purlin_core::json::{self, Secrets};
use purlin_core::step::Step;
use purlin_core::{Result, Snapshot, Value};
use purlin_plans::PlanFile;

#[test]
fn each_case_matches_its_snapshot() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/reading/cases");
    for entry in fs_err::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if path.extension().is_some_and(|extension| extension == "json") {
            check(&path);
        }
    }
}

fn check(path: &Path) {
    let name = path.file_stem().unwrap().to_str().unwrap();
    let report = read(&fs_err::read(path).unwrap()).unwrap_or_else(|error| {
        let hints = error.diagnostics.iter().filter_map(|diagnostic| diagnostic.hint.as_ref());
        hints.fold(format!("error: {error}"), |text, hint| format!("{text}\nhint: {hint}"))
    });
    insta::with_settings!({snapshot_path => "cases", prepend_module_to_snapshot => false, omit_expression => true}, {
        insta::assert_snapshot!(name, report);
    });
}

fn read(bytes: &[u8]) -> Result<String> {
    let plan = PlanFile::parse(bytes)?.plan;
    let mut text = String::new();
    for stack in &plan.stacks {
        text += &format!("{} of {}: {:?}\n", plan.operation.command(), stack.name, stack.counts());
        for stored in &stack.steps {
            text += &describe(&stored.decode(None, &Snapshot::default())?.step)?;
        }
    }
    Ok(text)
}

fn describe(step: &Step) -> Result<String> {
    let mut text = format!("{} {}\n", step.op.name(), step.urn().name());
    if let Some(replacement) = &step.replacement {
        text += &format!("    {:?}, because: {}\n", replacement.order, replacement.because);
    }
    let record = &step.record;
    let flags = [("protected", record.protect), ("external", record.external), ("retained", step.retained)];
    for (flag, is_set) in flags {
        if is_set {
            text += &format!("    {flag}\n");
        }
    }
    for (key, value) in &record.inputs {
        text += &format!("    input {key}: {}\n", show(Some(value))?);
    }
    for change in &step.changes {
        let (old, new) = (show(change.old.as_ref())?, show(change.new.as_ref())?);
        text += &format!("    change {}: {old} => {new}\n", change.path);
    }
    Ok(text)
}

fn show(value: Option<&Value>) -> Result<String> {
    match value {
        Some(value) => Ok(json::encode(value, Secrets::Masked)?.to_string()),
        None => Ok("none".into()),
    }
}
