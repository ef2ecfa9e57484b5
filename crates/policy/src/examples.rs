//! A pack's own tests: resources, with the rules that they must pass or violate.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use purlin_config::yaml::{Document, Node};
use purlin_core::policy::{Finding, Policy, Subject, Verdict, Whole};
use purlin_core::step::{Op, Step};
use purlin_core::{Error, Properties, Record, Result, Site, StackRef, TypeToken, Urn, err, suggest};
use purlin_planner::differences;

use crate::configuration::{Configuration, RuleInfo};
use crate::literal;

const FOLDER: &str = "tests";
const RESOURCE_KEYS: [&str; 5] = ["type", "inputs", "old", "operation", "protect"];
const OWN_KEYS: [&str; 9] =
    ["name", "resources", "stack", "tags", "config", "passes", "violates", "undecided", "remediated"];
const OPERATIONS: [Op; 6] = [Op::Create, Op::Update, Op::Replace, Op::Delete, Op::Import, Op::Same];

pub struct Example {
    pub name: String,
    pub file: PathBuf,
    pub site: Site,
    pub stack: StackRef,
    pub tags: BTreeMap<String, String>,
    pub config: Configuration,
    /// By rule. `None` is for one that passes.
    pub expected: Vec<(String, Option<Verdict>)>,
    subjects: Vec<Subject>,
    /// Some of the first resource's inputs, after remediation.
    remediated: Properties,
}

/// From the YAML and JSON files in the pack's `tests`.
pub fn load(pack: &Path) -> Result<Vec<Example>> {
    let entries =
        fs_err::read_dir(pack.join(FOLDER)).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut files = Vec::from_iter(entries.filter(|path| {
        path.extension().is_some_and(|ending| ["yaml", "yml", "json"].iter().any(|known| ending == *known))
    }));
    files.sort();
    let mut examples = Vec::new();
    for file in files {
        let document = Document::load(&file)?;
        for node in document.items(&document.root, "a file of examples")? {
            examples.push(Example::read(&document, node, &file)?);
        }
    }
    if examples.is_empty() {
        return Err(err!("there are no examples in {}", pack.join(FOLDER).display())
            .hint("docs/policy.md shows how to write them"));
    }
    Ok(examples)
}

impl Example {
    fn read(document: &Document, node: &Node, file: &Path) -> Result<Self> {
        let listed = literal::items(document, node, "resources")?;
        let is_single = node.get("resources").is_none();
        let resource_keys: &[&str] = if is_single { &RESOURCE_KEYS } else { &[] };
        document.allow_only(node, "an example", &[&OWN_KEYS[..], resource_keys].concat())?;
        for entry in listed {
            document.allow_only(entry, "a resource", &[&RESOURCE_KEYS[..], &["name"]].concat())?;
        }
        let site = document.site(&node.get("name").unwrap_or(node).range);
        let stack_name = document.optional_text(node, "stack")?.unwrap_or_else(|| "dev".into());
        let stack = StackRef::new("example", &stack_name).map_err(|error| error.at(site.clone()))?;
        let nodes = if is_single { std::slice::from_ref(node) } else { listed };
        let subjects = nodes.iter().enumerate().map(|(place, entry)| subject(document, entry, &stack, place));
        let mut expected = Vec::new();
        for (key, verdict) in
            [("passes", None), ("violates", Some(Verdict::Violated)), ("undecided", Some(Verdict::Undecided))]
        {
            expected.extend(literal::texts(document, node, key)?.into_iter().map(|rule| (rule, verdict)));
        }
        let tags = document.entries_of(node, "tags")?.iter();
        let tags =
            tags.map(|entry| Ok((entry.key.clone(), document.text(&entry.value, "a tag")?.to_owned())));
        let config = node.get("config").map(|config| Configuration::read(document, config));
        Ok(Self {
            name: literal::required_text(document, node, "name", "an example")?,
            subjects: subjects.collect::<Result<_>>()?,
            tags: tags.collect::<Result<_>>()?,
            config: config.transpose()?.unwrap_or_default(),
            remediated: literal::fields(document, node, "remediated")?,
            file: file.into(),
            site,
            stack,
            expected,
        })
    }

