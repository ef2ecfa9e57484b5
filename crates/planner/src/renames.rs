//! Spots the deletes and creates of a preview that together look like a rename, a move or both.

use std::collections::{BTreeMap, HashMap, HashSet};

use purlin_core::journal::RecordId;
use purlin_core::program::AliasSyntax;
use purlin_core::record::Edge;
use purlin_core::{Diagnostic, Kind, Properties, Record, Urn, Value, count_of, quoted};

use crate::Ledger;
use crate::identity::is_private;

/// Among this many lookalikes the nearest name is sought, which keeps the work for each create bounded.
const MOST_COMPARED: usize = 64;

/// A resource that would be created, with the inputs that the program gave it.
pub struct Newcomer {
    pub id: RecordId,
    pub given: Properties,
}

/// One warning for each rename, however many children go with it.
pub fn warnings(
    ledger: &Ledger,
    created: &[Newcomer],
    deleted: &[RecordId],
    syntax: AliasSyntax,
) -> Vec<Diagnostic> {
    let is_new: HashSet<_> = created.iter().map(|newcomer| newcomer.id).collect();
    let mut unclaimed: HashSet<_> = deleted.iter().copied().collect();
    let mut formers = pair_objects(ledger, created, deleted, &mut unclaimed);
    let parent_of = |id| ledger.edges(id).find(|(edge, _)| *edge == Edge::Parent).map(|(_, parent)| parent);

    // Parents are paired through their children. A component with no objects below it costs nothing to create again.
    for (mut new, mut old) in formers.clone() {
        while let Some(parents) = parent_of(new).zip(parent_of(old)) {
            (new, old) = parents;
            let are_groups = !ledger.record(new).custom && !ledger.record(old).custom;
            if !are_groups || !is_new.contains(&new) || formers.contains_key(&new) || !unclaimed.remove(&old)
            {
                break;
            }
            formers.insert(new, old);
        }
    }

    let follows =
        |new| parent_of(new).filter(|parent| formers.get(parent).copied() == parent_of(formers[&new]));
    let follows = |new| follows(new).filter(|parent| formers.contains_key(parent));
    let mut families: BTreeMap<RecordId, Vec<RecordId>> = BTreeMap::new();
    for new in formers.keys() {
        let head = std::iter::successors(Some(*new), |member| follows(*member)).last().unwrap_or(*new);
        families.entry(head).or_default().push(*new);
    }
    let urns = |new: RecordId| (&ledger.record(formers[&new]).urn, &ledger.record(new).urn);
    let warning = |(head, members): (RecordId, Vec<RecordId>)| {
        let ((old, new), below) = (urns(head), members.len() - 1);
        let needs_alias =
            |member: &RecordId| follows(*member).is_none_or(|parent| !inherits(urns(*member), urns(parent)));
        let renamed = members.iter().copied().filter(needs_alias).map(urns);
        let advice = Vec::from_iter(renamed.map(|(old, new)| alias_advice(old, new, syntax)));
        let mut hint = format!("to keep what exists, {}", advice.join("\n    and "));
        if below == 0
            && let Some(command) = rename_advice(old, new)
        {
            hint += &format!("\n    {command}");
        }
        let (from, to) = (old.name(), new.name());
        let mut message = if from == to {
            format!("this looks like a move to another parent: `{to}` would be deleted and created again")
        } else {
            format!("this looks like a rename: `{from}` would be deleted, and `{to}` created just like it")
        };
        if below > 0 {
            message += &format!(", with {} below it", count_of(below, "resource"));
        }
        Diagnostic::warning(message).hint(hint).about(new)
    };
    families.into_iter().map(warning).collect()
}

