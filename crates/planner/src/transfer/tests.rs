use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;
use purlin_core::record::{Activity, PendingOperation};
use purlin_core::value::{Reference, properties};

use super::*;
use crate::edits;
use crate::fixtures::{object, outline, snapshot};
use crate::samples::{named, provider, root, stack, under, valid_states};

fn moved(source: &Snapshot, urns: &[Urn], destination: &Snapshot) -> Result<Transfer> {
    plan(source, &Selection::new(source, urns, false)?, destination, &stack("prod"))
}

fn in_prod<const N: usize>(records: [Record; N]) -> Snapshot {
    edits::move_to_stack(&snapshot(records), &stack("prod")).unwrap()
}

fn reference(to: &Record) -> purlin_core::Value {
    Reference { urn: to.urn.clone(), id: to.id.clone(), package_version: None }.into()
}

#[test]
fn a_parent_stays_behind_unless_it_is_included() {
    let default = provider("default", "home");
    let top = under(&root(), "top", &default);
    let (middle, sibling) = (under(&top, "middle", &default), under(&top, "sibling", &default));
    let (leaf, urns) = (under(&middle, "leaf", &default), [middle.urn.clone()]);
    let source = snapshot([root(), default, top, middle, sibling, leaf]);

    let transfer = moved(&source, &urns, &Snapshot::default()).unwrap();
    assert_eq!(outline(&transfer.source), "demo-dev default top<-demo-dev sibling<-top");
    assert_eq!(outline(&transfer.destination), "demo-prod default<-demo-prod middle<-demo-prod leaf<-middle");
    let leaf = &named(&transfer.destination, "leaf").urn;
    assert_eq!(leaf.as_str(), "urn:pulumi:prod::demo::lab:index:Thing$lab:index:Thing::leaf");

    let with_parents = Selection::new(&source, &urns, true).unwrap();
    let transfer = plan(&source, &with_parents, &Snapshot::default(), &stack("prod")).unwrap();
    assert_eq!(outline(&transfer.source), "demo-dev default");
}

