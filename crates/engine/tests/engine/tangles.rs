//! States and runs that are hard to get right. Every run here is also checked for all the promises.

use std::sync::Arc;

use purlin_core::Record;
use purlin_engine::{EngineOptions, Operation};
use purlin_planner::targets::Scope;

use crate::program::*;
use crate::world::*;

fn edit(world: &World, name: &str, change: impl Fn(&mut Record)) {
    let records = &mut world.facts().state.records;
    change(Arc::make_mut(records.iter_mut().find(|record| record.urn.name() == name).unwrap()));
}

fn stored(world: &World, name: &str) -> Arc<Record> {
    world.facts().state.records.iter().find(|record| record.urn.name() == name).unwrap().clone()
}

/// `things` with an alias to each URN that they have in `before`.
fn following(before: &[Thing], things: &[Thing]) -> Vec<Thing> {
    let former = |thing: &Thing| {
        before.iter().filter(|old| old.key == thing.key).map(|old| urn_in(before, &old.name)).collect()
    };
    things.iter().map(|thing| Thing { former_urns: former(thing), ..thing.clone() }).collect()
}

fn renamed(old: &str, new: &str) -> Thing {
    Thing { name: new.into(), was: name(old), ..thing(old) }
}

mod found_by_the_simulator {
    use super::*;

    #[test]
    fn a_dependant_that_moves_off_a_delete_first_resource_loses_its_old_object_first() {
        let world = deployed(&[thing("a"), Thing { bound: name("a"), ..thing("b") }]);
        let a = Thing { fixed: 1, delete_first: true, after: name("b"), ..thing("a") };
        world.run(up(&[thing("b"), a]));
        world.check("create b, delete b, delete a, create a", "a2 b2");
    }

    #[test]
    fn a_dependant_that_failed_to_move_off_keeps_what_it_is_bound_to() {
        let world = deployed(&[thing("a"), Thing { bound: name("a"), ..thing("b") }]);
        world.plan_mishap("create b", Mishap::Refused);
        let things = [thing("b"), Thing { fixed: 1, delete_first: true, ..thing("a") }];
        world.run_with(up(&things), EngineOptions { continue_on_error: true, ..EngineOptions::default() });
        world.check("create b", "a1 b1");
    }

    #[test]
    fn a_replaced_object_that_holds_a_wanted_name_is_taken_back() {
        let things = [of_kind(Kind::Named, "a")];
        let world = deployed(&things);
        edit(&world, "a", |record| record.condemned = true);
        assert_eq!(world.run(up(&things)).failure, None);
        world.check("", "key-a");
    }

    #[test]
    fn a_replaced_object_without_a_successor_stays_for_an_excluded_dependant() {
        let world = deployed(&[thing("a"), Thing { after: name("a"), ..thing("b") }]);
        edit(&world, "a", |record| record.condemned = true);
        world.run_with(up(&[thing("b")]), within(Scope { excludes: patterns(&["b"]), ..Scope::default() }));
        world.check("", "a1! b1");
    }

    #[test]
    fn a_record_that_moves_to_a_new_provider_keeps_its_edge_to_a_replaced_object() {
        let things = [thing("a"), Thing { bound: name("a"), ..thing("b") }];
        let world = deployed(&things);
        edit(&world, "a", |record| record.condemned = true);
        edit(&world, "default", |record| record.tainted = true);
        world.run(Operation::Refresh(Some(program(&[thing("b")]))));
        assert_eq!(stored(&world, "b").dependencies, [urn_in(&things, "a")]);
    }

    #[test]
    fn an_update_that_was_cut_off_is_ordered_by_its_old_and_its_new_inputs() {
        let things = |used| [thing("a"), thing("b"), Thing { uses: name(used), ..thing("c") }];
        for mishap in [Mishap::Unanswered, Mishap::Partial] {
            let world = deployed(&things("a"));
            world.plan_mishap("update c", mishap);
            world.run(up(&things("b")));
            assert_eq!(stored(&world, "c").dependencies.len(), 2);
        }
    }

