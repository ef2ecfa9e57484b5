//! The refusals that a deployment's author has overridden.
//!
//! They are kept among its facts, which reach its run, its reviewer and the stack's history.

use purlin_vcs::Facts;

const FORCE: &str = "deployment.force";
/// A list in JSON.
const DISTINCT: &str = "deployment.distinct";

#[derive(Default)]
pub struct Overrides {
    /// As `destroy --force`.
    pub force: bool,
    /// As `--distinct`.
    pub distinct: Vec<String>,
}

impl Overrides {
    pub fn of(facts: &Facts) -> Self {
        let distinct = facts.get(DISTINCT).and_then(|json| serde_json::from_str(json).ok());
        Self { force: facts.contains_key(FORCE), distinct: distinct.unwrap_or_default() }
    }

    /// They take the place of any that the facts have.
    pub fn write_to(&self, facts: &mut Facts) {
        facts.remove(FORCE);
        facts.remove(DISTINCT);
        if self.force {
            facts.insert(FORCE.into(), "true".into());
        }
        if !self.distinct.is_empty() {
            facts.insert(DISTINCT.into(), serde_json::json!(self.distinct).to_string());
        }
    }

    /// As on a command line.
    pub fn flags(&self) -> String {
        let mut flags = Vec::from_iter(self.distinct.iter().map(|urn| format!("--distinct {urn}")));
        if self.force {
            flags.push("--force".into());
        }
        flags.join(" ")
    }
}
