use std::path::PathBuf;

use clap::Args;
use purlin_config::Data;
use purlin_config::yaml::{Content, Document, Style};
use purlin_core::path::Segment;
use purlin_core::{Diagnostic, Error, PropertyPath, Result};
use purlin_environments::{Existence, Name, secrets};
use purlin_workspace::config::{looks_secret, refuse_secret};

use super::{EnvSession, Force, read_bytes};
use crate::commands::config::without_line_end;
use crate::errors::{replace_hint, usage};

#[derive(Args)]
pub struct Set {
    /// The environment, as PROJECT/NAME
    environment: Option<String>,
    /// Where the value goes, such as environmentVariables.REGION or imports[0]
    path: Option<String>,
    /// The value, as YAML in which `${...}` is a reference
    #[arg(allow_negative_numbers = true)]
    value: Option<String>,
    /// Encrypt the value, as text
    #[arg(long)]
    secret: bool,
    /// Store the value in clear, even if it looks like a secret
    #[arg(long, conflicts_with = "secret")]
    plaintext: bool,
    /// Take the value as text, exactly as it is
    #[arg(long)]
    string: bool,
    /// Read the value from this file, or with `-` from standard input
    #[arg(short, long)]
    file: Option<PathBuf>,
    #[command(flatten)]
    force: Force,
}

enum Wanted {
    Secret(String),
    Text(String),
    Expression(Data),
}

impl Set {
    pub fn run(mut self, session: &EnvSession<'_>) -> Result<()> {
        let (name, [path, value]) =
            session.arguments(self.environment.take(), [self.path.take(), self.value.take()])?;
        let (path, text) = match (path, value, &self.file) {
            (Some(path), Some(value), None) => (path, value),
            (Some(path), None, Some(file)) => {
                let hint = "store its base64, under `fn::fromBase64`";
                let text = String::from_utf8(read_bytes(file)?);
                (path, text.map_err(|_| Error::new("the value is not UTF-8").hint(hint))?)
            }
            _ => {
                return Err(usage("this takes a path, and either a value or --file")
                    .hint("write `purlin env set PROJECT/NAME PATH VALUE`"));
            }
        };
        let (name, path) = (Name::parse(&name)?, PropertyPath::parse(&path)?);
        let wanted = self.read(text)?;
        let may_be_secret = !self.plaintext && wanted.may_be_secret(&path)?;
        let is_clear = !self.plaintext && !wanted.is_secret();
        let (force, mut was_secret) = (self.force.force, false);
        session.report(&session.environments.write(&name, Existence::Existing, force, |draft| {
            was_secret = draft.get(&path).is_some_and(secrets::is_secret);
            match &wanted {
                Wanted::Secret(text) => draft.set_secret(&path, text),
                Wanted::Text(text) => draft.set_text(&path, text),
                Wanted::Expression(data) => draft.set(&path, data.clone()),
            }
        })?);
        if may_be_secret || (was_secret && is_clear) {
            let warning =
                Diagnostic::warning(format!("`{path}` looks like a secret, and is now stored in clear"));
            session.warn(&[warning.hint("set it with --secret, or pass --plaintext if that is meant")]);
        }
        Ok(())
    }

    fn read(&self, text: String) -> Result<Wanted> {
        if self.string {
            return Ok(if self.secret { Wanted::Secret(text) } else { Wanted::Text(text) });
        }
        // The line end that a file or `echo` adds is no part of one line of text.
        let line = without_line_end(&text);
        let text = if self.file.is_some() && !line.contains('\n') { line } else { text.as_str() };
        let parsed = Document::parse("the value".into(), text.to_owned());
        if self.secret {
            let root = parsed.ok().map(|document| document.root);
            let quoted =
                root.as_ref().filter(|root| text.starts_with(['"', '\'']) && root.range.len() == text.len());
            return Ok(Wanted::Secret(quoted.and_then(|root| root.text()).unwrap_or(text).to_owned()));
        }
        let root = parsed.map_err(|error| replace_hint(error, "pass --string if it is text"))?.root;
        // YAML would drop a comment, a line break or a space from bare text.
        let is_altered = match &root.content {
            Content::Scalar { text: read, plain: true } => {
                read != text && !matches!(text, "null" | "~") || text.is_empty()
            }
            Content::Scalar { .. } => root.style == Style::Block && !text.contains('\n'),
            _ => false,
        };
        let data = if is_altered { Data::Text(text.to_owned()) } else { Data::from(root.as_ref()) };
        Ok(Wanted::Expression(data))
    }
}

impl Wanted {
    fn is_secret(&self) -> bool {
        match self {
            Self::Secret(_) => true,
            Self::Text(_) => false,
            Self::Expression(data) => secrets::is_secret(data) || data.to_text().contains("${"),
        }
    }

    /// A sure secret is refused and not just warned about, since every reader of the revision would see it.
    fn may_be_secret(&self, path: &PropertyPath) -> Result<bool> {
        let (Self::Text(text) | Self::Expression(Data::Text(text))) = self else { return Ok(false) };
        let Some(Segment::Key(key)) = path.0.last() else { return Ok(false) };
        let is_suspect = !self.is_secret() && looks_secret(key, text);
        if is_suspect {
            refuse_secret(key, text, path)?;
        }
        Ok(is_suspect)
    }
}
