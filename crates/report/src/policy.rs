//! What policies have found, as text.

use purlin_core::policy::{Audit, Exemption, Finding, Pack, Verdict};

use crate::text::{Palette, Tone, headed, many_lines, one_line};

/// A pack is said to have passed only if the run is complete.
pub fn lines(audit: &Audit, is_complete: bool, palette: Palette) -> Vec<String> {
    blocks(audit, is_complete, palette).concat()
}

/// Each pack gets a block, with its worst findings first and its unused exemptions last.
pub(crate) fn blocks(audit: &Audit, is_complete: bool, palette: Palette) -> Vec<Vec<String>> {
    let describe = |(place, pack): (usize, &Pack)| {
        let is_this_pack = |name: &str, version: &str| name == pack.name && version == pack.version;
        let is_first = !audit.packs[..place].iter().any(|other| is_this_pack(&other.name, &other.version));
        let mut findings = Vec::from_iter(&audit.findings);
        findings.retain(|finding| is_first && is_this_pack(&finding.pack, &finding.version));
        findings.sort_by_key(|finding| {
            (finding.verdict, finding.enforcement_level, finding.urn.name(), &finding.rule)
        });
        let idle = pack.exemptions.iter().filter(|exemption| {
            is_first && !findings.iter().any(|finding| finding.exemption.as_ref() == Some(exemption))
        });
        let idle = idle.map(|exemption| {
            one_line(&format!("[unused] {}  ({}): {}", exemption.rule, exemption.resource, excuse(exemption)))
        });
        let body =
            Vec::from_iter(findings.iter().flat_map(|finding| finding_lines(finding, palette)).chain(idle));
        let origin = pack.group.as_ref().map_or("local".into(), |group| format!("group {group}"));
        let outcome = if body.is_empty() && is_first && is_complete { ": passed" } else { "" };
        headed(one_line(&format!("{}@v{} ({origin}){outcome}", pack.name, pack.version)), body)
    };
    audit.packs.iter().enumerate().map(describe).collect()
}

fn finding_lines(finding: &Finding, palette: Palette) -> Vec<String> {
    let (label, tone) = match finding.verdict {
        Verdict::Violated => {
            (finding.enforcement_level.name(), if finding.blocks() { Tone::Alarm } else { Tone::Changed })
        }
        Verdict::Undecided => ("undecided", Tone::Changed),
        Verdict::Remediated => ("remediated", Tone::Added),
        Verdict::Exempt => ("exempt", Tone::Faint),
    };
    let severity = finding.severity.as_ref().map(|severity| format!(" [{severity}]")).unwrap_or_default();
    let Finding { rule, urn, .. } = finding;
    let subject = one_line(&format!("{rule}{severity}  ({}: {})", urn.type_name(), urn.name()));
    let mut details = Vec::from_iter(many_lines(&finding.message).lines().map(str::to_owned));
    details.extend(finding.exemption.as_ref().map(|exemption| one_line(&excuse(exemption))));
    headed(format!("{} {subject}", palette.paint(tone, &format!("[{label}]"))), details)
}

pub(crate) fn excuse(Exemption { reason, expires, expired, .. }: &Exemption) -> String {
    if *expired {
        format!("its exemption expired at {expires}: {reason}")
    } else {
        format!("exempt until {expires}: {reason}")
    }
}
