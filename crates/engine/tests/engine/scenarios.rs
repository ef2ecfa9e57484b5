use purlin_core::ErrorClass;
use purlin_engine::{EngineOptions, Operation};
use purlin_planner::targets::Scope;

use crate::program::*;
use crate::world::*;

/// `b` cannot outlive `a`, which is replaced by deleting first.
fn chain(fixed: u8) -> [Thing; 2] {
    [Thing { fixed, delete_first: true, ..thing("a") }, Thing { bound: name("a"), ..thing("b") }]
}

fn with_failed_replacement() -> World {
    let world = deployed(&chain(1));
    world.plan_mishap("create a", Mishap::Refused);
    assert!(world.run(up(&chain(2))).failure.is_some());
    world.check("delete b, delete a, create a", "a1? b1?");
    world
}

#[test]
fn a_failed_delete_first_replacement_can_be_reverted() {
    let world = with_failed_replacement();
    world.run(up(&chain(1)));
    world.check("create a, create b", "a2 b2");
}

#[test]
fn a_failed_delete_first_replacement_can_fail_again_and_deletes_only_once() {
    let world = with_failed_replacement();
    world.plan_mishap("create a", Mishap::Refused);
    world.run(up(&chain(2)));
    world.check("create a", "a1? b1?");
    world.run(up(&chain(2)));
    world.check("create a, create b", "a2 b2");
}

#[test]
fn a_failed_delete_first_replacement_can_be_dropped() {
    let world = with_failed_replacement();
    assert_eq!(world.run(up(&[])).failure, None);
    world.check("", "");
}

#[test]
fn a_resumed_delete_first_chain_deletes_each_object_once() {
    let world = deployed(&chain(1));
    world.plan_mishap("delete a", Mishap::Refused);
    world.run(up(&chain(2)));
    world.check("delete b, delete a", "a1 b1?");
    world.run(up(&chain(2)));
    world.check("delete a, create a, create b", "a2 b2");
}

#[test]
fn delete_first_takes_down_nothing_that_is_protected_or_untargeted() {
    let [a, b] = chain(1);
    let world = deployed(&[a, Thing { protect: true, ..b }]);
    assert!(world.run(up(&chain(2))).failure.is_some());
    world.check("", "a1 b1");

    let world = deployed(&chain(1));
    assert!(world.run_with(up(&chain(2)), targeting(&["a"])).failure.is_some());
    world.check("", "a1 b1");
    world.run_with(up(&chain(2)), within(Scope { target_dependents: true, ..targeting(&["a"]).scope }));
    world.check("delete b, delete a, create a, create b", "a2 b2");
}

#[test]
fn a_rename_outside_the_targets_keeps_records_and_edges() {
    for was in [None, name("a")] {
        let world = deployed(&[thing("a"), thing("b"), Thing { uses: name("a"), ..thing("c") }]);
        let untargeted = |world: &World| {
            let mut records = world.facts().state.records.clone();
            records.retain(|record| ["a", "c"].contains(&record.urn.name()));
            records
        };
        let before = untargeted(&world);
        let renamed = [
            Thing { was, ..thing("z") },
            Thing { size: 2, ..thing("b") },
            Thing { uses: name("z"), ..thing("c") },
        ];
        assert_eq!(world.run_with(up(&renamed), targeting(&["b"])).failure, None);
        world.check("update b", "a1 b1 c1");
        assert_eq!(untargeted(&world), before);
    }
}

#[test]
fn a_target_that_matches_nothing_fails_and_deletes_nothing() {
    let world = deployed(&[thing("web"), thing("old")]);
    assert!(world.run_with(up(&[thing("web")]), targeting(&["wbe", "old"])).failure.is_some());
    world.check("", "old1 web1");
}

#[test]
fn an_excluded_resource_keeps_what_it_needs() {
    let world = deployed(&[thing("a"), Thing { uses: name("a"), ..thing("b") }, thing("c")]);
    world.run_with(up(&[]), within(Scope { excludes: patterns(&["b"]), ..Scope::default() }));
    world.check("delete c", "a1 b1");
}

