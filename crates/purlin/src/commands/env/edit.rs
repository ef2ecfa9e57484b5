use std::path::PathBuf;

use clap::Args;
use purlin_config::yaml::Document;
use purlin_core::{Error, ErrorClass, Result, err};
use purlin_environments::{Existence, Name, Revision, Written};
use purlin_workspace::scratch::Scratch;
use purlin_workspace::ui::is_yes;

use super::{EnvSession, Force, read_document};
use crate::flags::Editor;

#[derive(Args)]
pub struct Edit {
    /// The environment, as PROJECT/NAME
    environment: Option<String>,
    /// Take the definition from this file, or with `-` from standard input
    #[arg(short, long)]
    file: Option<PathBuf>,
    #[command(flatten)]
    editor: Editor,
    /// Show secrets in clear in the editor
    #[arg(long)]
    show_secrets: bool,
    #[command(flatten)]
    force: Force,
}

impl Edit {
    pub fn run(mut self, session: &EnvSession<'_>) -> Result<()> {
        let name = session.name(self.environment.take())?;
        let written = match &self.file {
            Some(file) => self.save(session, &name, &not_blank(read_document(file)?)?, None)?,
            None => self.in_editor(session, session.environments.catalog.latest(&name)?)?,
        };
        session.report(&written);
        Ok(())
    }

    /// `seen` is the revision that the edit started from, which must still be the latest.
    fn save(
        &self,
        session: &EnvSession<'_>,
        name: &Name,
        document: &Document,
        seen: Option<&Revision>,
    ) -> Result<Written> {
        session.environments.write(name, Existence::Existing, self.force.force, |draft| {
            if let Some((seen, latest)) = seen.zip(draft.previous.as_ref())
                && seen.serial != latest.serial
            {
                let number = seen.number;
                let hint =
                    format!("`purlin env diff {name}@{number}` shows how; saving again would undo that");
                return Err(err!("{} changed {name} while you were editing it", latest.author).hint(hint));
            }
            draft.replace(document);
            Ok(())
        })
    }

    fn in_editor(&self, session: &EnvSession<'_>, mut seen: Revision) -> Result<Written> {
        let (ui, name) = (session.ui, seen.name.clone());
        let text = match self.show_secrets {
            true => session.environments.revealed(&seen)?.file.text.clone(),
            false => seen.definition.clone(),
        };
        let scratch = Scratch::new()?;
        let file = scratch.write(&format!("{}.yaml", name.name), text.as_bytes())?;
        loop {
            self.editor.open(session.workspace, &file)?;
            let document = read_document(&file).and_then(not_blank);
            let error = match document.and_then(|document| self.save(session, &name, &document, Some(&seen)))
            {
                Err(error) if ui.is_interactive() && error.class != ErrorClass::Cancelled => error,
                result => return result,
            };
            session.warn(&error.diagnostics);
            seen = session.environments.catalog.latest(&name)?;
            if !is_yes(&ui.ask("Go on editing? [yes/no]")?) {
                return Err(Error::new("nothing was saved").class(ErrorClass::Cancelled));
            }
        }
    }
}

/// A blank text is refused, since a failed command leaves one in a pipe, and a user saves one to cancel an edit.
fn not_blank(document: Document) -> Result<Document> {
    if document.file.text.trim().is_empty() {
        let error = Error::new("the definition is empty, so nothing was saved");
        return Err(error.hint("to empty an environment, write `values: {}`").class(ErrorClass::Cancelled));
    }
    Ok(document)
}
