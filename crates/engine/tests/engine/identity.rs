//! Records that may be one object, and objects that are taken back.

use std::sync::Arc;

use purlin_core::step::Op;
use purlin_engine::{EngineOptions, Operation};
use purlin_planner::targets::Scope;

use crate::program::*;
use crate::simulator::plans;
use crate::simulator::policy::Rule;
use crate::simulator::user::User;
use crate::world::*;

fn keyed(kind: Kind, name: &str, key: &str) -> Thing {
    Thing { key: key.into(), ..of_kind(kind, name) }
}

fn deployed_with_table(things: &[Thing]) -> World {
    let world = World::default().with_table();
    assert_eq!(world.run(up(things)).failure, None);
    world
}

fn handles(world: &World) -> String {
    Vec::from_iter(world.facts().cloud.objects.keys().map(|handle| handle.trim_end_matches('@'))).join(" ")
}

#[test]
fn a_return_to_the_program_before_a_failed_replacement_takes_the_original_back() {
    for kind in [Kind::Serial, Kind::AutoNamed, Kind::Faceless, Kind::Keyed] {
        let things = |key: &str| {
            let fixed = u8::from(key == "typo");
            [Thing { fixed, ..keyed(kind, "a", key) }, Thing { uses: name("a"), ..thing("user") }]
        };
        let world = deployed(&things("data"));
        let original = handles(&world);
        world.plan_mishap("update user", Mishap::Refused);
        assert!(world.run(up(&things("typo"))).failure.is_some());
        assert_eq!(world.run(up(&things("data"))).failure, None);
        assert_eq!((world.calls().as_str(), handles(&world)), ("delete a", original), "{kind:?}");
    }
}

#[test]
fn a_replaced_object_is_never_deleted_to_free_its_name() {
    let world = deployed(&[keyed(Kind::Named, "a", "data")]);
    Arc::make_mut(world.facts().state.records.last_mut().unwrap()).condemned = true;
    assert!(world.run(up(&[Thing { fixed: 1, ..keyed(Kind::Named, "a", "data") }])).failure.is_some());
    world.check("create a", "data!");
    assert!(world.facts().hints.concat().contains("restore the inputs that it had"));
}

#[test]
fn objects_that_only_share_an_id_are_each_deleted() {
    for kind in [Kind::Scoped, Kind::Blind, Kind::Part] {
        let all = ["a", "b", "c"].map(|name| of_kind(kind, name));
        let world = deployed(&all);
        assert_eq!(world.run(up(&all[1..])).failure, None);
        assert_eq!(world.calls(), "delete a");
        assert_eq!(world.run(Operation::Destroy(None)).failure, None);
        assert_eq!((world.calls().matches("delete").count(), handles(&world).as_str()), (2, ""), "{kind:?}");
    }
}

#[test]
fn a_list_that_is_shortened_keeps_the_item_that_moves_up() {
    for (kind, has_table) in [(Kind::Keyed, true), (Kind::Upsert, true), (Kind::Upsert, false)] {
        let before = [keyed(kind, "a0", "one"), keyed(kind, "a1", "two")];
        let world = if has_table { deployed_with_table(&before) } else { deployed(&before) };
        assert_eq!(world.run(up(&[keyed(kind, "a0", "two")])).failure, None);
        assert_eq!(handles(&world), "two", "{kind:?}");
    }
}

#[test]
fn keys_that_shift_among_delete_first_items_all_exist_whatever_the_timing() {
    for (kind, seed) in
        [Kind::Upsert, Kind::Keyed].into_iter().flat_map(|kind| (0..100).map(move |seed| (kind, seed)))
    {
        let items = |keys: [&str; 2]| {
            [0, 1].map(|n| Thing { delete_first: true, ..keyed(kind, &format!("r{n}"), keys[n]) })
        };
        let world = if kind == Kind::Keyed { deployed_with_table } else { deployed }(&items(["a", "b"]));
        world.facts().dice.0.seed(seed);
        world.facts().weather.is_shuffled = true;
        assert_eq!(world.run(up(&items(["b", "c"]))).failure, None);
        assert_eq!(handles(&world), "b c", "{kind:?} {seed}");
    }
}

#[test]
fn signs_without_proof_stop_the_run_until_the_user_settles_them() {
    let renamed = [Thing { size: 1, ..keyed(Kind::Blind, "new", "k") }];
    let world = deployed(&[keyed(Kind::Blind, "old", "k")]);
    assert!(world.preview(up(&renamed)).is_unsure);
    let hint = world.facts().hints.concat();
    assert!(["`aliases`", "state rename", "--distinct"].iter().all(|way| hint.contains(way)), "{hint}");
    // Without a preview the create is made. Having failed, that update has not put the two side by side.
    for calls in ["create new", ""] {
        assert!(world.run(up(&renamed)).is_unsure);
        assert_eq!((world.calls().as_str(), handles(&world).as_str()), (calls, "k"));
    }

    let world = deployed(&[keyed(Kind::Blind, "old", "k")]);
    assert_eq!(world.run(up(&[Thing { was: name("old"), ..renamed[0].clone() }])).failure, None);
    assert_eq!(world.calls(), "update new");

    let world = deployed(&[keyed(Kind::Blind, "old", "k")]);
    let distinct = within(Scope { distinct: patterns(&["old"]), ..Scope::default() });
    assert_eq!(world.run_with(up(&[keyed(Kind::Blind, "new", "other")]), distinct).failure, None);
    assert_eq!(handles(&world), "other");
}