    #[test]
    fn an_adopted_orphan_goes_before_the_replaced_object_that_it_was_made_with() {
        let world = World::default();
        world.plan_mishap("create orphan", Mishap::Unanswered);
        world.run(up(&[thing("a"), Thing { bound: name("a"), ..of_kind(Kind::AutoNamed, "orphan") }]));
        world.run(up(&[Thing { fixed: 1, ..thing("a") }]));
        world.check("create a, delete orphan, delete a", "a2");
    }

    #[test]
    fn an_orphan_goes_ahead_of_the_delete_first_resource_that_it_is_bound_to() {
        let orphan = Thing { bound: name("a"), ..of_kind(Kind::AutoNamed, "orphan") };
        let a = Thing { fixed: 1, delete_first: true, ..thing("a") };
        for (things, calls) in [
            (vec![a.clone()], "delete orphan, delete a, create a"),
            (vec![a, orphan.clone()], "delete orphan, delete a, create a, create orphan"),
        ] {
            let world = World::default();
            world.plan_mishap("create orphan", Mishap::Unanswered);
            world.run(up(&[thing("a"), orphan.clone()]));
            world.run(up(&things));
            assert_eq!(world.calls(), calls);
            assert!(world.facts().state.pending.is_empty());
        }
    }

    #[test]
    fn an_adopted_orphan_follows_the_rename_of_what_it_uses() {
        let world = World::default();
        world.plan_mishap("create orphan", Mishap::Unanswered);
        world.run(up(&[thing("a"), Thing { uses: name("a"), ..of_kind(Kind::AutoNamed, "orphan") }]));
        world.run(up(&[Thing { fixed: 1, ..renamed("a", "b") }]));
        assert_eq!(world.calls(), "create b, delete orphan, delete b");
    }

    #[test]
    fn a_replaced_object_waits_for_its_dependant_although_its_successor_is_renamed() {
        let world = deployed(&[thing("a"), Thing { bound: name("a"), ..thing("user") }]);
        world.run(crashing(&[Thing { fixed: 1, ..thing("a") }]));
        // Stored after its dependant, the replaced record is not what that one's edge leads to.
        world.facts().state.records.sort_by_key(|record| record.condemned);
        world.run(up(&[Thing { fixed: 1, ..renamed("a", "b") }]));
        assert_eq!(world.calls(), "delete user, delete b");
    }

    #[test]
    fn an_orphan_that_can_outlive_a_delete_first_resource_is_kept() {
        let orphan = Thing { uses: name("a"), ..of_kind(Kind::AutoNamed, "orphan") };
        let world = World::default();
        world.plan_mishap("create orphan", Mishap::Unanswered);
        world.run(up(&[thing("a"), orphan.clone()]));
        world.run(up(&[Thing { fixed: 1, delete_first: true, ..thing("a") }, orphan]));
        assert_eq!(world.calls(), "delete a, create a, update orphan");
    }

    #[test]
    fn an_imported_orphan_fills_the_gap_that_it_was_made_for_under_another_name() {
        let old = [of_kind(Kind::Named, "a")];
        let new = [Thing { kind: Kind::Named, fixed: 1, ..renamed("a", "b") }];
        let world = deployed(&old);
        world.plan_mishap("create b", Mishap::Unanswered);
        world.run(up(&new));
        let import_pending_creates = vec![(urn_in(&new, "b"), "key-a".into())];
        world.run_with(
            Operation::Refresh(None),
            EngineOptions { import_pending_creates, ..EngineOptions::default() },
        );
        world.check("", "key-a");
    }

    #[test]
    fn a_dependant_does_not_move_on_to_a_successor_that_goes_too() {
        let things = |fixed| [Thing { fixed, ..thing("a") }, Thing { after: name("a"), ..thing("b") }];
        let world = deployed(&things(0));
        world.run(crashing(&things(1)[..1]));
        world.run_with(up(&[thing("b")]), targeting(&["a"]));
        assert_eq!(stored(&world, "b").dependencies, [urn_in(&things(0), "a")]);
    }

