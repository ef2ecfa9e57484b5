//! What is known of the object behind a record. It goes by token, and so serves both kinds of plugin.

mod arn;
pub mod command;
mod file;
mod kubernetes;
mod name;
mod table;
#[cfg(test)]
mod tests;

use std::path::PathBuf;

use purlin_config::identity::{Declarations, NamePart, ObjectKind, Rule};
use purlin_core::identity::{Address, Facts, Location, Nature, ObjectKey, Reach};
use purlin_core::schema::short_token;
use purlin_core::{Record, Value};
use purlin_launch::is_dynamic_package;
use purlin_terraform::aws;

use self::arn::Arn;
pub use self::file::join_built_in_files;
pub use self::name::BETWEEN_PARTS;
use self::name::Name;
use self::table::{Entry, Force};
use crate::{HostOptions, builtin};

/// Whether purlin knows the package's types, all of which can then be read.
pub fn is_tabled(package: &str) -> bool {
    table::covers(package)
}

pub fn locate(provider: &Record) -> Location {
    let package = provider.type_token.package();
    let is_local =
        [builtin::PACKAGE, command::PACKAGE, file::PACKAGE].contains(&package) || is_dynamic_package(package);
    match package {
        aws::PACKAGE => aws::locate(provider),
        kubernetes::PACKAGE => kubernetes::locate(provider),
        _ => Location { service: is_local.then(String::new), ..Location::default() },
    }
}

/// For every package but `purlin`.
pub struct Identifier {
    declarations: Declarations,
    /// Where plugins run, and so what their relative paths start from.
    program_dir: PathBuf,
    /// `None` away from a program.
    project: Option<String>,
}

impl Identifier {
    pub fn new(options: &HostOptions) -> Self {
        Self {
            declarations: options.identity.clone(),
            program_dir: options.program_dir.clone(),
            project: options.setup.as_ref().map(|setup| setup.codebase.project.name.clone()),
        }
    }

    pub fn identify(&self, record: &Record) -> Facts {
        if !record.has_object() {
            return Facts::unknown(record);
        }
        let token = short_token(record.type_token.as_str());
        let known = self.built_in_knowledge(&token, record);
        let mut rules = self.declarations.get(&token).into_iter().flatten().enumerate();
        let Some((position, rule)) = rules.find(|(_, rule)| name::fits(&rule.names, record)) else {
            return known;
        };
        // Two rules for one type describe two kinds of object.
        let family = rule.family.clone().unwrap_or_else(|| format!("{token} {position}"));
        let (nature, _) = nature_of(rule, record);
        Facts { family, nature, reach: rule.reach, address: None, members: Vec::new(), ..known }
    }

    /// Whether the record's relative paths start from this program's folder.
    fn is_here(&self, record: &Record) -> bool {
        self.project.as_ref().is_none_or(|name| name == record.urn.project())
    }

    fn built_in_knowledge(&self, token: &str, record: &Record) -> Facts {
        let package = record.type_token.package();
        if let Some(entry) = table::find(package, token) {
            return match package {
                file::PACKAGE => self.identify_file(entry, record),
                _ => by_table(entry, record),
            };
        }
        let by_rule = match package {
            crate::pulumi::PACKAGE => Some(Facts { nature: Nature::Virtual, ..Facts::unknown(record) }),
            command::PACKAGE => self.identify_command(token, record),
            kubernetes::PACKAGE => kubernetes::identify(record),
            // What a user's own code calls `arn` may be any object's.
            _ if is_dynamic_package(package) => Some(Facts::unknown(record)),
            _ => None,
        };
        by_rule.unwrap_or_else(|| without_table(record))
    }
}

