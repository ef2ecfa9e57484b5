use purlin_core::Kind;
use purlin_core::value::properties;

use super::*;
use crate::fixtures::{object, snapshot, thing};

/// Each resource that differs as `Verdict name paths`.
fn outline<const A: usize, const B: usize>(old: [Record; A], new: [Record; B]) -> Vec<String> {
    let describe = |change: &ResourceChange| {
        let changes = change.inputs.iter().chain(&change.outputs).chain(&change.options);
        let paths: String = changes.map(|change| format!(" {}", change.path)).collect();
        format!("{:?} {}{paths}", change.verdict, change.record.urn.name())
    };
    compare(&snapshot(old), &snapshot(new)).resources.iter().map(describe).collect()
}

fn made(name: &str, id: &str, time: &str) -> Record {
    Record { id: Some(id.into()), created: Some(time.into()), ..thing(name, &[]) }
}

#[test]
fn dependants_of_a_renamed_resource_have_not_changed() {
    let old = [made("a", "1", "t1"), thing("user", &["a"])];
    assert_eq!(outline(old, [made("b", "1", "t1"), thing("user", &["b"])]), ["Renamed b"]);
}

#[test]
fn an_id_that_many_share_shows_no_rename_and_hides_no_replacement() {
    let password = |name, time, result| Record { outputs: object(result), ..made(name, "none", time) };
    let old = [password("a", "t1", r#"{"result": 1}"#), password("b", "t2", r#"{"result": 2}"#)];
    let new = [password("b", "t3", r#"{"result": 3}"#), password("c", "t4", r#"{"result": 4}"#)];
    assert_eq!(outline(old, new), ["Replaced b result", "Added c", "Removed a"]);
}

#[test]
fn two_resources_can_swap_names() {
    let old = [made("a", "1", "t1"), made("b", "2", "t2")];
    assert_eq!(outline(old, [made("a", "2", "t2"), made("b", "1", "t1")]), ["Renamed a", "Renamed b"]);
}

#[test]
fn an_import_of_the_same_object_is_no_replacement() {
    let imported = |name| Record { import_id: Some("1".into()), ..made(name, "1", "t2") };
    assert_eq!(outline([made("a", "1", "t1")], [imported("a")]), ["Changed a importID"]);
    assert_eq!(outline([made("a", "1", "t1")], [imported("b")]), ["Renamed b importID"]);
}

#[test]
fn a_condemned_copy_is_told_apart_from_its_successor() {
    let condemned = Record { condemned: true, ..made("a", "1", "t1") };
    let halfway = [made("a", "2", "t2"), condemned];
    assert_eq!(outline([made("a", "1", "t1")], halfway.clone()), ["Replaced a", "Added a"]);
    assert_eq!(outline(halfway, [made("a", "2", "t2")]), ["Removed a"]);
}

#[test]
fn sealed_secrets_are_the_same_only_with_the_same_ciphertext() {
    let holding = |ciphertext: &str| {
        let secret = Value::from(Kind::Sealed(ciphertext.into())).secret_if(true);
        Record { inputs: properties([("key", secret)]), ..thing("a", &[]) }
    };
    assert!(outline([holding("x")], [holding("x")]).is_empty());
    assert_eq!(outline([holding("x")], [holding("y")]), ["Undecided a key"]);
    assert_eq!(
        outline([holding("x")], [Record { protect: true, ..holding("y") }]),
        ["Changed a key protect"]
    );
    assert_eq!(outline([thing("a", &[])], [holding("y")]), ["Changed a key"]);
}
