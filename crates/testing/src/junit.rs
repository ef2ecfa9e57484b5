//! Results as JUnit's XML.

use std::time::Duration;

pub struct Check {
    pub name: String,
    pub took: Duration,
    pub outcome: Outcome,
}

#[derive(PartialEq)]
pub enum Outcome {
    Passed,
    Failed(String),
    Skipped,
}

pub fn render(suite: &str, checks: &[Check], seed: Option<u64>) -> String {
    let failures = checks.iter().filter(|check| matches!(check.outcome, Outcome::Failed(_))).count();
    let skipped = checks.iter().filter(|check| check.outcome == Outcome::Skipped).count();
    let (suite, time) = (escaped(suite), checks.iter().map(|check| check.took.as_secs_f64()).sum::<f64>());
    let tests = checks.len();
    let totals =
        format!(r#"tests="{tests}" failures="{failures}" errors="0" skipped="{skipped}" time="{time:.3}""#);
    let case = |Check { name, took, outcome }: &Check| {
        let body = match outcome {
            Outcome::Passed => String::new(),
            Outcome::Skipped => "<skipped/>".into(),
            Outcome::Failed(why) => {
                let headline = escaped(why.lines().next().unwrap_or_default());
                format!(r#"<failure message="{headline}">{}</failure>"#, escaped(why))
            }
        };
        let (name, time) = (escaped(name), took.as_secs_f64());
        format!("    <testcase classname=\"{suite}\" name=\"{name}\" time=\"{time:.3}\">{body}</testcase>\n")
    };
    let properties =
        seed.map(|seed| format!("    <properties><property name=\"seed\" value=\"{seed}\"/></properties>\n"));
    let body = String::from_iter(properties.into_iter().chain(checks.iter().map(case)));
    format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites {totals}>\n  <testsuite name=\"{suite}\" {totals}>\n{body}  </testsuite>\n</testsuites>\n"
    )
}

/// XML has no way at all to hold most control characters.
fn escaped(text: &str) -> String {
    let spell = |c: char| match c {
        '&' | '<' | '>' | '"' | '\n' | '\t' => format!("&#{};", u32::from(c)),
        '\u{FFFE}' | '\u{FFFF}' | '\0'..='\u{1F}' => char::REPLACEMENT_CHARACTER.into(),
        c => c.into(),
    };
    text.chars().map(spell).collect()
}