    #[test]
    fn an_object_that_two_like_providers_hold_is_deleted_once() {
        let upsert = |own| Thing { key: "shared".into(), ..of_kind(Kind::Upsert, own) };
        let world = World::default();
        world.facts().region = "0".into();
        world.run(up(&[
            of_kind(Kind::Provider, "p"),
            upsert("a"),
            Thing { provider: name("p"), ..upsert("b") },
        ]));
        world.run(Operation::Destroy(None));
        assert_eq!((world.calls().matches("delete").count(), world.recorded()), (1, String::new()));
    }

    #[test]
    fn an_object_that_two_like_providers_hold_goes_down_once_with_a_replacement() {
        let upsert = |own| Thing { key: "shared".into(), bound: name("base"), ..of_kind(Kind::Upsert, own) };
        let base = |fixed| Thing { fixed, delete_first: true, ..thing("base") };
        let world = World::default();
        world.facts().region = "0".into();
        world.run(up(&[
            base(0),
            of_kind(Kind::Provider, "p"),
            upsert("a"),
            Thing { provider: name("p"), ..upsert("b") },
        ]));
        world.run(up(&[base(1)]));
        assert_eq!((world.calls().matches("delete").count(), world.recorded().as_str()), (2, "base2"));
    }

    #[test]
    fn a_replaced_object_that_is_taken_back_keeps_its_dependants() {
        let things = [of_kind(Kind::Named, "a"), Thing { after: name("a"), ..thing("b") }];
        let world = deployed(&things);
        edit(&world, "a", |record| record.condemned = true);
        world.run(crashing(&things[..1]));
        assert_eq!(stored(&world, "b").dependencies, [urn_in(&things, "a")]);
    }

    #[test]
    fn a_dependant_goes_before_every_replaced_object_of_what_it_uses() {
        let things = |fixed| [Thing { fixed, ..thing("a") }, Thing { uses: name("a"), ..thing("b") }];
        let world = deployed(&things(0));
        world.plan_mishap("update b", Mishap::Unanswered);
        world.run(up(&things(1)));
        world.run(up(&things(2)[..1]));
        world.check("create a, delete b, delete a, delete a", "a3");
    }

    #[test]
    fn two_records_of_one_id_wait_for_a_read_that_can_tell_them_apart() {
        let upsert = |own, size| Thing { key: "shared".into(), size, ..of_kind(Kind::Upsert, own) };
        let world = deployed(&[upsert("a", 0), upsert("b", 1)]);
        world.facts().unreadable = Some("shared");
        assert!(world.run(Operation::Destroy(None)).failure.is_some());
        world.check("", "shared");
    }

    #[test]
    fn a_refresh_deletes_nothing_for_a_provider_that_is_replaced_delete_first() {
        let p = |fixed| Thing { fixed, delete_first: true, ..of_kind(Kind::Provider, "p") };
        let world = deployed(&[p(0), Thing { provider: name("p"), ..thing("a") }]);
        world.run(Operation::Refresh(Some(program(&[p(1)]))));
        world.check("", "a1");
    }

    #[test]
    fn a_replacement_that_needs_a_dependant_of_its_original_goes_before_that() {
        let world = deployed(&[thing("a"), Thing { bound: name("a"), ..thing("b") }]);
        let things = [thing("b"), Thing { bound: name("b"), ..thing("a") }];
        world.run_with(crashing(&things), within(Scope { excludes: patterns(&["b"]), ..Scope::default() }));
        world.run(up(&[Thing { fixed: 1, ..thing("a") }]));
        assert_eq!(world.calls(), "create a, delete a, delete b, delete a");
    }

    #[test]
    fn a_replaced_object_stays_while_its_resource_fails() {
        let things = |fixed| [Thing { fixed, ..thing("a") }];
        let world = deployed(&things(0));
        world.run(crashing(&things(1)));
        world.plan_mishap("create a", Mishap::Refused);
        world.run_with(up(&things(2)), EngineOptions { continue_on_error: true, ..EngineOptions::default() });
        world.check("create a", "a1! a2");
    }

    #[test]
    fn a_dependant_goes_before_the_record_that_has_kept_the_object_it_uses() {
        let upsert = |own| Thing { key: "shared".into(), delete_first: true, ..of_kind(Kind::Upsert, own) };
        let user = Thing { uses: name("a"), ..thing("user") };
        let world = deployed(&[upsert("a"), user, upsert("keeper")]);
        world.run(up(&[Thing { key: "other".into(), ..upsert("a") }]));
        world.check("create a, delete user, delete keeper", "other");
    }

