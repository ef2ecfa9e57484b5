use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;
use purlin_core::ProviderRef;

use super::*;
use crate::fixtures::{child, outline, snapshot, thing, urn};
use crate::samples::{named, provider, root, under, valid_states};

fn repaired(state: &Snapshot) -> Snapshot {
    repair(state, &ProviderHints::default()).unwrap().snapshot
}

#[test]
fn records_move_behind_what_they_need() {
    let state = snapshot([thing("c", &["b"]), thing("x", &[]), child("b", "a"), thing("a", &[])]);
    assert_eq!(outline(&repaired(&state)), "x a b<-a c<-b");
}

#[test]
fn a_cycle_loses_one_dependency_and_no_parent() {
    let state =
        snapshot([thing("user", &["b"]), child("b", "a"), thing("a", &["b"]), thing("own", &["own"])]);
    assert_eq!(outline(&repaired(&state)), "a b<-a user<-b own");
    assert_eq!(outline(&repaired(&snapshot([thing("a", &["b"]), thing("b", &["a"])]))), "a b<-a");
    let parents = snapshot([root(), child("a", "b"), child("b", "a")]);
    assert_eq!(outline(&repaired(&parents)), "demo-dev a<-demo-dev b<-a");
}

#[test]
fn an_orphan_keeps_its_urn() {
    let default = provider("default", "home");
    let orphan = under(&thing("gone", &[]), "orphan", &default);
    let state = repaired(&snapshot([root(), default, orphan.clone()]));
    assert_eq!(*named(&state, "orphan"), Record { parent: Some(root().urn), ..orphan });
}

#[test]
fn an_edge_follows_a_stored_alias() {
    let mut renamed = thing("new", &[]);
    renamed.other_fields.insert("aliases".into(), serde_json::json!([urn("old").as_str()]));
    assert_eq!(outline(&repaired(&snapshot([thing("user", &["old", "gone"]), renamed]))), "new user<-new");
}

