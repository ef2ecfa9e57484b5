//! Rules that a deployment is held to, and what they find.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use crate::step::{Op, Step};
use crate::{Properties, Record, Result, Urn};

/// One pack of rules, ready to run. An error means that it could not say.
#[async_trait]
pub trait Policy: Send + Sync {
    fn pack(&self) -> &Pack;

    /// Returns the remediations in the order in which they were applied.
    async fn remediate(&self, _subject: &Subject) -> Result<Vec<Finding>> {
        Ok(Vec::new())
    }

    async fn judge_resource(&self, subject: &Subject) -> Result<Vec<Finding>>;

    async fn judge_stack(&self, _stack: &Whole) -> Result<Vec<Finding>> {
        Ok(Vec::new())
    }
}

impl fmt::Debug for dyn Policy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.pack().fmt(f)
    }
}

/// A resource, and what is to be done to it.
#[derive(Clone)]
pub struct Subject {
    pub step: Step,
    pub provider: Option<Arc<Record>>,
    pub delete_before_replace: Option<bool>,
    /// Its outputs are only a forecast.
    pub is_predicted: bool,
}

/// A stack as it will be, and the changes that lead there.
pub struct Whole {
    pub root: Urn,
    pub resources: Vec<Subject>,
    pub changes: Vec<Subject>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Level {
    Mandatory,
    Remediate,
    Advisory,
    Disabled,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Pack {
    pub name: String,
    pub version: String,
    /// The digest of the pack's files.
    pub digest: String,
    /// `None` if it was given by its folder.
    pub group: Option<String>,
    /// The exemptions that apply to this stack.
    #[serde(default)]
    pub exemptions: Vec<Exemption>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Exemption {
    pub rule: String,
    /// A name or a URN.
    pub resource: String,
    pub reason: String,
    pub expires: String,
    pub expired: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Verdict {
    Violated,
    /// It reads a value that is not known yet.
    Undecided,
    Remediated,
    Exempt,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Finding {
    pub pack: String,
    pub version: String,
    pub rule: String,
    pub enforcement_level: Level,
    pub severity: Option<String>,
    pub verdict: Verdict,
    pub urn: Urn,
    pub message: String,
    /// It may have expired.
    pub exemption: Option<Exemption>,
    /// The inputs before and after a remediation.
    #[serde(skip)]
    pub remedy: Option<[Properties; 2]>,
}

/// The packs that ran, and all that they found.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Audit {
    pub packs: Vec<Pack>,
    pub findings: Vec<Finding>,
}

impl Subject {
    pub fn new(step: Step, provider: Option<Arc<Record>>) -> Self {
        Self { step, provider, delete_before_replace: None, is_predicted: false }
    }

    /// A resource that the deployment leaves as it is.
    pub fn unchanged(record: &Arc<Record>, provider: Option<Arc<Record>>) -> Self {
        Self::new(Step::new(Op::Same, Some(record.clone()), record.clone()), provider)
    }

    pub fn is_deletion(&self) -> bool {
        matches!(self.step.op, Op::Delete | Op::DeleteReplaced)
    }
}

impl Level {
    pub const ALL: [Level; 4] = [Level::Advisory, Level::Mandatory, Level::Remediate, Level::Disabled];

    pub fn name(self) -> &'static str {
        match self {
            Level::Advisory => "advisory",
            Level::Mandatory => "mandatory",
            Level::Remediate => "remediate",
            Level::Disabled => "disabled",
        }
    }
}

impl Exemption {
    pub fn covers(&self, finding: &Finding) -> bool {
        self.rule == finding.rule
            && [finding.urn.as_str(), finding.urn.name()].contains(&self.resource.as_str())
    }
}

impl Pack {
    /// What a remediation has left violated is mandatory. Exemptions are applied here.
    pub fn finding(&self, rule: &str, level: Level, verdict: Verdict, urn: &Urn, message: String) -> Finding {
        let is_unremedied = (level, verdict) == (Level::Remediate, Verdict::Violated);
        let mut finding = Finding {
            pack: self.name.clone(),
            version: self.version.clone(),
            rule: rule.to_owned(),
            enforcement_level: if is_unremedied { Level::Mandatory } else { level },
            severity: None,
            verdict,
            urn: urn.clone(),
            message,
            exemption: None,
            remedy: None,
        };
        if verdict == Verdict::Violated {
            let covering = self.exemptions.iter().filter(|exemption| exemption.covers(&finding));
            let best =
                covering.min_by_key(|exemption| (exemption.expired, exemption.resource != urn.as_str()));
            finding.exemption = best.cloned();
            if best.is_some_and(|exemption| !exemption.expired) {
                finding.verdict = Verdict::Exempt;
            }
        }
        finding
    }
}

impl Finding {
    pub fn blocks(&self) -> bool {
        (self.verdict, self.enforcement_level) == (Verdict::Violated, Level::Mandatory)
    }

    pub fn may_yet_block(&self) -> bool {
        self.verdict == Verdict::Undecided && self.enforcement_level <= Level::Remediate
    }
}

/// Which resource has used each exemption, since a name may fit several.
#[derive(Default)]
pub struct Claims(HashMap<[String; 3], Urn>);

impl Claims {
    /// Gives an exemption to the first resource that uses it, and takes it from any other.
    pub fn settle(&mut self, finding: &mut Finding) {
        let (Verdict::Exempt, Some(exemption)) = (finding.verdict, &finding.exemption) else { return };
        let key = [&finding.pack, &exemption.rule, &exemption.resource].map(String::clone);
        if *self.0.entry(key).or_insert_with(|| finding.urn.clone()) != finding.urn {
            finding.message +=
                "\nAn exemption is for one resource, and several have this name. Exempt each by its URN.";
            (finding.verdict, finding.exemption) = (Verdict::Violated, None);
        }
    }
}

impl Audit {
    pub fn blocking(&self) -> usize {
        self.findings.iter().filter(|finding| finding.blocks()).count()
    }
}
