//! Random histories of one stack, each from a seed. `SEEDS=0..100000` or `SEEDS=1234` chooses which.

mod draw;
mod history;
pub mod plans;
pub mod policy;
pub mod user;

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use history::{History, Tally};

const USUAL_SEEDS: Range<u64> = 0..3000;
const MOST_FAILURES_SOUGHT: usize = 25;

fn seeds() -> Range<u64> {
    let Ok(text) = std::env::var("SEEDS") else { return USUAL_SEEDS };
    let number = |text: &str| text.parse::<u64>().expect("SEEDS is a number or a range");
    text.split_once("..")
        .map_or_else(|| number(&text)..number(&text) + 1, |(from, to)| number(from)..number(to))
}

/// The story of the seed, if it fails.
fn play(seed: u64, tallies: &Mutex<[Tally; 2]>) -> Option<String> {
    let mut history = History::new(seed);
    let result = catch_unwind(AssertUnwindSafe(|| history.play()));
    for (sum, tally) in tallies.lock().unwrap().iter_mut().zip(&history.tallies) {
        (sum.runs, sum.unsure) = (sum.runs + tally.runs, sum.unsure + tally.unsure);
    }
    let failure = result.err()?;
    let reason =
        failure.downcast_ref::<String>().map(String::as_str).or(failure.downcast_ref::<&str>().copied());
    Some(format!("{}\nSEEDS={seed} fails: {}", history.story(), reason.unwrap_or_default()))
}

#[test]
fn every_history_keeps_the_promises_and_converges() {
    let seeds = seeds();
    let (next, tallies) = (AtomicU64::new(seeds.start), Mutex::default());
    let work = || {
        let own = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed))
            .take_while(|seed| *seed < seeds.end);
        Vec::from_iter(own.filter_map(|seed| play(seed, &tallies)).take(MOST_FAILURES_SOUGHT))
    };
    let failures: Vec<_> = std::thread::scope(|scope| {
        let threads = std::thread::available_parallelism().map_or(1, usize::from);
        let workers = Vec::from_iter((0..threads).map(|_| scope.spawn(work)));
        workers.into_iter().flat_map(|worker| worker.join().unwrap()).collect()
    });
    let [without, with] = tallies.into_inner().unwrap();
    #[expect(clippy::print_stdout, reason = "the manual quotes these figures")]
    {
        println!("Without a table: {without:?}. With one: {with:?}");
    }
    let verdicts = failures.iter().filter_map(|story| story.lines().find(|line| line.starts_with("SEEDS=")));
    let shortest = failures.iter().min_by_key(|story| story.len());
    assert!(
        shortest.is_none(),
        "{}\n\nThe shortest:\n{}",
        Vec::from_iter(verdicts).join("\n"),
        shortest.unwrap()
    );
}

/// A delete ahead of a replacement takes an object that a replaced record, with dependants of its own, holds too.
#[test]
fn the_dependants_of_every_record_of_an_object_go_before_it() {
    assert_eq!(play(1_533_540, &Mutex::default()), None);
}

/// The plan has a dependant deleted ahead of a replacement, and the next preview declares it in time to keep it.
#[test]
fn an_unknown_that_came_by_timing_may_be_known_under_the_plan() {
    assert_eq!(play(1_652_060, &Mutex::default()), None);
}

/// The object went with the first of its two records, before the user said what names its type.
#[test]
fn a_delete_in_doubt_is_made_again_where_nothing_can_be_read() {
    assert_eq!(play(1_649_785, &Mutex::default()), None);
}

/// A targeted run drops the record that bound an object to another, and an older record keeps the object.
#[test]
fn the_record_that_keeps_an_object_goes_before_what_the_object_is_bound_to() {
    assert_eq!(play(1_735_526, &Mutex::default()), None);
}

/// A read finds that a delete ahead of a replacement took a look-alike's object, whose dependant is a lookup.
#[test]
fn a_watched_record_whose_object_is_gone_leaves_as_in_a_refresh() {
    assert_eq!(play(1_703_995, &Mutex::default()), None);
}

/// The retry of a cut-off create is under way, and has no use for the object that is bound to what goes.
#[test]
fn an_unclaimed_orphan_goes_ahead_of_a_replacement_while_its_resource_is_created() {
    assert_eq!([1_809_777, 1_838_289].map(|seed| play(seed, &Mutex::default())), [None, None]);
}

/// The plan replaces a provider, which the update then finds it can keep with the setting that it ignores.
#[test]
fn a_provider_that_is_kept_under_a_plan_keeps_its_ignored_settings() {
    assert_eq!(play(1_897_712, &Mutex::default()), None);
}

/// A replaced provider goes ahead of a replacement, and its successor is then renamed.
#[test]
fn a_record_follows_its_removed_provider_to_a_successor_with_another_name() {
    assert_eq!(play(1_991_575, &Mutex::default()), None);
}

/// A provider is asked what it can reach, and is then replaced delete-first by one in another region.
#[test]
fn what_a_provider_could_reach_is_asked_again_once_it_is_replaced() {
    assert_eq!(play(2_020_524, &Mutex::default()), None);
}

/// A delete-first replacement comes to a dependant before the program has said that it retains it.
#[test]
fn a_dependant_that_the_plan_retains_does_not_go_ahead() {
    assert_eq!(play(2_043_358, &Mutex::default()), None);
}

/// In the first two, a destroy's program makes a parent need its child. In the last, an unanswered create ties two objects.
#[test]
fn deletes_have_no_right_order_in_a_new_circle_or_by_an_unseen_tie() {
    assert_eq!(
        [2_040_466, 2_105_897, 2_054_476].map(|seed| play(seed, &Mutex::default())),
        [None, None, None]
    );
}

/// A replacement may have overwritten the object, and the run that takes it back is abandoned before its update.
#[test]
fn the_update_of_an_object_that_is_taken_back_stays_due() {
    assert_eq!(play(2_191_603, &Mutex::default()), None);
}

/// The preview keeps the object for an older record, and in the update only a table could show that it is the new one's.
#[test]
fn a_plan_that_retains_an_object_stops_its_delete() {
    assert_eq!(play(2_109_020, &Mutex::default()), None);
}

/// The plan creates the resource, and excludes the replaced object that the update then takes back.
#[test]
fn an_object_that_the_plan_leaves_out_may_be_taken_back() {
    assert_eq!(play(2_218_494, &Mutex::default()), None);
}

/// A record leaves ahead of its replacement, and another keeps the object that it has bound.
#[test]
fn a_keeper_learns_the_ties_of_a_record_that_leaves_early() {
    assert_eq!(play(2_277_212, &Mutex::default()), None);
}

/// The provider is not targeted, and its config is unknown in the preview.
#[test]
fn a_plan_knows_a_provider_that_only_the_update_renames() {
    assert_eq!(play(2_348_866, &Mutex::default()), None);
}