/// Also returns an ARN that stood for one of the names.
fn nature_of(rule: &Rule, record: &Record) -> (Nature, Option<String>) {
    match rule.kind {
        ObjectKind::Named => match name::of(&rule.names, record) {
            Some(Name { text, arn }) => (Nature::Named(Some(text)), arn),
            None => (Nature::Named(None), None),
        },
        ObjectKind::Minted => (Nature::Minted, None),
        ObjectKind::Part => (Nature::Part, None),
        ObjectKind::Virtual => (Nature::Virtual, None),
    }
}

fn by_table(entry: &Entry, record: &Record) -> Facts {
    let text_of = |parts: &[NamePart]| name::of(parts, record).map(|name| name.text);
    let (nature, parents_arn) = entry.rule.as_ref().map(|rule| nature_of(rule, record)).unwrap_or_default();
    let container = |(family, parts): &(String, Vec<NamePart>)| {
        Some(ObjectKey { family: family.clone(), name: text_of(parts)? })
    };
    let mut facts = Facts {
        family: entry.family.clone(),
        nature,
        reach: entry.reach,
        address: entry.address.as_deref().and_then(text_of).map(Address::Terraform),
        account: entry.account.as_deref().and_then(|key| name::text(record, key)).map(str::to_owned),
        region: None,
        members: entry.rule.as_ref().map(|rule| name::members(&rule.names, record)).unwrap_or_default(),
        containers: entry.within.iter().filter_map(container).collect(),
        deletes_contents: match &entry.force {
            None => false,
            Some(Force::Always(always)) => *always,
            Some(Force::Flag(key)) => name::may_be_set(record, key),
        },
        folder: None,
        serial: kubernetes::uid(record),
    };
    let own_arn = entry.arn.as_ref().and_then(|key| record.outputs.get(key)?.as_str());
    add_place(&mut facts, record, own_arn, parents_arn.as_deref());
    facts
}

fn without_table(record: &Record) -> Facts {
    // An ARN that the program passed in is some other object's.
    let is_input =
        |arn: &str| record.inputs.values().any(|input| input.any(&|value| value.as_str() == Some(arn)));
    let own_arn = record.outputs.get("arn").and_then(Value::as_str).filter(|arn| !is_input(arn));
    let mut facts = Facts::unknown(record);
    add_place(&mut facts, record, own_arn, None);
    facts
}

/// Fills in the address, the account and the region, as far as the record says them.
fn add_place(facts: &mut Facts, record: &Record, own_arn: Option<&str>, parents_arn: Option<&str>) {
    let is_aws = record.type_token.package() == aws::PACKAGE;
    let own_arn = own_arn.and_then(Arn::parse);
    if let Some(arn) = own_arn.filter(Arn::is_unique) {
        facts.address = Some(Address::Arn(arn.text.to_owned()));
    }
    for arn in own_arn.into_iter().chain(parents_arn.and_then(Arn::parse)) {
        fill(&mut facts.account, arn.account);
        fill(&mut facts.region, arn.region);
    }
    if is_aws {
        fill(&mut facts.region, name::text(record, "region"));
    }
    // A resource identity spells a name as the program did, so two that differ may still name one object.
    let lacks_address = facts.address.is_none() && matches!(facts.nature, Nature::Unknown | Nature::Minted);
    let lacks_account = is_aws && facts.account.is_none() && facts.reach != Reach::World;
    if (lacks_address || lacks_account)
        && let Some(mut identity) = purlin_terraform::stored_identity(&record.outputs)
    {
        if is_aws {
            fill(&mut facts.account, identity.remove("account_id").as_ref().and_then(|id| id.as_str()));
            fill(&mut facts.region, identity.remove("region").as_ref().and_then(|region| region.as_str()));
        }
        if lacks_address && !identity.is_empty() {
            facts.address = serde_json::to_string(&identity).ok().map(Address::Terraform);
        }
    }
    if facts.reach != Reach::Region {
        facts.region = None;
    }
    if facts.reach == Reach::World {
        facts.account = None;
    }
}

fn fill(slot: &mut Option<String>, text: Option<&str>) {
    if slot.is_none() {
        *slot = text.map(str::to_owned);
    }
}