/// The old record for each new one. Candidates are found by their plain inputs, without a search.
fn pair_objects(
    ledger: &Ledger,
    created: &[Newcomer],
    deleted: &[RecordId],
    unclaimed: &mut HashSet<RecordId>,
) -> BTreeMap<RecordId, RecordId> {
    let mut by_shape: HashMap<_, Vec<RecordId>> = HashMap::new();
    for id in deleted.iter().filter(|id| ledger.record(**id).has_object()) {
        by_shape.entry(shape(ledger.record(*id))).or_default().push(*id);
    }
    // Which inputs are plain, given and known differs between resources, but there are few such sets.
    let mut groups: BTreeMap<_, Vec<&Newcomer>> = BTreeMap::new();
    for newcomer in created.iter().filter(|newcomer| ledger.record(newcomer.id).has_object()) {
        let plain =
            newcomer.given.iter().filter(|(key, value)| !is_private(key) && value.scalar_text().is_some());
        let keys: Vec<_> = plain.map(|(key, _)| key.as_str()).collect();
        groups.entry((shape(ledger.record(newcomer.id)), keys)).or_default().push(newcomer);
    }
    let mut formers = BTreeMap::new();
    for ((shape, keys), newcomers) in groups {
        let texts = |inputs: &Properties| -> Vec<_> {
            keys.iter().map(|key| inputs.get(key)?.scalar_text()).collect()
        };
        let mut candidates: HashMap<_, Vec<RecordId>> = HashMap::new();
        let mut by_name = HashMap::new();
        for id in by_shape.get(&shape).into_iter().flatten().rev() {
            let old = ledger.record(*id);
            candidates.entry(texts(&old.inputs)).or_default().push(*id);
            by_name.insert(old.urn.name(), *id);
        }
        for Newcomer { id, given } in newcomers {
            let Some(lookalikes) = candidates.get_mut(&texts(given)) else { continue };
            while lookalikes.pop_if(|old| !unclaimed.contains(old)).is_some() {}
            let name = ledger.record(*id).urn.name();
            let nearest = (lookalikes.iter().rev().take(MOST_COMPARED).chain(by_name.get(name)).copied())
                .filter(|old| unclaimed.contains(old) && is_like(given, ledger.record(*old)))
                .max_by_key(|old| shared_ends(name, ledger.record(*old).urn.name()));
            if let Some(old) = nearest {
                unclaimed.remove(&old);
                formers.insert(*id, old);
            }
        }
    }
    formers
}

fn shape(record: &Record) -> (&str, Vec<&str>) {
    let set = record.inputs.iter().filter(|(key, value)| !is_private(key) && !value.is_null());
    (record.type_token.as_str(), set.map(|(key, _)| key.as_str()).collect())
}

/// What the provider filled in, such as a generated name, is left out of the comparison.
fn is_like(given: &Properties, old: &Record) -> bool {
    fn fits(given: &Value, old: Option<&Value>) -> bool {
        match (&given.kind, old.map(|old| &old.kind)) {
            (Kind::Unknown, _) | (Kind::Null, None) => true,
            (Kind::Object(given), Some(Kind::Object(old))) => {
                given.iter().all(|(key, value)| fits(value, old.get(key)))
            }
            (Kind::Array(given), Some(Kind::Array(old))) => {
                given.len() == old.len() && given.iter().zip(old).all(|(item, old)| fits(item, Some(old)))
            }
            _ => old.is_some_and(|old| given.same_as(old)),
        }
    }
    // What is unknown comes from another resource, so it can only be like something that did too.
    let came_from_another = |key| old.property_dependencies.get(key).is_some_and(|urns| !urns.is_empty());
    (given.iter().filter(|(key, _)| !is_private(key))).all(|(key, value)| {
        fits(value, old.inputs.get(key)) && (!value.contains_unknown() || came_from_another(key))
    })
}

fn shared_ends(a: &str, b: &str) -> usize {
    let start = a.bytes().zip(b.bytes()).take_while(|(a, b)| a == b).count();
    start + a.bytes().rev().zip(b.bytes().rev()).take_while(|(a, b)| a == b).count()
}

/// Whether an alias on the parent covers the child. Each pair is the old URN and the new.
fn inherits((old, new): (&Urn, &Urn), (old_parent, new_parent): (&Urn, &Urn)) -> bool {
    let rest = new.name().strip_prefix(new_parent.name());
    old.type_name() == new.type_name()
        && (old.name() == new.name()
            || rest.is_some_and(|rest| old.name().strip_prefix(old_parent.name()) == Some(rest)))
}

/// How to rename the record in the state instead, which works only if the two URNs differ in nothing but the name.
pub fn rename_advice(old: &Urn, new: &Urn) -> Option<String> {
    let (stack, urn, name) = (old.quoted_stack(), old.quoted(), quoted(new.name()));
    let advice = format!("or first run: purlin state rename --yes --stack {stack} -- {urn} {name}");
    (old.with_name(new.name()) == *new).then_some(advice)
}

/// Which option to give `new` so that it continues `old`, in the program's language.
pub fn alias_advice(old: &Urn, new: &Urn, syntax: AliasSyntax) -> String {
    let is_name_enough = old.with_name(new.name()) == *new;
    let text = serde_json::Value::from(if is_name_enough { old.name() } else { old.as_str() }).to_string();
    let option = match (syntax, is_name_enough) {
        (AliasSyntax::Yaml, true) => format!("aliases: [{{name: {}}}]", text.replace("${", "$${")),
        (AliasSyntax::Yaml, false) => format!("aliases: [{}]", text.replace("${", "$${")),
        (AliasSyntax::Python, true) => format!("aliases=[pulumi.Alias(name={text})]"),
        (AliasSyntax::Python, false) => format!("aliases=[{text}]"),
        (AliasSyntax::JavaScript, true) => format!("aliases: [{{ name: {text} }}]"),
        (AliasSyntax::JavaScript, false) => format!("aliases: [{text}]"),
        (AliasSyntax::Rust, _) => format!(".alias({text})"),
        (AliasSyntax::Go, true) => {
            format!("pulumi.Aliases([]pulumi.Alias{{{{Name: pulumi.String({text})}}}})")
        }
        (AliasSyntax::Go, false) => format!("pulumi.Aliases([]pulumi.Alias{{{{URN: pulumi.URN({text})}}}})"),
        (_, true) => format!("`aliases`, with the name {text}"),
        (_, false) => format!("`aliases`, with the URN {text}"),
    };
    format!("give `{}` the option {option}", new.name())
}