#[test]
fn a_duplicate_is_dropped_only_if_it_adds_nothing() {
    let at = |time: &str| Record { modified: Some(time.into()), ..thing("a", &[]) };
    let other_object = Record { id: Some("a-2".into()), ..at("2025-01-01T00:00:00Z") };
    let other_content = Record { outputs: crate::fixtures::object(r#"{"size": 1}"#), ..thing("a", &[]) };
    let state = snapshot([other_object, thing("a", &[]), other_content, at("2025-01-01T00:00:00.5Z")]);
    let state = repaired(&state);
    let marks =
        state.records.iter().map(|it| (it.urn.name(), it.id_or_empty(), it.protect, it.retain_on_delete));
    assert_eq!(
        marks.collect::<Vec<_>>(),
        [
            ("a-duplicate", "a-2", true, false),
            ("a-duplicate-2", "a-1", false, true),
            ("a", "a-1", false, false)
        ]
    );
}

#[test]
fn a_provider_is_found_by_id_by_urn_or_as_the_default() {
    let (default, east) = (provider("default_2", "home"), provider("east", "east"));
    let user = |name, urn: &Urn, id: &str| Record {
        provider: Some(ProviderRef { urn: urn.clone(), id: id.into() }),
        ..thing(name, &[])
    };
    let state = repaired(&snapshot([
        user("by-id", &east.urn.with_name("former"), "east-east"),
        user("by-urn", &east.urn, "stale"),
        user("upgraded", &default.urn.with_name("default_1"), "stale"),
        thing("none", &[]),
        default.clone(),
        east.clone(),
    ]));
    for (name, provider) in [("by-id", &east), ("by-urn", &east), ("upgraded", &default), ("none", &default)]
    {
        assert_eq!(named(&state, name).provider, Some(provider.as_provider()), "{name}");
    }
}

#[test]
fn a_lost_explicit_provider_is_never_guessed() {
    let (default, west) = (provider("default", "home"), provider("west", "west"));
    let state = snapshot([root(), default.clone(), under(&root(), "a", &west)]);
    assert!(repair(&state, &ProviderHints::default()).unwrap_err().to_string().contains("west-west is gone"));

    let provider_with =
        |leads| named(&repair(&state, &leads).unwrap().snapshot, "a").provider.clone().unwrap();
    assert_eq!(
        provider_with(ProviderHints { chosen: vec![default.urn.clone()], ..ProviderHints::default() }),
        default.as_provider()
    );
    let former = HashMap::from([(west.as_provider(), Arc::new(west.clone()))]);
    assert_eq!(provider_with(ProviderHints { former, ..ProviderHints::default() }), west.as_provider());
}

#[test]
fn a_long_reversed_chain_needs_no_deep_stack() {
    let link = |n: usize| thing(&n.to_string(), &[&(n + 1).to_string()]).into();
    let state = repaired(&Snapshot { records: (0..20_000).map(link).collect(), pending: Vec::new() });
    assert_eq!(state.records[0].urn.name(), "19999");
}

fn corrupt(records: &mut Vec<Arc<Record>>, (kind, one, other): (u8, Index, Index), serial: usize) {
    let (at, other_at) = (one.index(records.len()), other.index(records.len()));
    let other = records[other_at].clone();
    let mut record = Record::clone(&records[at]);
    match kind {
        0 => return records.swap(at, other_at),
        1 if records.len() > 1 => return drop(records.remove(at)),
        2 => return records.insert(other_at, record.into()),
        3 => {
            record.id = record.id.map(|id| format!("{id}-{serial}"));
            return records.insert(other_at, record.into());
        }
        4 => record.parent = Some(other.urn.clone()),
        5 => record.dependencies.push(other.urn.clone()),
        6 => record.deleted_with = Some(urn("gone")),
        7 => record.replace_with.push(other.urn.clone()),
        8 => drop(record.property_dependencies.insert("key".into(), vec![urn("gone"), other.urn.clone()])),
        9 => record.provider = Some(other.as_provider()),
        10 => record.provider.iter_mut().for_each(|provider| provider.id = "stale".into()),
        11 => record.provider = None,
        _ => record.condemned = false,
    }
    records[at] = record.into();
}

fn objects(snapshot: &Snapshot) -> HashSet<(&str, bool)> {
    let objects = snapshot.records.iter().filter(|record| record.has_object());
    objects.map(|record| (record.id_or_empty(), record.condemned)).collect()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1500, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_valid_state_is_left_alone(state in valid_states()) {
        let repair = repair(&state, &ProviderHints::default()).unwrap();
        prop_assert!(repair.fixes.is_empty() && repair.warnings.is_empty());
        prop_assert_eq!(repair.snapshot, state);
    }

    #[test]
    fn a_shuffled_state_loses_nothing(
        records in valid_states().prop_flat_map(|state| Just(state.records).prop_shuffle()),
    ) {
        let state = repaired(&Snapshot { records: records.clone(), pending: Vec::new() });
        prop_assert!(state.records.len() == records.len() && records.iter().all(|it| state.records.contains(it)));
    }

    #[test]
    fn a_corrupted_state_becomes_valid_and_keeps_every_object(
        valid in valid_states(),
        faults in prop::collection::vec((0..13_u8, any::<Index>(), any::<Index>()), 1..8),
    ) {
        let mut state = valid.clone();
        for (serial, fault) in faults.into_iter().enumerate() {
corrupt(&mut state.records, fault, serial);
}
        let providers = valid.records.iter().filter(|record| record.type_token.is_provider());
        let former = providers.map(|record| (record.as_provider(), record.clone())).collect();
        let mut leads = ProviderHints { former, chosen: Vec::new() };
        let outcome = repair(&state, &leads).or_else(|refusal| {
            // The one thing that takes a person, who then does as the hint says.
            assert!(refusal.to_string().contains("is gone, and nothing shows"), "{refusal}");
            let spare = provider("spare", "home");
            leads.chosen.push(spare.urn.clone());
            state.records.push(spare.into());
            repair(&state, &leads)
        }).unwrap();

        integrity::check(&outcome.snapshot).unwrap();
        prop_assert_eq!(objects(&outcome.snapshot), objects(&state));
        prop_assert_eq!(outcome.fixes.is_empty(), outcome.snapshot == state);
        prop_assert!(repair(&outcome.snapshot, &leads).unwrap().fixes.is_empty());
        // An object that lost its URN would be deleted by the next update.
        for record in outcome.snapshot.records.iter().filter(|record| record.has_object()) {
            let keeps_urn = state.records.iter().any(|old| (&old.urn, &old.id) == (&record.urn, &record.id));
            prop_assert!(keeps_urn || record.protect || record.retain_on_delete);
        }
    }
}
