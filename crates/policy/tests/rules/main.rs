//! Rules in CEL, as data. A file in `cases` has rules and resources, and the snapshot beside it has the verdicts.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use purlin_config::yaml::{Document, Node};
use purlin_core::policy::{Finding, Level, Pack};
use purlin_core::program::ProgramContext;
use purlin_core::step::{Op, Step};
use purlin_core::{Error, Record, Result, Snapshot, StackRef, TypeToken, Urn};
use purlin_planner::differences;
use purlin_policy::configuration::{Configuration, configure_all};
use purlin_policy::rules::Rules;
use purlin_policy::{PackContext, analysis, literal};

/// Every secret in the cases contains this text.
const SECRET: &str = "s3cr3t";

#[tokio::test]
async fn each_case_matches_its_snapshot() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/rules/cases");
    for entry in fs_err::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if path.extension().is_some_and(|extension| extension == "yaml") {
            check(&path).await;
        }
    }
}

async fn check(path: &Path) {
    let name = path.file_stem().unwrap().to_str().unwrap();
    let document = Document::parse(format!("{name}.yaml"), fs_err::read_to_string(path).unwrap()).unwrap();
    let report = judge(&document).await.unwrap_or_else(describe_error);
    assert!(!report.to_lowercase().contains(SECRET), "{report}");
    insta::with_settings!({snapshot_path => "cases", prepend_module_to_snapshot => false, omit_expression => true}, {
        insta::assert_snapshot!(name, report);
    });
}

async fn judge(document: &Document) -> Result<String> {
    let root = &document.root;
    document.allow_only(root, "a case", &["rules", "config", "tags", "resources"])?;
    let rules = Rules::read(document, literal::items(document, root, "rules")?, Level::Mandatory)?;
    let infos = Vec::from_iter(rules.0.iter().map(|rule| rule.info.clone()));
    let config = match root.get("config") {
        Some(node) => Configuration::read(document, node)?,
        None => Configuration::default(),
    };
    let stack = StackRef::new("demo", "dev")?;
    let configured = configure_all(&infos, &[&config])?;
    let policy = Arc::new(rules).bind(Pack::default(), configured, &pack_context(document, &stack)?)?;

    let mut steps = Vec::new();
    for node in literal::items(document, root, "resources")? {
        steps.push(step(document, node, &stack)?);
    }
    let findings = analysis::judge(&policy, &analysis::whole(&stack, &Snapshot::default(), steps)).await?;
    Ok(infos.iter().map(|rule| describe_rule(&rule.name, &findings)).collect())
}

fn pack_context(document: &Document, stack: &StackRef) -> Result<PackContext> {
    let mut tags = BTreeMap::new();
    for entry in document.entries_of(&document.root, "tags")? {
        tags.insert(entry.key.clone(), document.text(&entry.value, "a tag")?.to_owned());
    }
    let context = ProgramContext {
        stack: stack.clone(),
        config: Default::default(),
        parallel: 1,
        preview: true,
        debug: false,
        defaults: Arc::default(),
        is_shared_stack: false,
        looks_ahead: false,
    };
    Ok(PackContext { context, tags, command: "up" })
}

/// Unless the case says otherwise, a resource is a `lab:index:Thing` that is being created.
fn step(document: &Document, node: &Node, stack: &StackRef) -> Result<Step> {
    document.allow_only(node, "a resource", &["name", "type", "operation", "inputs", "old"])?;
    let name = literal::required_text(document, node, "name", "a resource")?;
    let token =
        TypeToken::parse(document.optional_text(node, "type")?.as_deref().unwrap_or("lab:index:Thing"))?;
    let op = Op::named(document.optional_text(node, "operation")?.as_deref().unwrap_or("create")).unwrap();
    let bare = Record::new(Urn::new(stack, None, token.as_str(), &name), token, true);
    let new = Arc::new(Record { inputs: literal::fields(document, node, "inputs")?, ..bare.clone() });
    let old = match node.get("old") {
        Some(_) => Arc::new(Record { inputs: literal::fields(document, node, "old")?, ..bare }),
        None => new.clone(),
    };
    let changes = differences::between(&old.inputs, &new.inputs);
    Ok(Step { changes, ..Step::new(op, (op != Op::Create).then_some(old), new) })
}

fn describe_rule(rule: &str, findings: &[Finding]) -> String {
    let mut text = format!("{rule}\n");
    let found = Vec::from_iter(findings.iter().filter(|finding| finding.rule == rule));
    if found.is_empty() {
        text += "    passes\n";
    }
    for Finding { verdict, enforcement_level, urn, message, .. } in found {
        let message = message.replace('\n', "\n        ");
        text += &format!("    {verdict:?} ({}) for {}: {message}\n", enforcement_level.name(), urn.name());
    }
    text
}

fn describe_error(error: Error) -> String {
    let mut text = String::new();
    for diagnostic in error.diagnostics {
        text += &format!("error: {}\n", diagnostic.message);
        if let Some(site) = diagnostic.site {
            text += &format!("    at {site}\n");
        }
        if let Some(hint) = diagnostic.hint {
            text += &format!("    hint: {hint}\n");
        }
    }
    text
}
