//! The verdict on a record that goes and another of its family. Their place is not known to differ.

use purlin_core::identity::{Address, Identity, Nature};
use purlin_core::provider::Object;
use purlin_core::{Properties, Record, Value};

use super::signs::{self, Leaves, agree, has, includes, leaves};
use super::{DYNAMIC_CODE, Described, Place};

fn different(reason: &str) -> Identity {
    Identity::Different(reason.into())
}

/// The verdict for evidence that proves two objects the same only if their providers point at one place.
fn same_within(place: &Place, reason: &str) -> Identity {
    if *place == Place::Same {
        Identity::Same(reason.into())
    } else {
        Identity::Unsure(format!("{reason}, and their providers may point at one place"))
    }
}

/// `None` where adapters have no facts, so that the provider must be asked.
pub fn by_facts(going: &Described, other: &Described, place: &Place) -> Option<Identity> {
    let same_id = going.has_id_of(other);
    let addresses = match (&going.facts.address, &other.facts.address) {
        (Some(Address::Arn(a)), Some(Address::Arn(b))) => Some((a == b, true)),
        (Some(Address::Terraform(a)), Some(Address::Terraform(b))) => Some((a == b, false)),
        _ => None,
    };
    // An ARN has the account and the region in it, but that of an unknown type may be its parent's.
    let (shares_arn, shares_identity) =
        (same_id && addresses == Some((true, true)), addresses == Some((true, false)));
    let natures = (&going.facts.nature, &other.facts.nature);
    Some(match natures {
        // A command with no `delete` has no object to lose, but it may take over that of one which had.
        (Nature::Scripted(texts), Nature::Virtual)
            if going.record.urn != other.record.urn
                && other.facts.members.iter().any(|text| texts.contains(text)) =>
        {
            Identity::Unsure("they run the same command".into())
        }
        (Nature::Virtual, _) | (_, Nature::Virtual) => different("one of them has no object"),
        (Nature::Part, _) | (_, Nature::Part) => different("each owns a part of its own"),
        (Nature::Scripted(a), Nature::Scripted(b)) if a.iter().any(|text| b.contains(text)) => {
            if going.record.urn == other.record.urn {
                different("its provider asks for the new command ahead of the old one's delete")
            } else {
                Identity::Unsure("they run the same command".into())
            }
        }
        (Nature::Scripted(_), _) | (_, Nature::Scripted(_)) => different("their commands differ"),
        (Nature::Named(Some(a)), Nature::Named(Some(b))) if a != b && !shares_arn && !shares_identity => {
            if overlap(going, other, &Place::Same) != Overlap::None {
                Identity::Unsure("some of what they grant is the same".into())
            } else {
                different("their names differ")
            }
        }
        _ if shares_arn && *place == Place::OtherEndpoint => same_within(place, "they have one ARN"),
        _ if shares_arn => Identity::Same("they have one ARN".into()),
        (Nature::Named(Some(_)), Nature::Named(Some(_))) if same_id => {
            same_within(place, "they have one name")
        }
        _ if addresses.is_some_and(|(is_equal, _)| !is_equal) => {
            different("the cloud has an address for each")
        }
        _ if shares_identity => same_within(place, "their provider gives them one identity"),
        (Nature::Named(Some(_)), Nature::Named(Some(_))) => same_within(place, "they have one name"),
        (Nature::Minted, Nature::Minted) if same_id => same_within(place, "they have one id"),
        (Nature::Minted, Nature::Minted) => different("the cloud made an id for each"),
        _ if other.record.external && same_id => same_within(place, "it is looked up by this id"),
        _ if other.record.external => different("another id is looked up"),
        _ => return None,
    })
}

/// How much of what one record grants another is proved to grant too. A delete takes that away from both.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Overlap {
    None,
    Part,
    Whole,
}

pub fn overlap(going: &Described, other: &Described, place: &Place) -> Overlap {
    let members = &going.facts.members;
    match members.iter().filter(|member| other.facts.members.contains(member)).count() {
        _ if *place != Place::Same => Overlap::None,
        0 => Overlap::None,
        shared if shared == members.len() => Overlap::Whole,
        _ => Overlap::Part,
    }
}

/// A record, and its object as a provider that really looks has just found it.
#[derive(Clone, Copy)]
pub struct Reading<'a> {
    pub record: &'a Record,
    pub found: &'a Object,
}

