use clap::Args;
use purlin_config::Data;
use purlin_core::path::Segment;
use purlin_core::{PropertyPath, Result};
use purlin_environments::{Depth, Evaluation, Revision, Value, place_of};
use purlin_report::text::one_line;

use super::format::Format;
use super::{EnvSession, path_of};

#[derive(Args)]
pub struct Get {
    /// The environment, as PROJECT/NAME, with @REVISION or @TAG for an earlier one
    environment: Option<String>,
    /// Show only this value
    path: Option<String>,
    /// Print only the value, in this format
    #[arg(long, value_enum, value_name = "FORMAT")]
    value: Option<Format>,
    /// Print only the definition
    #[arg(long, conflicts_with = "value")]
    definition: bool,
    /// Show secrets in clear, if they are written in definitions
    #[arg(long)]
    show_secrets: bool,
}

/// A revision, or one path in it.
pub struct View<'a> {
    pub session: &'a EnvSession<'a>,
    pub revision: Revision,
    pub path: &'a PropertyPath,
    pub show_secrets: bool,
}

impl Get {
    pub fn run(self, session: &EnvSession<'_>) -> Result<()> {
        let (name, [path]) = session.arguments(self.environment, [self.path])?;
        let path = path_of(path.as_deref())?;
        let view = View::new(session, session.revision(&name)?, &path, self.show_secrets)?;
        let text = match self.value {
            _ if self.definition => view.definition()?,
            Some(format) => {
                format.check(&path)?;
                let evaluation = session.environments.reader().evaluate(&view.revision, view.depth())?;
                format.render(&evaluation, &path, self.show_secrets)?
            }
            None => view.page()?,
        };
        session.ui.write(text.as_bytes())
    }
}

impl<'a> View<'a> {
    pub fn new(
        session: &'a EnvSession<'a>,
        revision: Revision,
        path: &'a PropertyPath,
        show_secrets: bool,
    ) -> Result<Self> {
        let revision = if show_secrets { revision } else { session.environments.masked(revision)? };
        Ok(Self { session, revision, path, show_secrets })
    }

    fn depth(&self) -> Depth {
        if self.show_secrets { Depth::Decrypted } else { Depth::Sealed }
    }

    /// A broken environment can still be looked at.
    pub fn inspect(&self) -> Result<Evaluation> {
        let evaluation = self.session.environments.reader().inspect(&self.revision, self.depth())?;
        self.session.warn(&evaluation.warnings);
        Ok(evaluation)
    }

    /// Empty if the revision itself has nothing at the path.
    pub fn definition(&self) -> Result<String> {
        let document = if self.show_secrets {
            self.session.environments.revealed(&self.revision)
        } else {
            self.revision.document()
        }?;
        if self.path.0.is_empty() {
            return Ok(document.file.text.clone());
        }
        let definition = Data::from(document.root.as_ref());
        Ok(definition.find(&place_of(self.path)).map(|data| data.to_yaml(0)).unwrap_or_default())
    }

    fn page(&self) -> Result<String> {
        let definition = section("Definition", "yaml", &self.definition()?);
        let value = match self.inspect()?.value.lookup(&self.path.0) {
            Ok(value) => value,
            // Some paths have a definition and no value, such as `imports` or an argument of a function.
            Err(_) if !definition.is_empty() => return Ok(definition),
            Err(error) => return Err(error),
        };
        let layers = [&value].into_iter().chain(value.overridden.iter()).filter(|_| !self.path.0.is_empty());
        let places = Vec::from_iter(layers.filter_map(|layer| Some(layer.origin.as_ref()?.to_string())));
        let mut imported = Vec::new();
        self.find_imported(&value, self.path, &mut imported);
        let json = value.to_data(self.show_secrets).to_pretty_json(2);
        let origins = list("Defined at", &places) + &list("From imports", &imported);
        Ok(section("Value", "json", &json) + &definition + &origins)
    }

    fn find_imported(&self, value: &Value, path: &PropertyPath, found: &mut Vec<String>) {
        let name = self.revision.name.to_string();
        for (key, child) in value.entries().filter(|_| !value.secret).into_iter().flatten() {
            let path = path.join(Segment::Key(key.clone()));
            if child.entries().is_some_and(|entries| !entries.is_empty()) && !child.secret {
                self.find_imported(child, &path, found);
            } else if let Some(site) = child.origin.as_ref().filter(|site| site.file.name != name) {
                found.push(format!("{path}: {site}"));
            }
        }
    }
}

/// The fence is longer than any in the text, which therefore cannot end it.
pub fn section(heading: &str, language: &str, text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let (fence, text) = ("`".repeat((longest + 1).max(3)), text.trim_end_matches('\n'));
    if text.is_empty() { String::new() } else { format!("# {heading}\n{fence}{language}\n{text}\n{fence}\n") }
}

fn list(heading: &str, items: &[String]) -> String {
    let lines = String::from_iter(items.iter().map(|item| format!("- {}\n", one_line(item))));
    if items.is_empty() { lines } else { format!("\n# {heading}\n{lines}") }
}