    /// Returns the ways in which it failed, each with its rule. An example that names no rule must pass them all.
    pub async fn run(&self, policy: &dyn Policy, rules: &[RuleInfo]) -> Result<Vec<(String, String)>> {
        let (mut subjects, mut findings) = (self.subjects.clone(), Vec::new());
        for subject in &mut subjects {
            let remedies = if subject.is_deletion() { Vec::new() } else { policy.remediate(subject).await? };
            if let Some([_, after]) = remedies.iter().rev().find_map(|finding| finding.remedy.clone()) {
                Arc::make_mut(&mut subject.step.record).inputs = after;
            }
            findings.extend(policy.judge_resource(subject).await?);
        }
        let standing = |subject: &Subject| {
            let record = Record::clone(&subject.step.record);
            Subject::unchanged(&Arc::new(Record { outputs: record.inputs.clone(), ..record }), None)
        };
        let whole = Whole {
            root: Urn::root(&self.stack),
            resources: subjects.iter().filter(|subject| !subject.is_deletion()).map(standing).collect(),
            changes: subjects.iter().filter(|subject| subject.step.op != Op::Same).cloned().collect(),
        };
        findings.extend(policy.judge_stack(&whole).await?);

        let mut expected = self.expected.clone();
        if expected.is_empty() {
            expected.extend(rules.iter().map(|rule| (rule.name.clone(), None)));
        }
        let mut failures = Vec::new();
        for (rule, verdict) in expected {
            failures.extend(mismatch(&rule, verdict, &findings, rules).map(|why| (rule, why)));
        }
        let inputs = subjects.first().map(|subject| subject.step.record.inputs.clone()).unwrap_or_default();
        for (key, value) in &self.remediated {
            if !inputs.get(key).cloned().unwrap_or_default().same_as(value) {
                failures.push(("remediated".into(), format!("`{key}` is not as expected")));
            }
        }
        Ok(failures)
    }
}

fn mismatch(
    rule: &str,
    expected: Option<Verdict>,
    findings: &[Finding],
    rules: &[RuleInfo],
) -> Option<String> {
    if !rules.iter().any(|known| known.name == rule) {
        let near = suggest::did_you_mean(rule, rules.iter().map(|rule| rule.name.as_str()));
        let message = format!("the pack has no such rule. {}", near.unwrap_or_default());
        return Some(message.trim_end().to_owned());
    }
    let found = findings.iter().filter(|finding| finding.rule == rule).min_by_key(|finding| finding.verdict);
    let word = |verdict| match verdict {
        None => "pass",
        Some(Verdict::Undecided) => "be undecided",
        Some(_) => "be violated",
    };
    match found {
        _ if found.map(|finding| finding.verdict) == expected => None,
        Some(found) => Some(format!("it should {}, but says: {}", word(expected), found.message)),
        None => Some(format!("it should {}, but passes", word(expected))),
    }
}

fn subject(document: &Document, node: &Node, stack: &StackRef, place: usize) -> Result<Subject> {
    let at_node = |error: Error| error.at(document.site(&node.range));
    let token =
        TypeToken::parse(&literal::required_text(document, node, "type", "a resource")?).map_err(at_node)?;
    let name = document.optional_text(node, "name")?.unwrap_or_else(|| format!("resource{}", place + 1));
    let protect = node.get("protect").map_or(Ok(false), |value| document.flag(value, "`protect`"))?;
    let record = |key| {
        let bare = Record::new(Urn::new(stack, None, token.as_str(), &name), token.clone(), true);
        literal::fields(document, node, key).map(|inputs| Arc::new(Record { inputs, protect, ..bare }))
    };
    let op = match document.optional_text(node, "operation")? {
        Some(text) => OPERATIONS.into_iter().find(|op| op.name() == text).ok_or_else(|| {
            at_node(err!("`{text}` is not an operation"))
                .maybe_hint(suggest::near_or_all(&text, OPERATIONS.map(Op::name)))
        })?,
        None if node.get("old").is_some() => Op::Update,
        None => Op::Create,
    };
    let (new, old) = (record("inputs")?, record(if node.get("old").is_some() { "old" } else { "inputs" })?);
    let changes = differences::between(&old.inputs, &new.inputs);
    let old = if matches!(op, Op::Create | Op::Import) { None } else { Some(old) };
    Ok(Subject::new(Step { changes, ..Step::new(op, old, new) }, None))
}