impl Reading<'_> {
    /// The inputs that `other` lacks or has otherwise.
    fn inputs_beyond(&self, other: &Reading<'_>) -> Leaves<'_> {
        let (mut inputs, theirs) = (leaves(&self.record.inputs), leaves(&other.record.inputs));
        inputs.retain(|path, value| !has(&theirs, path, value));
        inputs
    }

    /// Whether the object has lost all that only this record asked for, to what the other one asked for.
    fn is_overwritten_by(&self, other: &Reading<'_>) -> bool {
        let (then, now) = (leaves(&self.record.outputs), leaves(&self.found.outputs));
        let (beyond, theirs) = (self.inputs_beyond(other), leaves(&other.record.inputs));
        let is_lost = |(path, value): (_, &&Value)| {
            let is_theirs = now.get(path).map_or(!theirs.contains_key(path), |now| has(&theirs, path, now));
            has(&then, path, value) && is_theirs
        };
        !beyond.is_empty() && beyond.iter().all(is_lost)
    }
}

/// For a type that no adapter knows, whose provider can read.
pub fn by_reads(going: Reading<'_>, other: Reading<'_>, place: &Place) -> Identity {
    let place = place_of_code(going.record, other.record, place);
    let outputs = |reading: Reading<'_>, is_shown: &dyn Fn(&str) -> bool| -> Properties {
        let shown = reading.found.outputs.iter().filter(|(key, _)| is_shown(key));
        shown.map(|(key, value)| (key.clone(), value.clone())).collect()
    };
    let agree_in =
        |is_shown: &dyn Fn(&str) -> bool| agree(&outputs(going, is_shown), &outputs(other, is_shown));
    let looks_alike = agree_in(&|key| key != "id");
    let is_overwritten = going.is_overwritten_by(&other) || other.is_overwritten_by(&going);
    if going.record.id != other.record.id {
        let finds_other = going.found.id.is_some() && going.found.id == other.record.id;
        return if finds_other || looks_alike && is_overwritten {
            same_within(&place, "a read of one finds the other")
        } else {
            different("a read finds an object for each")
        };
    }
    // Outputs such as counters may move between two reads.
    let is_input = |key: &str| going.record.inputs.contains_key(key) || other.record.inputs.contains_key(key);
    let agrees_in_inputs = agree_in(&is_input);
    let beyond = going.inputs_beyond(&other);
    let reads_back_alike =
        going.found.inputs.as_ref().zip(other.found.inputs.as_ref()).is_some_and(|(a, b)| {
            // An input that the provider does not read back may be just what tells the two apart.
            agree(a, b) && beyond.keys().all(|path| path.first_key().is_some_and(|key| a.contains_key(key)))
        });
    if is_overwritten && agrees_in_inputs || looks_alike && (beyond.is_empty() || reads_back_alike) {
        same_within(&place, "reads of both find one object")
    } else if looks_alike {
        Identity::Unsure("reads of both find one object, of which each may own only a part".into())
    } else if agrees_in_inputs && (beyond.is_empty() || reads_back_alike) {
        Identity::Unsure("they have one id and the same inputs, though not the same outputs".into())
    } else {
        different("a read finds an object for each")
    }
}

/// For a type that no adapter knows, without a read. `None` leaves it to the provider's diff.
pub fn by_records(going: &Record, other: &Record, place: &Place) -> Option<Identity> {
    let place = place_of_code(going, other, place);
    let (is_made, same_inputs) = (other.id.is_some(), agree(&going.inputs, &other.inputs));
    let parts = signs::spelled_in_id(going);
    if !parts.is_empty() {
        if !includes(&leaves(&other.inputs), &parts) {
            return Some(different("their ids are made of inputs that differ"));
        }
        if !is_made || going.id == other.id {
            // With equal inputs and outputs, the provider's delete would get the same request from either record.
            let are_copies = same_inputs && (!is_made || agree(&going.outputs, &other.outputs));
            return Some(if are_copies {
                same_within(&place, "they have one id and the same inputs")
            } else {
                Identity::Unsure(format!("both have the id {}", going.id_or_empty()))
            });
        }
    }
    if going.id == other.id && signs::looks_generated(going.id_or_empty()) {
        Some(Identity::Unsure(format!("both have the id {}", going.id_or_empty())))
    } else if going.urn == other.urn {
        Some(different("its provider asks for the new one beside the old"))
    } else {
        same_inputs.then(|| Identity::Unsure("they have the same inputs".into()))
    }
}

/// A dynamic provider's code may embed a server's address, so the code counts as part of the provider's config.
pub fn is_one_place(a: &Record, b: &Record, place: &Place) -> bool {
    let [a, b] = [a, b].map(|record| record.inputs.get(DYNAMIC_CODE).map(|code| &code.kind));
    *place == Place::Same && a == b
}

fn place_of_code(a: &Record, b: &Record, place: &Place) -> Place {
    if is_one_place(a, b, place) { Place::Same } else { Place::Unsure }
}