#[test]
fn an_untargeted_resource_keeps_its_replaced_provider() {
    let world = deployed(&[thing("a"), thing("b")]);
    world.facts().region = "west".into();
    world.run_with(up(&[thing("a"), thing("b")]), targeting(&["a"]));
    world.check("create a, delete a", "a2 b1");
    world.run(up(&[thing("a"), thing("b")]));
    world.check("create b, delete b", "a2 b2");
}

#[test]
fn expecting_no_changes_stops_before_the_first() {
    let world = deployed(&[thing("a"), thing("b")]);
    for things in [vec![Thing { size: 2, ..thing("a") }, thing("b")], vec![thing("a")]] {
        let outcome = world
            .run_with(up(&things), EngineOptions { expect_no_changes: true, ..EngineOptions::default() });
        assert_eq!(outcome.failure, Some(ErrorClass::UnexpectedChanges));
        world.check("", "a1 b1");
    }
}

#[test]
fn a_program_that_fails_deletes_nothing() {
    let world = deployed(&[thing("a"), thing("b")]);
    world.run_with(
        crashing(&[Thing { fixed: 2, ..thing("a") }]),
        EngineOptions { continue_on_error: true, ..EngineOptions::default() },
    );
    world.check("create a", "a1! a2 b1");
}

#[test]
fn replace_with_follows_its_leader() {
    let things = |fixed| [Thing { fixed, ..thing("a") }, Thing { replace_with: name("a"), ..thing("b") }];
    let world = deployed(&things(1));
    world.run(up(&things(2)));
    world.check("create a, create b, delete b, delete a", "a2 b2");
}

#[test]
fn what_follows_a_dependant_of_a_delete_first_resource_is_created_first() {
    let things = |fixed| {
        [
            Thing { fixed, delete_first: true, ..thing("a") },
            Thing { bound: name("a"), ..thing("b") },
            Thing { replace_with: name("b"), ..thing("c") },
        ]
    };
    let world = deployed(&things(1));
    world.run(up(&things(2)));
    world.check("delete b, delete a, create a, create b, create c, delete c", "a2 b2 c2");
}

#[test]
fn children_of_a_vanished_parent_are_deleted_before_the_grandparent() {
    let world = deployed(&[
        thing("top"),
        Thing { parent: name("top"), ..thing("middle") },
        Thing { parent: name("middle"), ..thing("leaf") },
    ]);
    world.facts().cloud.objects.remove("middle1");
    world.run(Operation::Refresh(None));
    world.plan_mishap("delete leaf", Mishap::Refused);
    world.run_with(
        Operation::Destroy(None),
        EngineOptions { continue_on_error: true, ..EngineOptions::default() },
    );
    world.check("delete leaf", "leaf1 top1");
}

#[test]
fn one_interrupt_lets_the_running_step_finish() {
    let world = World::default();
    world.facts().interrupt_at = Some(("create a".into(), 1));
    let outcome = world.run(up(&chain(1)));
    world.check("create a", "a1");
    assert_eq!((outcome.failure, outcome.snapshot.pending.len()), (Some(ErrorClass::Cancelled), 0));
}

#[test]
fn one_interrupt_does_not_leave_a_replacement_half_done() {
    let world = deployed(&chain(1)[..1]);
    world.facts().interrupt_at = Some(("delete a".into(), 1));
    world.run(up(&chain(2)[..1]));
    world.check("delete a, create a", "a2");
}

#[test]
fn a_second_interrupt_leaves_the_step_pending_until_it_is_cleared() {
    let world = World::default();
    world.facts().interrupt_at = Some(("create a".into(), 2));
    assert_eq!(world.run(up(&chain(1))).snapshot.pending.len(), 1);
    assert_eq!(world.run(up(&chain(1))).snapshot.pending.len(), 1);
    let clear = EngineOptions { clear_pending_creates: true, ..EngineOptions::default() };
    assert_eq!(world.run_with(Operation::Refresh(None), clear).snapshot.pending.len(), 0);
}

#[test]
fn nothing_is_changed_once_the_journal_fails() {
    let world = World::default();
    world.facts().journal_breaks_after = Some(1);
    world.run_with(
        up(&[thing("a"), thing("b")]),
        EngineOptions { parallel: 1, continue_on_error: true, ..EngineOptions::default() },
    );
    let calls = world.calls();
    assert_eq!(format!("create {}", world.recorded()), format!("{calls}1"));
    assert_eq!(world.facts().errors, ["the disk is full"]);
}
