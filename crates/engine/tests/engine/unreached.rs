//! Resources inside an `apply` whose source has no outputs.

use std::sync::Arc;

use purlin_core::program::{Fault, Monitor, Program};
use purlin_engine::EngineOptions;
use purlin_engine::Operation;
use purlin_planner::targets::{Patterns, Scope};

use crate::program::*;
use crate::world::*;

fn around(source: Thing) -> Vec<Thing> {
    vec![Thing { inside: Some(source.name.clone()), ..thing("inner") }, source]
}

fn carrying_on() -> EngineOptions {
    EngineOptions { continue_on_error: true, ..EngineOptions::default() }
}

fn excluding(names: &[&str]) -> EngineOptions {
    within(Scope { excludes: patterns(names), ..Scope::default() })
}

#[test]
fn a_source_that_fails_costs_nothing_and_the_next_update_deletes_what_is_gone() {
    let (world, things) = (deployed(&around(thing("old"))), around(thing("new")));
    world.plan_mishap("create new", Mishap::Refused);
    assert!(world.run_with(up(&things), carrying_on()).failure.is_some());
    world.check("create new", "inner1 old1");
    let warning = world.facts().warnings.concat();
    assert!(warning.starts_with("`old` and `inner` are not deleted"), "{warning}");
    assert!(warning.contains("the outputs of `new` are unknown"), "{warning}");

    world.run(up(&things));
    world.check("create new, delete old", "inner1 new1");
    assert_eq!(world.facts().warnings, [""; 0]);
}

#[test]
fn a_source_that_is_skipped_after_a_failure_costs_nothing() {
    let world = deployed(&[thing("base"), thing("inner")]);
    let mut things = around(Thing { uses: name("base"), ..thing("new") });
    things.push(Thing { size: 1, ..thing("base") });
    world.plan_mishap("update base", Mishap::Refused);
    world.run_with(up(&things), carrying_on());
    world.check("update base", "base1 inner1");
}

#[test]
fn a_source_whose_replacement_fails_after_the_delete_costs_nothing_more() {
    let things = |fixed| around(Thing { fixed, delete_first: true, ..thing("a") });
    let world = deployed(&things(0));
    world.plan_mishap("create a", Mishap::Refused);
    world.run_with(up(&things(1)), carrying_on());
    world.check("delete a, create a", "a1? inner1");
}

#[test]
fn a_source_that_is_half_made_may_lack_outputs_too() {
    let world = deployed(&[thing("inner")]);
    world.plan_mishap("create new", Mishap::Partial);
    world.run_with(up(&[thing("new")]), carrying_on());
    world.check("create new", "inner1 new1");
}

#[test]
fn a_source_that_is_left_out_costs_nothing_and_the_preview_says_so() {
    for options in [excluding(&["new"]), targeting(&["inner"])] {
        let (world, things) = (deployed(&[thing("inner")]), around(thing("new")));
        assert!(!world.preview_with(up(&things), options.clone()).counts.keys().any(|op| op.is_change()));
        assert!(world.facts().warnings.concat().starts_with("`inner` is not deleted"));
        assert_eq!(world.run_with(up(&things), options).failure, None);
        world.check("", "inner1");
    }
}

#[test]
fn what_a_target_names_in_full_is_deleted_unless_something_has_failed() {
    let naming = |names: &[&str]| {
        let urns = names.iter().map(|name| urn_in(&[thing(name)], name).to_string());
        within(Scope { targets: Patterns::new(urns).unwrap(), ..Scope::default() })
    };
    let (world, things) = (deployed(&[thing("dropped")]), [thing("new")]);
    world.plan_mishap("create new", Mishap::Refused);
    world.run_with(up(&things), EngineOptions { continue_on_error: true, ..naming(&["dropped", "new"]) });
    world.check("create new", "dropped1");
    world.run_with(up(&things), naming(&["dropped"]));
    world.check("delete dropped", "");
}

#[test]
fn what_is_kept_keeps_the_replaced_object_that_it_uses_and_no_other() {
    let things = |fixed, source| {
        let inner = Thing { inside: name(source), uses: name("used"), ..thing("inner") };
        [Thing { fixed, ..thing("used") }, Thing { fixed, ..thing("unused") }, thing(source), inner]
    };
    let world = deployed(&things(0, "old"));
    world.run_with(up(&things(1, "new")), excluding(&["new"]));
    assert_eq!(world.recorded(), "inner1 old1 unused2 used1! used2");
}

#[test]
fn a_source_that_still_has_its_object_holds_no_delete_back() {
    for options in [carrying_on(), excluding(&["a"])] {
        let world = deployed(&[around(thing("a")), vec![thing("dropped")]].concat());
        world.plan_mishap("update a", Mishap::Refused);
        world.run_with(up(&around(Thing { size: 1, ..thing("a") })), options);
        assert_eq!(world.recorded(), "a1 inner1");
    }
}

#[test]
fn what_a_program_without_callbacks_lacks_is_deleted() {
    struct Complete(Arc<dyn Program>);

    #[async_trait::async_trait]
    impl Program for Complete {
        async fn run(&self, monitor: Arc<dyn Monitor>) -> Result<(), Fault> {
            self.0.run(monitor).await
        }

        fn declares_everything(&self) -> bool {
            true
        }
    }

    let world = deployed(&[thing("dropped")]);
    let Operation::Update(program) = up(&[thing("new")]) else { unreachable!() };
    world.run_with(Operation::Update(Arc::new(Complete(program))), excluding(&["new"]));
    world.check("delete dropped", "");
}
