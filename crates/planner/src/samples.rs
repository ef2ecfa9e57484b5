//! Valid states, by hand and at random, with a root and providers as real ones have.

use std::sync::Arc;

use proptest::prelude::*;
use proptest::sample::Index;
use purlin_core::value::properties;
use purlin_core::{Record, Snapshot, StackRef, TypeToken, Urn};

use crate::fixtures::thing;

pub fn stack(name: &str) -> StackRef {
    StackRef::new("demo", name).unwrap()
}

pub fn root() -> Record {
    Record::new(Urn::root(&stack("dev")), TypeToken::root(), false)
}

pub fn provider(name: &str, region: &str) -> Record {
    let token = TypeToken::provider("lab").unwrap();
    let record = Record::new(Urn::new(&stack("dev"), None, token.as_str(), name), token, true);
    Record { id: Some(format!("{name}-{region}")), inputs: properties([("region", region.into())]), ..record }
}

/// A thing with the URN that its parent gives it.
pub fn under(parent: &Record, name: &str, provider: &Record) -> Record {
    let urn = Urn::new(&stack("dev"), Some(&parent.urn), "lab:index:Thing", name);
    Record {
        urn,
        parent: Some(parent.urn.clone()),
        provider: Some(provider.as_provider()),
        ..thing(name, &[])
    }
}

pub fn named<'a>(snapshot: &'a Snapshot, name: &str) -> &'a Record {
    snapshot.records.iter().find(|record| record.urn.name() == name).unwrap()
}

pub fn valid_states() -> impl Strategy<Value = Snapshot> {
    prop::collection::vec((0..8_u8, any::<u8>(), any::<[Index; 6]>()), 1..14).prop_map(|draws| {
        let mut records = vec![root(), provider("default", "home")];
        for (number, (kind, edges, picks)) in draws.into_iter().enumerate() {
            let mut record = draw_record(&records, number, kind, picks);
            let target = |bit: usize| (edges >> bit & 1 == 1).then(|| picks[bit].get(&records).urn.clone());
            record.dependencies = target(0).into_iter().chain(target(1)).collect();
            record.property_dependencies.extend(target(1).map(|urn| ("value".to_owned(), vec![urn])));
            record.deleted_with = target(2);
            record.replace_with = target(3).into_iter().collect();
            record.protect = edges >> 4 & 3 == 0;
            records.push(record);
        }
        Snapshot { records: records.into_iter().map(Arc::new).collect(), pending: Vec::new() }
    })
}

fn draw_record(earlier: &[Record], number: usize, kind: u8, picks: [Index; 6]) -> Record {
    let providers: Vec<_> = earlier.iter().filter(|record| record.type_token.is_provider()).collect();
    let (name, other) = (format!("r{number}"), picks[4].get(earlier));
    let child = under(other, &name, providers[picks[5].index(providers.len())]);
    match kind {
        0 => Record { custom: false, id: None, provider: None, ..child },
        1 => {
            let record = provider(&name, "away");
            let urn = Urn::new(&stack("dev"), Some(&other.urn), record.type_token.as_str(), &name);
            Record { urn, parent: child.parent, ..record }
        }
        2 if other.custom => Record { condemned: true, id: child.id, ..other.clone() },
        _ => child,
    }
}