    #[test]
    fn a_read_that_fails_does_not_pass_for_proof_that_reads_mean_something() {
        let things = [of_kind(Kind::Faceless, "a")];
        let world = deployed(&things);
        world.plan_mishap("delete a", Mishap::Unanswered);
        world.run(up(&[]));
        world.facts().unreadable = Some("none-");
        assert_eq!(world.run(up(&things)).snapshot.pending.len(), 1);
    }
}

/// The situations that Pulumi's own fuzzer is told to leave out, or that its tests skip.
mod left_out_by_pulumi {
    use super::*;

    fn destroy_with(things: &[Thing]) -> Operation {
        Operation::Destroy(Some(program(things)))
    }

    fn refresh_with(things: &[Thing]) -> Operation {
        Operation::Refresh(Some(program(things)))
    }

    fn with_dependants(names: &[&str]) -> EngineOptions {
        within(Scope { target_dependents: true, ..targeting(names).scope })
    }

    #[track_caller]
    fn succeeds(world: &World, operation: Operation, options: EngineOptions) {
        assert_eq!(world.run_with(operation, options).failure, None, "{:?}", world.facts().errors);
    }

    /// A component, a provider below it, and a thing of that provider's.
    fn family(parent: Option<String>) -> [Thing; 4] {
        [
            of_kind(Kind::Component, "top"),
            Thing { parent, ..of_kind(Kind::Component, "group") },
            Thing { parent: name("group"), ..of_kind(Kind::Provider, "p") },
            Thing { provider: name("p"), ..thing("a") },
        ]
    }

    #[test]
    fn destroying_a_target_that_the_program_has_renamed() {
        let world = deployed(&[thing("a"), thing("b")]);
        succeeds(&world, destroy_with(&[renamed("a", "z"), thing("b")]), targeting(&["a"]));
        world.check("delete a", "b1");
    }

    #[test]
    fn destroying_around_a_protected_resource_whose_provider_is_replaced() {
        let things = |fixed| {
            [
                Thing { fixed, ..of_kind(Kind::Provider, "p") },
                Thing { provider: name("p"), protect: true, ..thing("a") },
                thing("b"),
            ]
        };
        let world = deployed(&things(0));
        succeeds(
            &world,
            destroy_with(&things(1)),
            within(Scope { exclude_protected: true, ..Scope::default() }),
        );
        world.check("delete b", "a1");
        succeeds(&world, Operation::Refresh(None), EngineOptions::default());
        world.check("", "a1");
    }

    #[test]
    fn destroying_a_target_that_has_got_a_new_parent() {
        let world = deployed(&[thing("a"), Thing { after: name("a"), ..thing("b") }]);
        let things = following(
            &[thing("b")],
            &[thing("a"), of_kind(Kind::Component, "g"), Thing { parent: name("g"), ..thing("b") }],
        );
        succeeds(&world, destroy_with(&things), targeting(&["b"]));
        world.check("delete b", "a1");
    }

    #[test]
    fn destroying_a_provider_whose_parent_has_moved_with_and_without_a_refresh() {
        for refresh_first in [false, true] {
            let world = deployed(&family(name("top")));
            let things = following(&family(name("top")), &family(None));
            succeeds(
                &world,
                destroy_with(&things),
                EngineOptions { refresh_first, ..with_dependants(&["p"]) },
            );
            world.check("delete a", "");
        }
    }

    #[test]
    fn destroying_with_a_program_that_depends_on_what_the_state_has_replaced() {
        let things = [thing("a"), Thing { uses: name("a"), ..thing("b") }];
        let world = deployed(&things);
        edit(&world, "a", |record| record.condemned = true);
        succeeds(&world, destroy_with(&things), EngineOptions::default());
        world.check("delete b, delete a", "");
    }

    #[test]
    fn destroying_with_a_program_that_has_renamed_the_provider() {
        let things = |p: Thing| {
            [Thing { provider: Some(p.name.clone()), ..thing("a") }, Thing { kind: Kind::Provider, ..p }]
        };
        let world = deployed(&things(thing("p")));
        succeeds(&world, destroy_with(&things(renamed("p", "q"))), EngineOptions::default());
        world.check("delete a", "");
    }

