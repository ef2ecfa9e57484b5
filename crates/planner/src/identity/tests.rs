use purlin_core::Record;
use purlin_core::identity::{Address, Facts, Identity, Location, Nature, Reach};
use purlin_core::journal::RecordId;
use purlin_core::provider::Object;

use super::*;
use crate::fixtures::{object, thing};

/// Its provider echoes the inputs.
fn made(name: &str, id: &str, inputs: &str) -> Record {
    Record { id: Some(id.into()), inputs: object(inputs), outputs: object(inputs), ..thing(name, &[]) }
}

fn described(record: Record, nature: Nature) -> Described {
    Described { facts: Facts { nature, ..Facts::unknown(&record) }, record: record.into() }
}

fn word(identity: Option<Identity>) -> &'static str {
    match identity {
        Some(Identity::Same(_)) => "same",
        Some(Identity::Different(_)) => "different",
        Some(Identity::Unsure(_)) => "unsure",
        None => "ask",
    }
}

#[test]
fn facts_decide_whatever_the_ids_are() {
    let named = |name: &str| Nature::Named(Some(name.into()));
    let script = |text: &str| Nature::Scripted(vec![text.into()]);
    let cases = [
        (named("ci/admin"), "1", named("ci/admin"), "2", Place::Same, "same"),
        (named("ci/admin"), "1", named("ci/admin"), "1", Place::Unsure, "unsure"),
        (named("f/allow"), "allow", named("g/allow"), "allow", Place::Same, "different"),
        (Nature::Minted, "i-1", Nature::Minted, "i-1", Place::Same, "same"),
        (Nature::Minted, "i-1", Nature::Minted, "i-2", Place::Same, "different"),
        (Nature::Part, "ns", Nature::Part, "ns", Place::Same, "different"),
        (Nature::Virtual, "none", Nature::Virtual, "none", Place::Same, "different"),
        (script("rm -r db"), "1", script("rm -r db"), "2", Place::Same, "unsure"),
        (script("rm -r db"), "1", script("rm -r log"), "2", Place::Same, "different"),
        (Nature::Unknown, "x", Nature::Unknown, "x", Place::Same, "ask"),
    ];
    for (first, a, second, b, place, expected) in cases {
        let (a, b) = (described(made("a", a, "{}"), first), described(made("b", b, "{}"), second));
        assert_eq!(word(by_facts(&a, &b, &place)), expected, "{:?} {:?}", a.facts.nature, b.facts.nature);
    }
}

#[test]
fn a_command_that_has_lost_its_delete_may_be_the_one_that_had_it() {
    let old = described(made("old", "1", "{}"), Nature::Scripted(vec!["mkdir db".into(), "rm -r db".into()]));
    let mut new = described(made("new", "2", "{}"), Nature::Virtual);
    assert_eq!(word(by_facts(&old, &new, &Place::Same)), "different");
    new.facts.members = vec!["mkdir db".into()];
    assert_eq!(word(by_facts(&old, &new, &Place::Same)), "unsure");
    let mut index = Index::default();
    index.note(RecordId(1), &new, true);
    assert_eq!(Vec::from_iter(index.candidates(&old)), [RecordId(1)]);
}

#[test]
fn grants_overlap_only_in_one_place() {
    let granting = |members: &[&str]| {
        let mut described = described(made("a", "1", "{}"), Nature::Named(Some(members.join(" "))));
        described.facts.members = members.iter().map(|member| member.to_string()).collect();
        described
    };
    let (one, both) = (granting(&["t1"]), granting(&["t1", "t2"]));
    assert_eq!(word(by_facts(&both, &one, &Place::Same)), "unsure");
    assert_eq!(overlap(&one, &both, &Place::Same), Overlap::Whole);
    assert_eq!(overlap(&both, &one, &Place::Same), Overlap::Part);
    assert_eq!(overlap(&one, &granting(&["t2"]), &Place::Same), Overlap::None);
    assert_eq!(overlap(&one, &both, &Place::Unsure), Overlap::None);
}

#[test]
fn an_arn_counts_from_anywhere_but_may_be_a_parents() {
    let with_arn = |id: &str, arn: &str| {
        let mut described = described(made("a", id, "{}"), Nature::Unknown);
        described.facts.address = Some(Address::Arn(arn.into()));
        described
    };
    let against = |id, arn| word(by_facts(&with_arn("t", "arn:east"), &with_arn(id, arn), &Place::Unsure));
    assert_eq!(against("t", "arn:east"), "same");
    assert_eq!(against("t", "arn:west"), "different");
    assert_eq!(against("u", "arn:east"), "ask");
}

