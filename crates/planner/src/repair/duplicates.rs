//! Several live records under one URN.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};

use purlin_core::{Diagnostic, Record, Urn};

use super::{Draft, Log};

impl Draft {
    /// The record that changed last keeps the URN, and with it the dependants.
    pub(super) fn separate_duplicates(&mut self) {
        let mut taken: HashSet<_> = self.records.iter().map(|record| record.urn.clone()).collect();
        let mut copies: BTreeMap<Urn, Vec<usize>> = BTreeMap::new();
        for (position, record) in self.records.iter().enumerate().filter(|(_, record)| !record.condemned) {
            copies.entry(record.urn.clone()).or_default().push(position);
        }
        let mut dropped = HashSet::new();
        for mut positions in copies.into_values().filter(|positions| positions.len() > 1) {
            positions.sort_by_key(|position| Reverse(claim(&self.records[*position])));
            let keeper = self.records[positions[0]].clone();
            let mut kept = vec![positions[0]];
            for position in positions.into_iter().skip(1) {
                let record = self.records[position].clone();
                if let Some(twin) = kept.iter().find(|kept| adds_nothing(&record, &self.records[**kept])) {
                    self.records[*twin].protect |= record.protect;
                    self.records[*twin].retain_on_delete |= record.retain_on_delete;
                    self.log.fix(&record.urn, "drop a second record, which stands for no other object");
                    dropped.insert(position);
                    continue;
                }
                kept.push(position);
                if record.type_token.is_provider() {
                    // The form that a provider has while its resources move to its successor.
                    self.records[position].condemned = true;
                    let deed = format!("mark the one with the id {} as replaced", record.id_or_empty());
                    self.log.fix(&record.urn, deed);
                } else {
                    set_aside(&mut self.records[position], &keeper, &mut taken, &mut self.log);
                }
            }
        }
        let records = std::mem::take(&mut self.records).into_iter().enumerate();
        self.records = records.filter(|(at, _)| !dropped.contains(at)).map(|(_, record)| record).collect();
    }
}

fn exists(record: &Record) -> bool {
    record.custom && !record.pending_replacement
}

/// Without its `Z`, a time sorts as text however many decimals it has.
fn claim(record: &Record) -> (bool, Option<&str>) {
    let changed = record.modified.as_ref().or(record.created.as_ref());
    (exists(record), changed.map(|time| time.trim_end_matches('Z')))
}

/// Whether a record stands for no object beyond `kept`. Ids alone cannot tell: some providers use one id for all.
fn adds_nothing(record: &Record, kept: &Record) -> bool {
    if record.type_token.is_provider() {
        return kept.type_token.is_provider() && record.id == kept.id;
    }
    let same_place =
        (&record.id, &record.provider, record.external) == (&kept.id, &kept.provider, kept.external);
    !exists(record) || (same_place && record.inputs == kept.inputs && record.outputs == kept.outputs)
}

/// Renames a duplicate. No program declares the new name, so its options decide what the next update does with it.
fn set_aside(record: &mut Record, keeper: &Record, taken: &mut HashSet<Urn>, log: &mut Log) {
    let (mut name, mut number) = (format!("{}-duplicate", keeper.urn.name()), 1);
    while !taken.insert(keeper.urn.with_name(&name)) {
        number += 1;
        name = format!("{}-duplicate-{number}", keeper.urn.name());
    }
    record.urn = keeper.urn.with_name(&name);
    record.retain_on_delete |= record.id == keeper.id;
    let renaming = format!("rename a second record (id {}) to `{name}`", record.id_or_empty());
    if (&record.id, &record.provider) == (&keeper.id, &keeper.provider) {
        return log.fix(&keeper.urn, format!("{renaming}, and set retainOnDelete on it: they share the id"));
    }
    record.protect = true;
    let deed = format!("{renaming}, and protect it; the id {} keeps the name", keeper.id_or_empty());
    log.fix(&keeper.urn, deed);
    let hint = format!(
        "declare it in the program; or run purlin state unprotect {0} so that an update removes it; \
         or run purlin state delete --force {0} to forget it",
        record.urn.quoted()
    );
    let message = format!("`{name}` may be a second object, and updates will refuse to delete it");
    log.warnings.push(Diagnostic::warning(message).hint(hint));
}