#[test]
fn two_that_an_update_has_finished_with_are_two() {
    let all = ["a", "b"].map(|name| of_kind(Kind::Blind, name));
    let world = deployed(&all[..1]);
    world.run(up(&all));
    assert!(world.facts().state.records.iter().all(|record| !record.provisional));
    assert_eq!(world.run(up(&all[1..])).failure, None);
    assert_eq!(handles(&world), "key-b");
}

#[test]
fn a_lookalike_that_a_delete_has_taken_fails_the_run_and_is_made_again() {
    let renamed = [keyed(Kind::Keyed, "new", "k")];
    for mishap in [None, Some(Mishap::KilledAfter)] {
        let world = deployed(&[keyed(Kind::Keyed, "old", "k")]);
        mishap.inspect(|mishap| world.plan_mishap("delete old", *mishap));
        assert!(
            world
                .attempt(up(&renamed), EngineOptions::default())
                .is_none_or(|outcome| outcome.failure.is_some())
        );
        assert_eq!(world.run(up(&renamed)).failure, None);
        assert_eq!(handles(&world), "k");
    }
}

#[test]
fn a_rename_that_is_taken_back_does_not_leave_its_edit_unseen() {
    let old = [keyed(Kind::Upsert, "old", "k")];
    let world = deployed(&old);
    world.run(crashing(&[Thing { size: 1, ..keyed(Kind::Upsert, "new", "k") }]));
    world.run(up(&old));
    assert!(world.facts().warnings.concat().contains("update once more"));
    world.run(up(&old));
    assert_eq!(world.calls(), "update old");
}

#[test]
fn ordinary_renames_go_through() {
    for kind in [Kind::Serial, Kind::AutoNamed, Kind::Faceless, Kind::Part] {
        let world = deployed(&[of_kind(kind, "old")]);
        assert_eq!(world.preview(up(&[of_kind(kind, "new")])).failure, None);
        assert_eq!(world.run(up(&[of_kind(kind, "new")])).failure, None);
        assert_eq!(world.calls(), "create new, delete old", "{kind:?}");
    }
}

fn in_accounts(things: &[(&str, &str)]) -> Vec<Thing> {
    let providers = [of_kind(Kind::Provider, "p"), Thing { account: 1, ..of_kind(Kind::Provider, "q") }];
    let things = things
        .iter()
        .map(|(own, provider)| Thing { provider: name(provider), ..keyed(Kind::Upsert, own, "k") });
    providers.into_iter().chain(things).collect()
}

#[test]
fn one_name_in_two_accounts_is_two_objects() {
    let world = deployed_with_table(&in_accounts(&[("a", "p"), ("b", "q")]));
    world.run(up(&in_accounts(&[("a", "p")])));
    assert_eq!((world.calls().as_str(), handles(&world).as_str()), ("delete b", "k@0"));
    world.run(up(&in_accounts(&[("a", "q")])));
    assert_eq!((world.calls().as_str(), handles(&world).as_str()), ("create a, delete a", "k@0/1"));
}

#[test]
fn a_provider_does_not_leave_its_objects_behind_in_another_account() {
    let mut things = in_accounts(&[("a", "p")]);
    let world = deployed_with_table(&things);
    things[0].account = 1;
    assert!(world.run(up(&things)).failure.is_some());
    assert_eq!(world.calls(), "");
    world.run_with(up(&things), within(Scope { replace: patterns(&["p"]), ..Scope::default() }));
    assert_eq!(handles(&world), "k@0/1");
}

/// The create of `a` has been cut off after it made its object, which no read can find.
fn with_hidden_orphan(things: &[Thing]) -> World {
    let world = World::default();
    world.plan_mishap("create a", Mishap::Unanswered);
    world.run(up(things));
    world.facts().unreadable = Some("a-");
    world
}

#[test]
fn a_retry_under_a_fresh_name_passes_policy_and_the_plan() {
    let things = [of_kind(Kind::AutoNamed, "a")];
    let (world, rule) = (with_hidden_orphan(&things), Arc::new(Rule::default()));
    world.run_with(up(&things), EngineOptions { policies: vec![rule.clone()], ..EngineOptions::default() });
    assert_eq!(world.calls(), "create a, create a");
    rule.check_mutations(&world);

    let world = with_hidden_orphan(&things);
    let plan = plans::make(&world, &up(&things), &EngineOptions::default()).unwrap();
    assert!(world.run_with(up(&things), plans::held_to(&plan, EngineOptions::default())).has_deviated);
    assert_eq!(world.calls(), "create a");
}

