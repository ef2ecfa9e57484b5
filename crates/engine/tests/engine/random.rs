//! Random histories of one stack. `World::run_with` checks every prefix of every journal on the way.

use std::collections::BTreeSet;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use purlin_core::step::Op;
use purlin_engine::{Operation, Settings};
use purlin_planner::targets::Scope;

use crate::fakes::*;

const NAMES: [&str; 6] = ["a", "b", "c", "d", "e", "f"];

#[derive(Clone, Debug)]
struct Round {
    things: Vec<Thing>,
    faults: Vec<String>,
    target: Option<&'static str>,
    exclude: Option<&'static str>,
    dependents: bool,
    continue_on_error: bool,
    destroy: bool,
    region: bool,
}

/// Each thing may need those before it, and the order differs from one program to the next.
fn programs() -> impl Strategy<Value = Vec<Thing>> {
    let earlier = || prop::option::weighted(0.35, 0..NAMES.len());
    let traits = (
        0..2u8,
        prop::bool::weighted(0.2),
        earlier(),
        earlier(),
        prop::option::weighted(0.15, 0..6usize),
        any::<bool>(),
        prop::bool::weighted(0.2),
    );
    (prop::sample::subsequence(NAMES.to_vec(), 2..=6).prop_shuffle(), prop::collection::vec(traits, 6))
        .prop_map(|(names, traits)| {
            let mut things: Vec<Thing> = Vec::new();
            for (base, (size, fixed, bound, uses, parent, delete_first, renamed)) in
                names.into_iter().zip(traits)
            {
                let pick = |choice: Option<usize>| {
                    Some(things.get(choice?.checked_rem(things.len())?)?.name.clone())
                };
                let (own, was) = if renamed {
                    (format!("{base}x"), base.to_owned())
                } else {
                    (base.to_owned(), format!("{base}x"))
                };
                things.push(Thing {
                    size,
                    fixed: fixed.into(),
                    bound: pick(bound),
                    uses: pick(uses),
                    parent: pick(parent),
                    delete_first,
                    was: Some(was),
                    ..thing(&own)
                });
            }
            things
        })
}

fn rounds() -> impl Strategy<Value = Round> {
    let any_name = || prop::sample::select(NAMES.to_vec());
    let fault = (prop::sample::select(vec!["create", "update", "delete"]), any_name())
        .prop_map(|(verb, name)| format!("{verb} {name}"));
    let (sometimes, seldom) = (|| prop::option::weighted(0.25, any_name()), || prop::bool::weighted(0.1));
    (
        programs(),
        prop::collection::vec(fault, 0..4),
        sometimes(),
        sometimes(),
        any::<bool>(),
        any::<bool>(),
        seldom(),
        seldom(),
    )
        .prop_map(|(things, faults, target, exclude, dependents, continue_on_error, destroy, region)| {
            Round { things, faults, target, exclude, dependents, continue_on_error, destroy, region }
        })
}

fn assert_nothing_is_forgotten(world: &World) {
    let recorded: BTreeSet<_> = world
        .recorded()
        .split_whitespace()
        .filter(|id| !id.ends_with('?'))
        .map(|id| id.replace('!', ""))
        .collect();
    assert_eq!(recorded, world.facts().objects);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn no_history_loses_an_object_and_a_clean_run_converges(history in prop::collection::vec(rounds(), 1..6), last in programs()) {
        let world = World::default();
        for round in history {
            world.facts().faults = round.faults;
            world.facts().region = round.region.to_string();
            let scope = Scope {
                targets: patterns(round.target.as_slice()),
                excludes: patterns(round.exclude.as_slice()),
                target_dependents: round.dependents,
                exclude_dependents: round.dependents,
                ..Scope::default()
            };
            let operation = if round.destroy { Operation::Destroy(None) } else { up(&round.things) };
            world.run_with(operation, Settings { scope, continue_on_error: round.continue_on_error, ..Settings::default() });
            assert_nothing_is_forgotten(&world);
        }
        world.facts().faults.clear();
        let failure = world.run(up(&last)).failure;
        prop_assert_eq!(failure, None, "{:?}", world.facts().errors);
        assert_nothing_is_forgotten(&world);
        prop_assert_eq!(world.facts().objects.len(), last.len());
        prop_assert_eq!(Vec::from_iter(world.preview(up(&last)).counts), [(Op::Same, last.len() + 1)]);
        prop_assert!(world.run(Operation::Destroy(None)).snapshot.records.is_empty());
        prop_assert!(world.facts().objects.is_empty());
    }

    #[test]
    fn an_update_that_refreshes_as_it_goes_makes_good_what_has_vanished(first in programs(), last in programs(), lost in any::<[bool; 6]>()) {
        let world = World::default();
        world.run(up(&first));
        let mut lost = lost.into_iter();
        world.facts().objects.retain(|_| lost.next() == Some(false));
        let failure = world.run_with(up(&last), Settings { refresh_as_declared: true, ..Settings::default() }).failure;
        prop_assert_eq!(failure, None, "{:?}", world.facts().errors);
        assert_nothing_is_forgotten(&world);
        prop_assert_eq!(world.facts().objects.len(), last.len());
        prop_assert_eq!(Vec::from_iter(world.preview(up(&last)).counts), [(Op::Same, last.len() + 1)]);
    }
}