#[cfg(test)]
mod tests {
    use purlin_core::{Snapshot, TypeToken};

    use super::*;
    use crate::fixtures::{object, thing, urn};

    fn with(name: &str, inputs: &str) -> Record {
        Record { inputs: object(inputs), ..thing(name, &[]) }
    }

    fn group(name: &str) -> Record {
        Record::new(Urn::from_parts("dev", "demo", "G", name), TypeToken::parse("G").unwrap(), false)
    }

    fn under(parent: &str, record: Record) -> Record {
        let urn = Urn::from_parts("dev", "demo", "G$lab:index:Thing", record.urn.name());
        Record { urn, parent: Some(group(parent).urn), ..record }
    }

    /// The provider is taken to have filled in `label`.
    fn hints(old: Vec<Record>, new: Vec<Record>) -> Vec<String> {
        let deleted: Vec<_> = (0..old.len()).map(RecordId).collect();
        let newcomer = |(record, id): (&Record, usize)| {
            let mut given = record.inputs.clone();
            given.remove("label");
            Newcomer { id: RecordId(id), given }
        };
        let created: Vec<_> = new.iter().zip(old.len()..).map(newcomer).collect();
        let records = old.into_iter().chain(new).map(Into::into).collect();
        let ledger = Ledger::new(&Snapshot { records, pending: Vec::new() });
        warnings(&ledger, &created, &deleted, AliasSyntax::Python)
            .into_iter()
            .filter_map(|warning| warning.hint)
            .collect()
    }

    #[test]
    fn a_like_resource_gets_an_alias_and_a_command() {
        let hints = hints(
            vec![with("a", r#"{"size": 1, "label": "a-1f"}"#)],
            vec![with("b", r#"{"size": 1, "label": "b-2e"}"#)],
        );
        let command = format!("purlin state rename --yes --stack dev -- '{}' 'b'", urn("a"));
        assert_eq!(
            hints,
            [format!(
                "to keep what exists, give `b` the option aliases=[pulumi.Alias(name=\"a\")]\n    or first run: {command}"
            )]
        );
    }

    #[test]
    fn unlike_resources_raise_no_alarm() {
        let unknown = Record { inputs: [("size".to_owned(), Value::unknown())].into(), ..thing("b", &[]) };
        let retyped =
            Record { type_token: TypeToken::parse("a:b:C").unwrap(), ..with("b", r#"{"size": [1]}"#) };
        for new in [
            with("b", r#"{"size": [2]}"#),
            with("b", "{}"),
            with("b", r#"{"size": [1], "x": 1}"#),
            unknown,
            retyped,
        ] {
            assert_eq!(hints(vec![with("a", r#"{"size": [1]}"#)], vec![new]), [""; 0]);
        }
    }

    #[test]
    fn a_component_gets_one_hint_that_names_only_the_children_that_cannot_follow() {
        let family = |name: &str| {
            let children = [format!("{name}-db"), format!("{name}-web"), format!("logs-of-{name}")];
            [group(name)].into_iter().chain(children.map(|child| under(name, with(&child, "{}")))).collect()
        };
        assert_eq!(
            hints(family("app"), family("shop")),
            ["to keep what exists, give `shop` the option aliases=[pulumi.Alias(name=\"app\")]\n    \
              and give `logs-of-shop` the option aliases=[pulumi.Alias(name=\"logs-of-app\")]"]
        );
    }

    #[test]
    fn a_move_needs_the_whole_urn() {
        let hints = hints(vec![with("a", "{}")], vec![group("app"), under("app", with("a", "{}"))]);
        assert_eq!(hints, [format!("to keep what exists, give `a` the option aliases=[\"{}\"]", urn("a"))]);
    }

    #[test]
    fn thousands_of_lookalikes_are_paired() {
        let many = |stem: &str| (0..5000).map(|n| with(&format!("{stem}{n}"), "{}")).collect();
        assert_eq!(hints(many("a"), many("b")).len(), 5000);
    }
}
