use std::sync::Arc;

use purlin_core::{Properties, Record, Snapshot, TypeToken, Urn, json};

pub fn urn(name: &str) -> Urn {
    Urn::from_parts("dev", "demo", "lab:index:Thing", name)
}

pub fn thing(name: &str, dependencies: &[&str]) -> Record {
    let mut record = Record::new(urn(name), TypeToken::parse("lab:index:Thing").unwrap(), true);
    record.id = Some(format!("{name}-1"));
    record.dependencies = dependencies.iter().map(|name| urn(name)).collect();
    record
}

pub fn child(name: &str, parent: &str) -> Record {
    Record { parent: Some(urn(parent)), ..thing(name, &[]) }
}

pub fn snapshot<const N: usize>(records: [Record; N]) -> Snapshot {
    Snapshot { records: records.map(Arc::new).into(), pending: Vec::new() }
}

/// Each record as `name<-needs`, in order.
pub fn outline(snapshot: &Snapshot) -> String {
    let line = |record: &Arc<Record>| {
        let needs: String = record.edges().map(|(_, urn)| format!("<-{}", urn.name())).collect();
        format!("{}{}{needs}", record.urn.name(), if record.condemned { "!" } else { "" })
    };
    snapshot.records.iter().map(line).collect::<Vec<_>>().join(" ")
}

pub fn object(text: &str) -> Properties {
    json::decode_properties(text.parse().unwrap()).unwrap()
}
