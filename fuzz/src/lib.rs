//! One function for each parser. It gives `None` if the input is refused, and panics if a promise is broken.

mod offline;

use std::sync::LazyLock;

use purlin_config::yaml::Document;
use purlin_config::{Data, edit, text};
use purlin_core::json::Secrets;
use purlin_core::path::Segment;
use purlin_core::{PropertyPath, ProviderRef, Result, Snapshot, Urn};
use purlin_environments::{Definition, Depth};
use purlin_planner::integrity;
use purlin_plans::PlanFile;
use purlin_state::{Journal, Replay, State};

pub type Target = fn(&[u8]) -> Option<()>;

pub const TARGETS: [(&str, Target); 9] = [
    ("checkpoint", checkpoint),
    ("cty", cty),
    ("environment", environment),
    ("journal", journal),
    ("path", path),
    ("plan", plan),
    ("program", program),
    ("urn", urn),
    ("yaml", yaml),
];

/// What is read can be written and read again, and edited anywhere.
pub fn yaml(bytes: &[u8]) -> Option<()> {
    let document = document(bytes)?;
    let data = Data::from(document.root.as_ref());
    for text in [data.to_yaml(0), data.to_pretty_json(2)] {
        // YAML has no bare key of more than 1,024 characters.
        if text.lines().all(|line| line.len() < 1024) {
            let reread = Document::parse(String::new(), text).expect("what was written is YAML");
            assert_eq!(Data::from(reread.root.as_ref()), data);
        }
    }
    let place = some_place(&data, crc32fast::hash(bytes) as usize);
    let (mut removed, mut changed, mut extended) = (data.clone(), data.clone(), data);
    removed.take(&place);
    _ = changed.set(&place, Data::infer("a, b"));
    _ = extended.set(&[&place[..], &[Segment::Key("new".into()), Segment::Index(0)]].concat(), Data::Null);
    [removed, changed, extended].iter().for_each(|wanted| _ = edit::changed(&document, wanted));
    Some(())
}

fn some_place(data: &Data, choice: usize) -> Vec<Segment> {
    let child = match data {
        _ if choice.is_multiple_of(5) => None,
        Data::Map(map) => {
            map.get_index(choice % map.len().max(1)).map(|(key, item)| (Segment::Key(key.clone()), item))
        }
        Data::List(items) => {
            choice.checked_rem(items.len()).map(|index| (Segment::Index(index), &items[index]))
        }
        _ => None,
    };
    child.map(|(segment, item)| [vec![segment], some_place(item, choice / 7)].concat()).unwrap_or_default()
}

pub fn program(bytes: &[u8]) -> Option<()> {
    let document = document(bytes)?;
    // The check reads the files that a program names.
    let json = Data::from(document.root.as_ref()).to_json().to_lowercase();
    (!json.contains("readfile") && !json.contains("filebase64")).then_some(())?;
    shown(purlin_yaml::check_alone(document))
}

pub fn environment(bytes: &[u8]) -> Option<()> {
    let definition = shown(Definition::parse(&document(bytes)?))?;
    let evaluation = shown(offline::ENVIRONMENTS.reader().evaluate_for_stack(definition, Depth::Sealed))?;
    evaluation.value.to_detailed(false).to_json();
    Some(())
}

pub fn path(bytes: &[u8]) -> Option<()> {
    let text = str::from_utf8(bytes).ok()?;
    let lenient = PropertyPath::parse_leniently(text);
    let path = PropertyPath::parse(text).ok()?;
    assert_eq!(lenient, path);
    assert_eq!(PropertyPath::parse(&path.to_string()).ok(), Some(path));
    Some(())
}

pub fn urn(bytes: &[u8]) -> Option<()> {
    let text = str::from_utf8(bytes).ok()?;
    if let Ok(provider) = ProviderRef::parse(text) {
        assert_eq!(ProviderRef::parse(&provider.to_string()).ok(), Some(provider));
    }
    let urn = Urn::parse(text).ok()?;
    assert_eq!(Urn::from_parts(urn.stack(), urn.project(), urn.qualified_type(), urn.name()), urn);
    assert_eq!(urn.with_name("other").name(), "other");
    assert!(urn.qualified_type().ends_with(urn.type_name()));
    _ = (urn.is_root(), urn.is_default_provider(), urn.quoted(), urn.quoted_stack());
    Some(())
}

/// A type in JSON on the first line, and then a value in MessagePack or JSON.
pub fn cty(bytes: &[u8]) -> Option<()> {
    let (kind, value) = bytes.split_at(bytes.iter().position(|byte| *byte == b'\n')?);
    assert!(purlin_terraform::survives_the_wire(kind, &value[1..]).ok()?);
    Some(())
}

pub fn checkpoint(bytes: &[u8]) -> Option<()> {
    let state = State::parse(bytes).ok()?;
    _ = integrity::check(&state.snapshot);
    let export = state.to_export(Secrets::Labelled).ok()?;
    let reread = State::parse(&export).expect("an export can be imported");
    assert_eq!(reread.snapshot.records.len(), state.snapshot.records.len());
    assert_eq!(
        reread.to_export(Secrets::Labelled).ok().map(String::from_utf8),
        Some(String::from_utf8(export))
    );
    Some(())
}

/// A line that starts with `{` is given its checksum, which no fuzzer would guess.
pub fn journal(bytes: &[u8]) -> Option<()> {
    static BASE: LazyLock<Snapshot> = LazyLock::new(|| {
        let sample =
            include_bytes!("../../crates/state/tests/samples/killed-v1/.pulumi/stacks/demo/dev.json");
        State::parse(sample).expect("the sample opens").snapshot
    });
    let framed = bytes.split(|byte| *byte == b'\n').flat_map(|line| match line {
        [b'{', ..] => [format!("{:08x} ", crc32fast::hash(line)).as_bytes(), line, b"\n"].concat(),
        _ => line.to_vec(),
    });
    let journal = Journal::parse(&Vec::from_iter(framed), "journal", true).ok()?;
    journal.objects_missing_from(&BASE);
    let Replay::Extends(snapshot) = journal.replay("", &BASE).ok()? else { return None };
    _ = integrity::check(&snapshot);
    Some(())
}

pub fn plan(bytes: &[u8]) -> Option<()> {
    let plan = PlanFile::parse(bytes).ok()?.plan;
    for stack in &plan.stacks {
        _ = (stack.counts(), stack.options.scope(), stack.paths.moves_to(&stack.paths));
        stack.steps.iter().for_each(|step| _ = step.decode(None, &Snapshot::default()));
    }
    // One of Pulumi's names no state, and is never written.
    if plan.stacks.iter().any(|stack| stack.state.is_none()) {
        return Some(());
    }
    let json = plan.to_json().ok()?;
    let reread = PlanFile::parse(json.as_bytes()).expect("a plan that was written can be read").plan;
    assert_eq!(reread.to_json().ok(), Some(json));
    Some(())
}

fn document(bytes: &[u8]) -> Option<Document> {
    shown(Document::parse("fuzz.yaml".into(), text::read_from(bytes).ok()?))
}

/// An error's place must be one that can be shown.
fn shown<T>(result: Result<T>) -> Option<T> {
    let sites =
        result.as_ref().err().into_iter().flat_map(|error| &error.diagnostics).flat_map(|own| &own.site);
    sites.for_each(|site| _ = (site.to_string(), site.line()));
    result.ok()
}
