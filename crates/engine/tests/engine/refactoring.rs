//! Renames without an alias, and records that share an id.

use purlin_engine::Operation;

use crate::program::*;
use crate::world::*;

fn upsert(own: &str) -> Thing {
    Thing { key: "shared".into(), ..of_kind(Kind::Upsert, own) }
}

#[test]
fn a_rename_whose_create_is_an_upsert_deletes_nothing_and_suggests_an_alias() {
    for size in [0, 1] {
        let world = deployed(&[upsert("a")]);
        world.run(up(&[Thing { size, ..upsert("b") }]));
        world.check("create b", "shared");
        assert!(world.facts().warnings.concat().contains("give `b` the option `aliases`"));
    }
}

#[test]
fn a_replacement_that_is_an_upsert_keeps_its_object() {
    let world = deployed(&[upsert("a")]);
    world.run(up(&[Thing { fixed: 1, ..upsert("a") }]));
    world.check("create a", "shared");
}

#[test]
fn an_object_with_two_records_is_deleted_once_when_both_go() {
    let world = deployed(&[upsert("a"), upsert("b")]);
    world.run(Operation::Destroy(None));
    assert_eq!((world.calls().matches("delete").count(), world.recorded()), (1, String::new()));
}

#[test]
fn the_same_id_in_another_region_is_another_object() {
    let things = |own, fixed| {
        [Thing { fixed, ..of_kind(Kind::Provider, "p") }, Thing { provider: name("p"), ..upsert(own) }]
    };
    let world = deployed(&things("a", 0));
    world.run(up(&things("b", 1)));
    world.check("create b, delete a", "shared");
}

#[test]
fn an_id_that_every_object_has_spares_none() {
    let world = deployed(&[of_kind(Kind::Faceless, "a"), of_kind(Kind::Faceless, "b")]);
    world.run(up(&[of_kind(Kind::Faceless, "b")]));
    world.check("delete a", "none");
}

#[test]
fn a_preview_says_what_looks_like_a_rename() {
    let world = deployed(&[thing("a")]);
    for (size, warnings) in [(0, 1), (1, 0)] {
        world.preview(up(&[Thing { size, ..thing("b") }]));
        assert_eq!(world.facts().warnings.concat().matches("looks like a rename").count(), warnings);
    }
}
