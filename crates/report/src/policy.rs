//! What policies have found, as text.

use purlin_core::policy::{Audit, Exemption, Finding, Pack, Verdict};

use crate::text::{Palette, Tone, many_lines, one_line};

/// No pack has passed a run that is not complete.
pub fn lines(audit: &Audit, is_complete: bool, palette: Palette) -> Vec<String> {
    blocks(audit, is_complete, palette).concat()
}

/// One for each pack: the worst first, and last the exemptions that nothing needed.
pub(crate) fn blocks(audit: &Audit, is_complete: bool, palette: Palette) -> Vec<Vec<String>> {
    let describe = |(place, pack): (usize, &Pack)| {
        let is_first = !audit.packs[..place]
            .iter()
            .any(|other| (&other.name, &other.version) == (&pack.name, &pack.version));
        let mut findings =
            Vec::from_iter(audit.findings.iter().filter(|finding| {
                is_first && (&finding.pack, &finding.version) == (&pack.name, &pack.version)
            }));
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
        let heading = one_line(&format!("{}@v{} ({origin}){outcome}", pack.name, pack.version));
        [heading].into_iter().chain(body.into_iter().map(|line| format!("    {line}"))).collect()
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
    let subject = one_line(&format!(
        "{}{severity}  ({}: {})",
        finding.rule,
        finding.urn.type_name(),
        finding.urn.name()
    ));
    let text = many_lines(&finding.message);
    let details = text
        .lines()
        .map(str::to_owned)
        .chain(finding.exemption.as_ref().map(|exemption| one_line(&excuse(exemption))));
    [format!("{} {subject}", palette.paint(tone, &format!("[{label}]")))]
        .into_iter()
        .chain(details.map(|line| format!("    {line}")))
        .collect()
}

pub(crate) fn excuse(Exemption { reason, expires, expired, .. }: &Exemption) -> String {
    if *expired {
        format!("its exemption expired at {expires}: {reason}")
    } else {
        format!("exempt until {expires}: {reason}")
    }
}
