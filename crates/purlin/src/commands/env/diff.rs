use std::time::Duration;

use clap::Args;
use purlin_core::Result;
use purlin_environments::Reference;
use similar::TextDiff;

use super::format::Format;
use super::get::{View, section};
use super::{EnvSession, path_of};

#[derive(Args)]
pub struct Diff {
    /// The older side, as PROJECT/NAME@VERSION
    base: Option<String>,
    /// The newer side: another environment, or @VERSION of the same [default: @latest]
    other: Option<String>,
    /// Compare only the values, in this format
    #[arg(short, long, value_enum)]
    format: Option<Format>,
    /// Compare only this value
    #[arg(long)]
    path: Option<String>,
    /// Show secrets in clear, if they are written in definitions
    #[arg(long)]
    show_secrets: bool,
}

impl Diff {
    pub fn run(self, session: &EnvSession<'_>) -> Result<()> {
        let (base, [other]) = session.arguments(self.base, [self.other])?;
        let (base, path) = (Reference::parse(&base)?, path_of(self.path.as_deref())?);
        let other = base.parse_beside(other.as_deref().unwrap_or("@latest"))?;
        let format = self.format.unwrap_or(Format::Json);
        format.check(&path)?;
        let side = |reference: &Reference| -> Result<_> {
            let revision = session.environments.catalog.get(reference)?;
            let label = format!("{}@{}", revision.name, revision.number);
            let view = View::new(session, revision, &path, self.show_secrets)?;
            let evaluation = view.inspect()?;
            let values = match evaluation.value.lookup(&path.0) {
                Ok(_) => format.render(&evaluation, &path, self.show_secrets)?,
                Err(_) => String::new(),
            };
            Ok((label, values, view.definition()?))
        };
        let (old, old_values, old_definition) = side(&base)?;
        let (new, new_values, new_definition) = side(&other)?;
        let compare = |before: &str, after: &str| {
            let diff = TextDiff::configure().timeout(Duration::from_secs(1)).diff_lines(before, after);
            diff.unified_diff().header(&old, &new).to_string()
        };
        let values = compare(&old_values, &new_values);
        if self.format.is_some() {
            return session.ui.write(values.as_bytes());
        }
        let definition = section("Definition", "diff", &compare(&old_definition, &new_definition));
        session.ui.write((section("Value", "diff", &values) + &definition).as_bytes())
    }
}