#[test]
fn an_object_with_two_records_goes_by_the_edges_of_the_one_that_wrote_it_last() {
    let first = keyed(Kind::Upsert, "first", "k");
    let user = Thing { bound: name("first"), ..thing("user") };
    let second = |size| Thing { size, after: name("user"), ..keyed(Kind::Upsert, "second", "k") };
    let world = deployed(&[first.clone(), user.clone(), second(0)]);
    world.run(up(&[Thing { size: 1, ..first }, user, second(0)]));
    assert_eq!(world.run(Operation::Destroy(None)).failure, None);
    assert_eq!(world.calls(), "delete user, delete first");
}

#[test]
fn a_refresh_does_not_make_the_edges_of_a_replaced_record_count() {
    let world = deployed(&[thing("a"), Thing { bound: name("a"), ..of_kind(Kind::Upsert, "b") }]);
    let user = Thing { uses: name("b"), ..thing("c") };
    world.run(crashing(&[of_kind(Kind::Upsert, "b"), user, Thing { after: name("c"), ..thing("a") }]));
    let options = EngineOptions { refresh_first: true, ..EngineOptions::default() };
    assert_eq!(world.run_with(Operation::Destroy(None), options).failure, None);
    assert_eq!(world.calls(), "delete a, delete c, delete b");
}

#[test]
fn a_retained_record_that_wrote_last_does_not_leave_its_edit_unseen() {
    let old = [keyed(Kind::Upsert, "old", "k")];
    let world = deployed(&old);
    world.run(crashing(&[Thing { size: 1, retain: true, ..keyed(Kind::Upsert, "new", "k") }]));
    world.run(up(&old));
    world.run(up(&old));
    assert_eq!(world.calls(), "update old");
}

#[test]
fn a_read_that_only_echoes_does_not_make_a_half_made_object_whole() {
    let (world, things) = (World::default(), [of_kind(Kind::Blind, "a")]);
    world.plan_mishap("create a", Mishap::Partial);
    world.run(up(&things));
    world.run(Operation::Refresh(None));
    world.run(up(&things));
    assert_eq!(world.calls(), "update a");
}

#[test]
fn a_provider_whose_settings_are_unknown_in_a_preview_keeps_its_account() {
    let mut things = in_accounts(&[("a", "q")]);
    let world = deployed_with_table(&things);
    things[1].uses = name("source");
    things[2].provider = name("p");
    things.insert(0, thing("source"));
    let counts = world.preview(up(&things)).counts;
    assert_eq!(counts.get(&Op::Replace), Some(&1), "{counts:?}");
}

#[test]
fn a_shared_object_stays_for_a_stack_that_has_only_begun_to_leave_it_for_another_resource() {
    let (owner, user) = (World::default(), User::default());
    let shared_record_of = || EngineOptions { sharing: user.shared_record_of(), ..EngineOptions::default() };
    owner.run_with(up(&[thing("old")]), shared_record_of());
    user.run(&owner, up(&[thing("old")]), Weather::default());
    owner.run_with(crashing(&[thing("new")]), shared_record_of());
    user.run(&owner, crashing(&[Thing { was: name("old"), ..thing("new") }]), Weather::default());
    assert!(owner.run_with(up(&[thing("new")]), shared_record_of()).failure.is_some());
    assert_eq!(owner.calls(), "");
}

#[test]
fn a_delete_first_replacement_spares_an_object_that_a_stack_uses_through_an_older_record() {
    let (owner, user) = (World::default(), User::default());
    let shared = || EngineOptions { sharing: user.shared_record_of(), ..EngineOptions::default() };
    let (old, new) = (keyed(Kind::Upsert, "old", "k"), keyed(Kind::Upsert, "new", "k"));
    owner.run_with(up(std::slice::from_ref(&old)), shared());
    user.run(&owner, up(&[old]), Weather::default());
    owner.run_with(crashing(&[Thing { was: name("old"), fixed: 1, ..new.clone() }]), shared());
    let outcome = owner.run_with(up(&[Thing { fixed: 2, delete_first: true, ..new }]), shared());
    assert!(outcome.failure.is_some());
    assert_eq!(owner.calls(), "");
    assert!(owner.facts().errors[0].contains("user still uses it"));
}

#[test]
fn a_create_that_races_with_the_early_delete_of_its_object_does_not_end_well_without_it() {
    let root = |fixed| Thing { fixed, delete_first: true, ..thing("root") };
    for seed in 0..100 {
        let world = deployed(&[root(0), Thing { bound: name("root"), ..keyed(Kind::Keyed, "old", "k") }]);
        world.facts().dice.0.seed(seed);
        world.facts().weather.is_shuffled = true;
        let outcome = world.run(up(&[keyed(Kind::Keyed, "new", "k"), Thing { size: 1, ..root(1) }]));
        assert!(outcome.failure.is_some() || handles(&world).starts_with("k "), "{seed}");
    }
}