    #[test]
    fn refreshing_a_parent_that_has_two_records_one_of_which_is_gone() {
        let things = |fixed| {
            [Thing { fixed, ..thing("a") }, Thing { parent: name("a"), ..of_kind(Kind::Provider, "p") }]
        };
        for (gone, parent) in [("a1", "a"), ("a2", "demo-dev")] {
            let world = deployed(&things(0));
            world.run(crashing(&things(1)));
            world.facts().cloud.objects.remove(gone);
            succeeds(&world, Operation::Refresh(None), EngineOptions::default());
            assert_eq!(stored(&world, "p").parent.as_ref().unwrap().name(), parent);
        }
    }

    #[test]
    fn refreshing_a_target_with_a_program_that_has_new_dependencies_and_parents() {
        let world = deployed(&[thing("a"), thing("b")]);
        let things = [
            thing("new"),
            Thing { uses: name("new"), ..thing("b") },
            Thing { parent: name("b"), uses: name("b"), ..thing("a") },
        ];
        succeeds(&world, refresh_with(&following(&[thing("a")], &things)), targeting(&["a"]));
        world.check("", "a1 b1");
    }

    #[test]
    fn refreshing_with_a_program_when_a_dependency_awaits_its_replacement_and_has_moved() {
        let before = |fixed| {
            [Thing { fixed, delete_first: true, ..thing("a") }, Thing { uses: name("a"), ..thing("b") }]
        };
        let world = deployed(&before(0));
        world.plan_mishap("create a", Mishap::Refused);
        world.run(up(&before(1)));
        let [a, b] = before(1);
        let things =
            following(&before(1), &[of_kind(Kind::Component, "g"), Thing { parent: name("g"), ..a }, b]);
        succeeds(&world, refresh_with(&things), EngineOptions::default());
        world.check("", "a1? b1");
        succeeds(&world, up(&things), EngineOptions::default());
        world.check("create a, update b", "a2 b1");
    }

    #[test]
    fn updating_a_target_that_changes_its_parent() {
        let group = |own| of_kind(Kind::Component, own);
        let things =
            |parent, size| [group("g"), group("h"), Thing { parent: name(parent), size, ..thing("a") }];
        let world = deployed(&things("g", 0));
        succeeds(&world, up(&things("h", 1)[1..]), targeting(&["a"]));
        world.check("update a", "a1");
        assert_eq!(stored(&world, "a").parent, Some(urn_in(&things("h", 1), "h")));
    }

    #[test]
    fn updating_a_target_whose_provider_depends_on_something_renamed() {
        let things = |a: Thing, size| {
            let p = Thing { after: Some(a.name.clone()), ..of_kind(Kind::Provider, "p") };
            [a, p, Thing { provider: name("p"), size, ..thing("b") }]
        };
        let world = deployed(&things(thing("a"), 0));
        succeeds(&world, up(&things(renamed("a", "z"), 1)), targeting(&["b"]));
        world.check("update b", "a1 b1");
    }

    #[test]
    fn updating_what_is_deleted_with_something_that_needs_a_replaced_object() {
        let things = [
            thing("a"),
            Thing { after: name("a"), ..thing("b") },
            Thing { deleted_with: name("b"), ..thing("c") },
        ];
        let world = deployed(&things);
        edit(&world, "a", |record| record.condemned = true);
        succeeds(&world, up(&[thing("c")]), EngineOptions::default());
        world.check("delete b, delete a", "c1");
    }

    #[test]
    fn updating_a_target_with_a_refresh_while_a_parent_is_marked_as_replaced() {
        let things =
            |size| [thing("a"), Thing { parent: name("a"), ..thing("b") }, Thing { size, ..thing("c") }];
        let world = deployed(&things(0));
        edit(&world, "a", |record| record.condemned = true);
        succeeds(&world, up(&things(1)), EngineOptions { refresh_first: true, ..targeting(&["c"]) });
        world.check("update c", "a1! b1 c1");
    }
}