#[test]
fn references_follow_or_are_listed_as_broken() {
    let default = provider("default", "home");
    let (stays, mut group) = (under(&root(), "stays", &default), under(&root(), "group", &default));
    let inner = under(&group, "inner", &default);
    group.outputs = properties([("inner", reference(&inner).secret_if(true)), ("other", reference(&stays))]);
    let user = Record { deleted_with: Some(inner.urn.clone()), ..under(&root(), "user", &default) };
    let urns = [group.urn.clone()];
    let transfer =
        moved(&snapshot([root(), default, stays, group, inner, user]), &urns, &Snapshot::default()).unwrap();

    let expected = reference(named(&transfer.destination, "inner")).secret_if(true);
    assert_eq!(named(&transfer.destination, "group").outputs["inner"], expected);
    let ties = |ties: &[BrokenEdge]| -> Vec<_> {
        ties.iter().map(|tie| format!("{}>{} {:?}", tie.from.name(), tie.to.name(), tie.ways)).collect()
    };
    assert_eq!(ties(&transfer.broken_in_source), [r#"user>inner {"deletedWith"}"#]);
    assert_eq!(ties(&transfer.broken_in_destination), [r#"group>stays {"reference in a value"}"#]);
}

#[test]
fn a_provider_is_matched_by_its_settings() {
    let east = provider("east", "east");
    let thing = under(&root(), "a", &east);
    let (urns, source) = ([thing.urn.clone()], snapshot([root(), east.clone(), thing]));
    let equal = in_prod([root(), Record { id: Some("theirs".into()), ..east }]);
    let destination = moved(&source, &urns, &equal).unwrap().destination;
    assert_eq!(
        (destination.records.len(), &named(&destination, "a").provider),
        (3, &Some(equal.records[1].as_provider()))
    );

    let refusal = moved(&source, &urns, &in_prod([root(), provider("east", "west")])).unwrap_err();
    assert!(refusal.to_string().ends_with("with another region"), "{refusal}");
}

#[test]
fn a_namesake_with_the_same_id_is_not_taken_for_an_earlier_attempt() {
    let default = provider("default", "home");
    let password =
        |text| Record { id: Some("none".into()), outputs: object(text), ..under(&root(), "key", &default) };
    let source = snapshot([root(), default.clone(), password(r#"{"result": "a"}"#)]);
    let destination = in_prod([root(), default.clone(), password(r#"{"result": "b"}"#)]);
    let refusal = moved(&source, &[password("{}").urn], &destination).unwrap_err();
    assert!(refusal.to_string().contains("already exists"));
}

#[test]
fn two_resources_cannot_take_one_name() {
    let default = provider("default", "home");
    let plain = under(&root(), "a", &default);
    let nested = Record { id: Some("other".into()), ..under(&plain, "a", &default) };
    let deeper = under(&nested, "a", &default);
    let other = under(&root(), "b", &default);
    let cousin = Record { id: Some("cousin".into()), ..under(&other, "a", &default) };
    let urns = [deeper.urn.clone(), plain.urn.clone()];
    assert!(
        moved(
            &snapshot([root(), default.clone(), plain.clone(), nested, deeper]),
            &urns,
            &Snapshot::default()
        )
        .is_ok()
    );
    let urns = [cousin.urn.clone(), plain.urn.clone()];
    assert!(moved(&snapshot([root(), default, plain, other, cousin]), &urns, &Snapshot::default()).is_err());
}

#[test]
fn an_interrupted_create_goes_with_its_parent_once() {
    let (default, east) = (provider("default", "home"), provider("east", "east"));
    let group = under(&root(), "group", &default);
    let creating = |record: Record| PendingOperation { activity: Activity::Creating, record: record.into() };
    let pending = vec![creating(under(&group, "inner", &east)), creating(under(&root(), "outer", &default))];
    let urns = [group.urn.clone()];
    let source = Snapshot { pending, ..snapshot([root(), default, east, group]) };

    let first = moved(&source, &urns, &Snapshot::default()).unwrap();
    let again = moved(&first.guarded_source, &urns, &first.destination).unwrap();
    let ([inner], [outer]) = (&again.destination.pending[..], &again.source.pending[..]) else { panic!() };
    assert_eq!((inner.record.urn.stack(), outer.record.urn.name()), ("prod", "outer"));
    assert_eq!(inner.record.provider, Some(named(&again.destination, "east").as_provider()));
}

#[test]
fn an_unfinished_move_cannot_turn_to_a_third_stack() {
    let default = provider("default", "home");
    let urns = [under(&root(), "a", &default).urn];
    let source = snapshot([root(), default.clone(), under(&root(), "a", &default)]);
    let guarded = moved(&source, &urns, &Snapshot::default()).unwrap().guarded_source;
    let selection = Selection::new(&guarded, &urns, false).unwrap();
    let refusal = plan(&guarded, &selection, &Snapshot::default(), &stack("third")).unwrap_err();
    assert!(refusal.to_string().contains("unfinished move to organization/demo/prod"));
}

/// Each object with its own marks and its provider's settings.
fn objects(snapshots: &[&Snapshot]) -> Vec<String> {
    let mut objects = Vec::new();
    for Snapshot { records, .. } in snapshots {
        for it in records.iter().filter(|record| record.has_object()) {
            let provider = records.iter().find(|other| Some(other.as_provider()) == it.provider).unwrap();
            let marks = (it.condemned, it.protect, it.retain_on_delete, &it.other_fields);
            objects.push(format!("{:?} {marks:?} {:?}", it.id, provider.inputs));
        }
    }
    objects.sort();
    objects
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn each_object_ends_in_one_stack_wherever_the_move_is_cut_off(
        source in valid_states(),
        picks in prop::collection::vec(any::<Index>(), 1..4),
        include_parents: bool,
    ) {
        let movable: Vec<_> = source.records.iter().filter(|record| !record.type_token.is_provider()).collect();
        let urns: Vec<_> = picks.iter().map(|pick| pick.get(&movable).urn.clone()).collect();
        let attempt = |source: &Snapshot, destination: &Snapshot| {
            plan(source, &Selection::new(source, &urns, include_parents)?, destination, &stack("prod"))
        };
        let (empty, whole) = (Snapshot::default(), attempt(&source, &Snapshot::default()));
        let whole = match whole {
            Err(_) if urns.iter().all(Urn::is_root) && Selection::new(&source, &urns, false).is_err() => return Ok(()),
            whole => whole.unwrap(),
        };
        for snapshot in [&whole.guarded_source, &whole.destination, &whole.source] {
            integrity::check(snapshot).unwrap();
        }
        prop_assert_eq!(objects(&[&whole.source, &whole.destination]), objects(&[&source]));
        prop_assert!(whole.destination.records.iter().all(|record| record.urn.stack() == "prod"));
        for record in whole.guarded_source.records.iter().filter(|record| record.has_object()) {
            let is_shared = whole.destination.records.iter().any(|other| other.id == record.id);
            prop_assert_eq!(record.retain_on_delete && record.protect, is_shared);
        }
        for destination in [&empty, &whole.destination] {
            let resumed = attempt(&whole.guarded_source, destination).unwrap();
            prop_assert_eq!((&resumed.source, &resumed.destination), (&whole.source, &whole.destination));
        }
    }
}
