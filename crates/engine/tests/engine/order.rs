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
