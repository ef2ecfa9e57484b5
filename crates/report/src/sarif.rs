//! What policies have found, as SARIF 2.1.0.

use std::collections::BTreeSet;

use purlin_core::policy::{Audit, Finding, Verdict};
use purlin_core::version::VERSION;
use serde_json::{Value as Json, json};

use crate::policy::excuse;

/// `locate` gives a file's URI and a line, which code scanning needs for every result.
pub fn render(audit: &Audit, locate: impl Fn(&Finding) -> (String, usize)) -> Json {
    let id = |finding: &Finding| format!("{}/{}", finding.pack, finding.rule);
    let rules = BTreeSet::from_iter(audit.findings.iter().map(id));
    let result = |finding: &Finding| {
        let (kind, level) = match finding.verdict {
            Verdict::Undecided => ("open", "none"),
            Verdict::Remediated => ("informational", "none"),
            _ => ("fail", if finding.blocks() { "error" } else { "warning" }),
        };
        let (file, line) = locate(finding);
        let mut text = format!("{}: {}", finding.urn.name(), finding.message);
        if let Some(lapsed) = finding.exemption.as_ref().filter(|exemption| exemption.expired) {
            text += &format!(" ({})", excuse(lapsed));
        }
        let suppressions = finding.exemption.iter().filter(|exemption| !exemption.expired);
        json!({
            "ruleId": id(finding),
            "kind": kind,
            "level": level,
            "message": {"text": as_plain_text(&text)},
            "locations": [{
                "physicalLocation": {"artifactLocation": {"uri": file}, "region": {"startLine": line}},
                "logicalLocations": [{"name": finding.urn.name(), "fullyQualifiedName": finding.urn, "kind": "resource"}],
            }],
            "partialFingerprints": {"resource/v1": format!("{} {}", id(finding), finding.urn)},
            "suppressions": Vec::from_iter(suppressions.map(|exemption| json!({"kind": "external", "status": "accepted", "justification": excuse(exemption)}))),
        })
    };
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {"name": "purlin", "version": VERSION, "rules": Vec::from_iter(rules.iter().map(|id| json!({"id": id})))}},
            "results": Vec::from_iter(audit.findings.iter().map(result)),
            "properties": {"packs": audit.packs},
        }],
    })
}

/// In a message, brackets would make a link and braces a placeholder.
fn as_plain_text(text: &str) -> String {
    text.replace('\\', "\\\\").replace('[', "\\[").replace(']', "\\]").replace('{', "{{").replace('}', "}}")
}
