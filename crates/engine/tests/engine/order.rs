//! The order of deletes, where the stored edges do not tell the whole story. The simulator found each.

use purlin_engine::Operation;
use purlin_planner::targets::Scope;

use crate::program::*;
use crate::world::*;

fn upsert(name: &str) -> Thing {
    Thing { key: "k".into(), ..of_kind(Kind::Upsert, name) }
}

#[test]
fn a_dependant_that_is_stored_ahead_goes_down_with_a_delete_first_resource() {
    let world = deployed(&[thing("c"), Thing { bound: name("c"), ..thing("d") }]);
    let things =
        |fixed| [Thing { fixed, delete_first: true, ..thing("d") }, Thing { bound: name("d"), ..thing("c") }];
    world.run_with(crashing(&things(0)), within(Scope { excludes: patterns(&["d"]), ..Scope::default() }));
    assert_eq!(world.run(up(&things(1))).failure, None);
    assert_eq!(world.calls(), "delete c, delete d, create d, create c, delete c");
}

#[test]
fn in_a_circle_an_input_outweighs_an_option() {
    let world = deployed(&[thing("a"), Thing { uses: name("a"), ..thing("b") }]);
    world.run_with(up(&[thing("b"), Thing { replace_with: name("b"), ..thing("a") }]), targeting(&["a"]));
    assert_eq!(world.run(Operation::Destroy(None)).failure, None);
    assert_eq!(world.calls(), "delete b, delete a");
}

#[test]
fn a_delete_first_replacement_stops_for_a_bound_object_that_another_record_keeps() {
    let a = |fixed| Thing { fixed, delete_first: true, ..thing("a") };
    let world = deployed(&[a(0), upsert("old")]);
    world.run(crashing(&[a(0), Thing { bound: name("a"), ..upsert("new") }]));
    assert!(world.run(up(&[a(1)])).failure.is_some());
    assert_eq!(world.calls(), "");
    assert!(world.facts().errors.concat().contains("`old` holds the same object"));
    assert_eq!(world.run(up(&[a(0)])).failure, None);
    assert_eq!(world.run(up(&[a(1)])).failure, None);
}

#[test]
fn a_faint_likeness_does_not_upset_the_order_of_one_object_and_its_dependant() {
    let world = World::default();
    world.facts().region = "0".into();
    world.run(up(&[Thing { size: 1, ..thing("base") }, Thing { bound: name("base"), ..upsert("old") }]));
    let provider = Thing { size: 1, ..of_kind(Kind::Provider, "p") };
    let user = Thing { size: 1, uses: name("new"), ..thing("user") };
    world.run(crashing(&[provider, Thing { provider: name("p"), ..upsert("new") }, user]));
    assert_eq!(world.run(Operation::Destroy(None)).failure, None);
    assert!(world.calls().starts_with("delete user, "), "{}", world.calls());
}

#[test]
fn an_edge_to_a_replaced_object_that_stays_counts_for_its_successor() {
    let keeper = Thing { protect: true, after: name("a"), ..thing("keeper") };
    let world = deployed(&[thing("a"), keeper]);
    world.run(crashing(&[Thing { fixed: 1, ..thing("a") }, Thing { bound: name("a"), ..thing("user") }]));
    // Stored after the replaced record, the dependant seems to be bound to that.
    world.facts().state.records.sort_by_key(|record| record.urn.name() == "user");
    world.run_with(Operation::Destroy(None), within(Scope { exclude_protected: true, ..Scope::default() }));
    assert_eq!(world.calls(), "delete user, delete a");
}

#[test]
fn a_parent_that_is_bound_to_its_child_goes_first() {
    let things = |fixed| {
        [
            Thing { fixed, delete_first: true, ..thing("child") },
            Thing { bound: name("child"), ..thing("parent") },
        ]
    };
    let tangled = |fixed| {
        let before = [thing("parent"), Thing { parent: name("parent"), ..thing("child") }];
        let (world, mut after) = (deployed(&before), things(0));
        after[0].former_urns = vec![urn_in(&before, "child")];
        after[1].delete_first = true;
        world.run_with(up(&after), within(Scope { excludes: patterns(&["child"]), ..Scope::default() }));
        after[0].fixed = fixed;
        (world, after)
    };
    let (world, replaced) = tangled(1);
    world.run(up(&replaced));
    assert_eq!(world.calls(), "delete parent, delete child, create child, create parent");
    let (world, _) = tangled(0);
    world.run(Operation::Destroy(None));
    assert_eq!(world.calls(), "delete parent, delete child");
}

#[test]
fn an_early_delete_waits_for_the_dependants_of_each_record_of_its_object() {
    let things = |a, b| {
        [
            Thing { fixed: a, delete_first: true, ..thing("a") },
            Thing { fixed: b, bound: name("a"), ..upsert("b") },
            Thing { bound: name("b"), ..thing("user") },
        ]
    };
    let world = deployed(&things(0, 0));
    world.run(crashing(&things(0, 1)));
    world.run(up(&things(1, 1)));
    assert!(world.calls().starts_with("delete user, delete b, delete a"), "{}", world.calls());
}

#[test]
fn an_input_cannot_have_come_from_an_object_that_was_made_later() {
    let before = [thing("a"), Thing { bound: name("a"), parent: name("a"), ..thing("b") }];
    let world = deployed(&before);
    let b = Thing { former_urns: vec![urn_in(&before, "b")], ..thing("b") };
    world.run_with(up(&[b, Thing { bound: name("b"), ..thing("a") }]), targeting(&["a"]));
    world.run(Operation::Destroy(None));
    assert_eq!(world.calls(), "delete a, delete b");
}

#[test]
fn an_orphan_goes_before_what_it_is_bound_to_after_that_has_been_renamed() {
    let world = World::default();
    world.plan_mishap("create orphan", Mishap::Unanswered);
    world.run(up(&[thing("a"), Thing { bound: name("a"), ..of_kind(Kind::AutoNamed, "orphan") }]));
    world.run(crashing(&[Thing { was: name("a"), ..thing("b") }]));
    world.run(Operation::Destroy(None));
    assert_eq!(world.calls(), "delete orphan, delete b");
}
