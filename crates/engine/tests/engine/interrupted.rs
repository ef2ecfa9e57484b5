//! Operations of unknown outcome.

use purlin_engine::{EngineOptions, Import, Operation};

use crate::program::*;
use crate::world::*;

fn killed_at(world: World, call: &'static str, mishap: Mishap, things: &[Thing]) -> World {
    world.plan_mishap(call, mishap);
    assert!(world.attempt(up(things), EngineOptions::default()).is_none());
    assert_eq!(world.facts().state.pending.len(), 1);
    world
}

fn sizes(world: &World) -> (usize, usize) {
    let facts = world.facts();
    (facts.cloud.objects.len(), facts.state.pending.len())
}

#[test]
fn the_retry_of_a_create_has_the_same_generated_name() {
    let things = [of_kind(Kind::AutoNamed, "a")];
    let world = killed_at(World::default(), "create a", Mishap::KilledBefore, &things);
    let label = world.facts().state.pending[0].record.inputs["label"].as_str().unwrap().to_owned();
    world.run(up(&things));
    world.check("create a", &label);
    assert_eq!(sizes(&world), (1, 0));
}

#[test]
fn an_object_under_the_generated_name_is_adopted_and_brought_up_to_date() {
    for (size, calls) in [(0, ""), (1, "update a")] {
        let world =
            killed_at(World::default(), "create a", Mishap::KilledAfter, &[of_kind(Kind::AutoNamed, "a")]);
        world.run(up(&[Thing { size, ..of_kind(Kind::AutoNamed, "a") }]));
        assert_eq!((world.calls().as_str(), sizes(&world)), (calls, (1, 0)));
    }
}

#[test]
fn destroy_takes_an_object_that_it_can_adopt() {
    let world =
        killed_at(World::default(), "create a", Mishap::KilledAfter, &[of_kind(Kind::AutoNamed, "a")]);
    world.run(Operation::Destroy(None));
    assert_eq!((world.calls().as_str(), sizes(&world)), ("delete a", (0, 0)));
}

#[test]
fn an_object_under_a_chosen_name_may_be_another_persons_and_waits_for_an_import() {
    let things = [of_kind(Kind::Named, "a")];
    let world = killed_at(World::default(), "create a", Mishap::KilledAfter, &things);
    assert!(world.run(up(&things)).failure.is_some());
    let warning = world.facts().warnings.concat();
    assert!(
        ["possible orphan", "key: \"key-a\"", "--import-pending-creates"]
            .iter()
            .all(|own| warning.contains(own))
    );

    let import = |id: &str| EngineOptions {
        import_pending_creates: vec![(urn_in(&things, "a"), id.into())],
        ..EngineOptions::default()
    };
    assert!(world.run_with(Operation::Refresh(None), import("mistyped")).failure.is_some());
    world.run_with(Operation::Refresh(None), import("key-a"));
    world.run(up(&things));
    world.check("", "key-a");
    assert_eq!(sizes(&world), (1, 0));
}

#[test]
fn a_possible_orphan_outlasts_a_destroy_and_can_still_be_imported() {
    let world = killed_at(World::default(), "create a", Mishap::KilledAfter, &[thing("a")]);
    world.run(up(&[thing("a")]));
    world.run(Operation::Destroy(None));
    assert_eq!(sizes(&world), (1, 1));
    let import_pending_creates = vec![(urn_in(&[thing("a")], "a"), "a1".into())];
    world.run_with(
        Operation::Refresh(None),
        EngineOptions { import_pending_creates, ..EngineOptions::default() },
    );
    world.run(Operation::Destroy(None));
    assert_eq!(sizes(&world), (0, 0));
}

#[test]
fn a_retry_whose_generated_name_is_taken_gets_a_fresh_one_and_the_first_stays_listed() {
    let things = [of_kind(Kind::AutoNamed, "a")];
    let world = killed_at(World::default(), "create a", Mishap::KilledAfter, &things);
    world.facts().unreadable = Some("a-");
    assert_eq!(world.run(up(&things)).failure, None);
    assert_eq!((world.calls().as_str(), sizes(&world)), ("create a, create a", (2, 1)));
}

#[test]
fn the_import_command_settles_the_orphan_that_it_matches() {
    let world = killed_at(World::default(), "create a", Mishap::KilledAfter, &[thing("a")]);
    let orphan = world.facts().state.pending[0].record.clone();
    let import = Import {
        urn: orphan.urn.clone(),
        type_token: orphan.type_token.clone(),
        id: name("a1"),
        parent: None,
        provider: None,
        plugin: Default::default(),
        protect: false,
    };
    assert_eq!(world.run(Operation::Import(vec![import])).failure, None);
    assert_eq!((world.recorded().as_str(), sizes(&world)), ("a1", (1, 0)));
}

#[test]
fn dismissing_one_orphan_leaves_the_others() {
    let world = World::default();
    ["create a", "create b"].into_iter().for_each(|call| world.plan_mishap(call, Mishap::Lost));
    world.run_with(
        up(&[thing("a"), thing("b")]),
        EngineOptions { continue_on_error: true, ..EngineOptions::default() },
    );
    world.run_with(
        Operation::Refresh(None),
        EngineOptions { clear_pending_creates: true, ..targeting(&["a"]) },
    );
    let pending = world.facts().state.pending.clone();
    assert_eq!(Vec::from_iter(pending.iter().map(|operation| operation.record.urn.name())), ["b"]);
}

#[test]
fn an_update_that_went_through_is_seen_and_can_be_taken_back() {
    for (size, calls) in [(1, ""), (0, "update a")] {
        let world = killed_at(
            deployed(&[thing("a")]),
            "update a",
            Mishap::KilledAfter,
            &[Thing { size: 1, ..thing("a") }],
        );
        world.run(up(&[Thing { size, ..thing("a") }]));
        assert_eq!((world.calls().as_str(), sizes(&world)), (calls, (1, 0)));
    }
}

#[test]
fn an_update_that_no_read_can_see_is_made_again() {
    let things = |size| [Thing { size, ..of_kind(Kind::Faceless, "a") }];
    let world = killed_at(deployed(&things(0)), "update a", Mishap::KilledAfter, &things(1));
    world.run(up(&things(0)));
    assert_eq!((world.calls().as_str(), sizes(&world)), ("update a", (1, 0)));
}

#[test]
fn what_a_cut_off_delete_took_is_made_again_and_what_it_left_is_kept() {
    for (mishap, calls, recorded) in
        [(Mishap::KilledAfter, "create a", "a2"), (Mishap::KilledBefore, "", "a1")]
    {
        let world = killed_at(deployed(&[thing("a")]), "delete a", mishap, &[]);
        world.run(up(&[thing("a")]));
        world.check(calls, recorded);
        assert_eq!(sizes(&world), (1, 0));
    }
}