#[test]
fn without_a_read_only_copies_are_proof() {
    let alice = made("a", "alice", r#"{"name": "alice", "server": "one"}"#);
    let against = |id, inputs| word(by_records(&alice, &made("b", id, inputs), &Place::Same));
    assert_eq!(against("alice", r#"{"name": "alice", "server": "one"}"#), "same");
    assert_eq!(against("alice", r#"{"name": "alice", "server": "two"}"#), "unsure");
    assert_eq!(against("bob", r#"{"name": "bob", "server": "one"}"#), "different");

    let constant = |name, inputs| made(name, "static", inputs);
    let against =
        |name, inputs| word(by_records(&constant("a", r#"{"n": 1}"#), &constant(name, inputs), &Place::Same));
    assert_eq!(against("b", r#"{"n": 1}"#), "unsure");
    assert_eq!(against("b", r#"{"n": 2}"#), "ask");
    assert_eq!(against("a", r#"{"n": 2}"#), "different");
}

#[test]
fn reads_tell_an_overwritten_object_from_parts_and_from_namesakes() {
    let verdict = |ids: [&str; 2], inputs: [&str; 2], live: [&str; 2]| {
        let records = [made("a", ids[0], inputs[0]), made("b", ids[1], inputs[1])];
        let found = live.map(|live| Object::new(None, object(live)));
        let [going, other] = [0, 1].map(|side| Reading { record: &records[side], found: &found[side] });
        word(Some(by_reads(going, other, &Place::Same)))
    };
    let (old, new) = (r#"{"key": "k", "text": "hi"}"#, r#"{"key": "k", "text": "bye"}"#);
    assert_eq!(verdict(["k", "k"], [old, new], [new, new]), "same");
    assert_eq!(verdict(["k", "k"], [new, old], [new, new]), "same");
    assert_eq!(verdict(["1", "2"], [old, new], [new, new]), "same");
    assert_eq!(verdict(["k", "k"], [old, new], [old, new]), "different");
    assert_eq!(verdict(["1", "2"], [old, old], [old, old]), "different");
    let tokens = [r#"{"key": "k", "text": "hi", "token": 1}"#, r#"{"key": "k", "text": "hi", "token": 2}"#];
    assert_eq!(verdict(["k", "k"], [old, old], tokens), "unsure");
    let (a, b, both) =
        (r#"{"labels": {"a": 1}}"#, r#"{"labels": {"b": 1}}"#, r#"{"labels": {"a": 1, "b": 1}}"#);
    assert_eq!(verdict(["ns", "ns"], [a, b], [both, both]), "unsure");
}

#[test]
fn an_id_is_made_of_inputs_unless_it_has_a_serial_number() {
    let inputs = r#"{"bucket": "logs", "key": "a", "port": 80, "size": 1}"#;
    let parts = |id| signs::spelled_in_id(&made("a", id, inputs)).len();
    assert_eq!(["logs/a", "s3://logs:80", "logs-4f1c", "catalogs", "item-1"].map(parts), [2, 2, 0, 0, 0]);
}

#[test]
fn a_place_goes_by_what_the_name_is_unique_within() {
    let at = |credentials: &str, account: Option<&str>, region: &str| Location {
        service: Some(String::new()),
        credentials: credentials.into(),
        is_ambient: false,
        account: account.map(String::from),
        region: Some(region.into()),
    };
    let settings = object("{}");
    let verdict = |reach, a: &Location, b: &Location, same_surroundings| {
        let facts = Facts { reach, ..Facts::default() };
        let [a, b] = [a, b].map(|location| Located { facts: &facts, settings: &settings, location });
        match place(a, b, same_surroundings) {
            Place::Same => "same",
            Place::Different(_) => "different",
            Place::Unsure | Place::OtherEndpoint => "unsure",
        }
    };
    let (east, west) = (at("", None, "east"), at("", None, "west"));
    assert_eq!(verdict(Reach::Region, &east, &west, true), "different");
    assert_eq!(verdict(Reach::Account, &east, &west, true), "same");
    assert_eq!(verdict(Reach::Account, &east, &west, false), "unsure");
    assert_eq!(verdict(Reach::Account, &east, &at("role", None, "east"), true), "unsure");
    let (one, two) = (at("a", Some("1"), "east"), at("b", Some("2"), "east"));
    assert_eq!(verdict(Reach::Account, &one, &two, true), "different");
    assert_eq!(verdict(Reach::World, &one, &two, true), "same");
    assert_eq!(verdict(Reach::Region, &one, &at("c", Some("1"), "east"), false), "same");
}

#[test]
fn an_input_that_many_records_share_makes_none_a_candidate() {
    let item = |number: usize, key: usize| {
        let inputs = format!(r#"{{"tier": "basic", "key": "k{key}", "size": {number}}}"#);
        described(made("a", &format!("id-{number}0"), &inputs), Nature::Unknown)
    };
    let mut index = Index::default();
    for number in 0..100 {
        index.note(RecordId(number), &item(number, number % 99), true);
    }
    assert_eq!(Vec::from_iter(index.candidates(&item(0, 0))), [RecordId(0), RecordId(99)]);
}
