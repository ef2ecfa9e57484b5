//! Unchanged programs whose plans are hard to follow. The simulator found each.

use purlin_engine::EngineOptions;
use purlin_planner::targets::Scope;

use crate::program::*;
use crate::simulator::plans;
use crate::world::*;

/// Makes a plan and applies it. Returns the calls.
fn follow_plan(world: &World, things: &[Thing], options: EngineOptions) -> String {
    let plan = plans::make(world, &up(things), &options).unwrap();
    let held = plans::held_to(&plan, options);
    plans::check_not_refused(world, &world.preview_with(up(things), held.clone()));
    plans::check_not_refused(world, &world.run_with(up(things), held));
    plans::check_mutations(world, &plan);
    world.calls()
}

#[test]
fn a_replacement_that_was_cut_off_is_completed_by_an_import() {
    let things = |fixed| [Thing { fixed, ..of_kind(Kind::AutoNamed, "a") }];
    let world = deployed(&things(0));
    world.plan_mishap("create a", Mishap::Unanswered);
    world.run(up(&things(1)));
    assert_eq!(follow_plan(&world, &things(1), EngineOptions::default()), "delete a");
}

#[test]
fn what_comes_free_once_unknowns_resolve_waits_for_the_next_update() {
    let upsert = |own| Thing { key: "shared".into(), ..of_kind(Kind::Upsert, own) };
    let user = |used| Thing { bound: name(used), ..thing("user") };
    let outsider = Thing { deleted_with: name("user"), ..thing("outsider") };
    let world = deployed(&[upsert("old"), user("old"), outsider]);
    let things = [upsert("new"), user("new")];
    let scope = Scope { excludes: patterns(&["outsider"]), ..Scope::default() };
    assert_eq!(follow_plan(&world, &things, within(scope)), "create new");
    assert!(world.facts().state.records.iter().any(|record| record.urn.name() == "old"));
}

#[test]
fn a_casualty_whose_object_another_record_keeps_goes_without_it() {
    let upsert = |own| Thing { key: "shared".into(), ..of_kind(Kind::Upsert, own) };
    let a = |fixed| Thing { fixed, delete_first: true, ..thing("a") };
    let world = deployed(&[a(0), upsert("keeper"), Thing { replace_with: name("a"), ..upsert("b") }]);
    assert_eq!(follow_plan(&world, &[a(1)], EngineOptions::default()), "delete a, create a, delete keeper");
}

#[test]
fn a_provider_outside_the_scope_may_become_ready_during_the_update() {
    let lookup = Thing { bound: name("a"), ..of_kind(Kind::Lookup, "lookup") };
    let things = [thing("a"), lookup, Thing { parent: name("lookup"), ..of_kind(Kind::Provider, "p") }];
    assert_eq!(follow_plan(&World::default(), &things, targeting(&["a"])), "create a");
}

#[test]
fn a_vanished_object_that_a_create_brings_back_waits_for_the_next_update() {
    let upsert = |own| Thing { key: "shared".into(), ..of_kind(Kind::Upsert, own) };
    let world = deployed(&[upsert("old")]);
    world.facts().cloud.objects.clear();
    let options = EngineOptions { refresh_as_declared: true, ..EngineOptions::default() };
    let plan = plans::make(&world, &up(&[upsert("new")]), &options).unwrap();
    let held = plans::held_to(&plan, options);
    assert_eq!(world.run_with(up(&[upsert("new")]), held).failure, None);
    assert_eq!(world.calls(), "create new");
}

#[test]
fn a_planned_create_may_take_an_object_back_and_update_it() {
    let things = |size| [Thing { size, ..thing("a") }, Thing { size, bound: name("a"), ..thing("b") }];
    let world = deployed(&things(0));
    std::sync::Arc::make_mut(world.facts().state.records.last_mut().unwrap()).condemned = true;
    assert_eq!(follow_plan(&world, &things(1), EngineOptions::default()), "update a, update b");
}

#[test]
fn an_alias_does_not_turn_a_planned_create_into_an_update() {
    let things = |was| [thing("a"), Thing { was, uses: name("a"), ..thing("new") }];
    let world = deployed(&[thing("old")]);
    let plan = plans::make(&world, &up(&things(None)), &EngineOptions::default()).unwrap();
    assert!(
        world
            .run_with(up(&things(name("old"))), plans::held_to(&plan, EngineOptions::default()))
            .has_deviated
    );
    assert_eq!(world.calls(), "create a");
}
