//! References to providers that the state lacks.
//!
//! The wrong provider would look for an object in another region or account, so there is little guessing here.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use purlin_core::value::same_properties;
use purlin_core::{Diagnostic, Error, ProviderRef, Record, Result, Snapshot, Urn, count_of, err};

use super::Draft;

/// What is known about lost providers from outside the state.
#[derive(Default)]
pub struct ProviderHints {
    /// Their records in earlier versions of the stack.
    pub former: HashMap<ProviderRef, Arc<Record>>,
    /// Those that the user has picked to stand in, one for each package.
    pub chosen: Vec<Urn>,
}

/// The providers that records name, and that the state lacks.
pub fn lost_providers(snapshot: &Snapshot) -> HashSet<ProviderRef> {
    let providers = snapshot.records.iter().filter(|record| record.type_token.is_provider());
    let present: HashSet<_> = providers.map(|record| record.as_provider()).collect();
    let named = snapshot.records.iter().filter_map(|record| record.provider.clone());
    named.filter(|provider| !present.contains(provider)).collect()
}

impl Draft {
    pub(super) fn find_providers(&mut self, hints: &ProviderHints) -> Result<()> {
        let mut providers: Vec<_> =
            self.records.iter().filter(|record| record.type_token.is_provider()).cloned().collect();
        check_choices(&hints.chosen, &providers)?;
        self.restore_providers(hints, &mut providers);

        let present: HashSet<_> = providers.iter().map(Record::as_provider).collect();
        let mut stranded: BTreeMap<(String, String), Vec<Urn>> = BTreeMap::new();
        for record in &mut self.records {
            let needs_one = record.has_object() && !record.pending_replacement;
            if record.provider.as_ref().map_or(!needs_one, |provider| present.contains(provider)) {
                continue;
            }
            match (stand_in(record, &providers, &hints.chosen), record.provider.clone()) {
                (Some((provider, reason)), _) => {
                    self.log
                        .fix(&record.urn, format!("use the provider {}, {reason}", provider.as_provider()));
                    record.provider = Some(provider.as_provider());
                }
                (None, Some(lost)) if needs_one => {
                    let key = (lost.to_string(), record.type_token.package().to_owned());
                    stranded.entry(key).or_default().push(record.urn.clone());
                }
                (None, Some(lost)) => {
                    let deed = format!("drop its provider {lost}, which is gone: it has no object");
                    self.log.fix(&record.urn, deed);
                    record.provider = None;
                }
                // Pulumi takes such a state, so it does not stand in the way of the other repairs.
                (None, None) => self.log.warnings.push(
                    Diagnostic::warning("it names no provider, so purlin cannot refresh or delete it")
                        .hint(way_out(record.type_token.package(), &providers))
                        .about(&record.urn),
                ),
            }
        }
        Error::gather(stranded.into_iter().map(|((lost, package), users)| {
            let listed: String = users.iter().map(|urn| format!("\n{urn}")).collect();
            let users = count_of(users.len(), "resource");
            err!("the provider {lost} is gone, and nothing shows which other can reach its {users}:{listed}")
                .hint(way_out(&package, &providers))
        }))
    }

    fn restore_providers(&mut self, hints: &ProviderHints, providers: &mut Vec<Record>) {
        let named: Vec<_> = self.records.iter().filter_map(|record| record.provider.as_ref()).collect();
        let mut restored = Vec::new();
        for former in named.into_iter().filter_map(|provider| hints.former.get(provider)) {
            let serves = |other: &Record| {
                (other.type_token == former.type_token && other.id == former.id)
                    || (other.urn == former.urn && same_properties(&other.inputs, &former.inputs))
            };
            if !providers.iter().any(serves) {
                let condemned = providers.iter().any(|other| other.urn == former.urn && !other.condemned);
                let record = Record { condemned, provider: None, ..Record::clone(former) };
                let deed =
                    format!("restore it, with the id {}, from the stack's history", record.id_or_empty());
                self.log.fix(&record.urn, deed);
                providers.push(record.clone());
                restored.push(record);
            }
        }
        self.records.extend(restored);
    }
}

fn check_choices(chosen: &[Urn], providers: &[Record]) -> Result<()> {
    let mut packages = HashSet::new();
    Error::gather(chosen.iter().filter_map(|urn| {
        match providers.iter().find(|provider| provider.urn == *urn && !provider.condemned) {
            None => Some(
                err!("the stack has no provider {urn}")
                    .hint("`purlin stack export` shows the stack's providers"),
            ),
            Some(provider) => (!packages.insert(provider.type_token.package())).then(|| {
                err!("two providers are given for `{}`", provider.type_token.package())
                    .hint("give one --provider for each package")
            }),
        }
    }))
}

/// Picks a provider in place of a lost one, by the surest sign that fits. Also returns the reason.
fn stand_in<'a>(
    record: &Record,
    providers: &'a [Record],
    chosen: &[Urn],
) -> Option<(&'a Record, &'static str)> {
    let only = |fits: &dyn Fn(&Record) -> bool, reason| {
        let is_kin = |provider: &&Record| provider.type_token.package() == record.type_token.package();
        let mut fitting = providers.iter().filter(is_kin).filter(|provider| fits(provider));
        fitting.next().filter(|_| fitting.next().is_none()).map(|provider| (provider, reason))
    };
    let live = |fits: &dyn Fn(&Urn) -> bool, reason| {
        only(&|provider| !provider.condemned && fits(&provider.urn), reason)
    };
    let lost = record.provider.as_ref();
    let was_default = lost.is_none_or(|lost| lost.urn.is_default_provider());
    only(
        &|provider| lost.is_some_and(|lost| provider.id.as_ref() == Some(&lost.id)),
        "which has the id that it names",
    )
    .or_else(|| live(&|urn| chosen.contains(urn), "as --provider says"))
    .or_else(|| live(&|urn| lost.is_some_and(|lost| lost.urn == *urn), "which has the URN that it names"))
    .or_else(|| live(&|urn| was_default && urn.is_default_provider(), "the package's only default one"))
}

fn way_out(package: &str, providers: &[Record]) -> String {
    let by_hand = "copy the provider's record from a backup into `purlin stack export`, \
                   load that with `purlin stack import --force`, and repair again";
    let others = providers.iter().filter(|other| other.type_token.package() == package && !other.condemned);
    let flags: Vec<_> = others.map(|other| format!("--provider {}", other.urn.quoted())).collect();
    if flags.is_empty() {
        by_hand.into()
    } else {
        format!("if it has the same account and region, add {}; otherwise {by_hand}", flags.join(" or "))
    }
}
