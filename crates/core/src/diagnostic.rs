//! Errors and warnings that say what happened, where, and what to do.

use std::fmt;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use crate::Urn;

/// Nobody reads more mistakes than this at once.
pub const MOST_REPORTED: usize = 200;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Severity {
    Debug,
    Info,
    Warning,
    Error,
}

#[derive(Clone, Debug)]
pub struct Diagnostic {
    pub severity: Severity,
    pub message: String,
    pub hint: Option<String>,
    pub site: Option<Site>,
    pub urn: Option<Urn>,
    /// The top-level input at fault, by which the engine finds a site.
    pub property: Option<String>,
}

impl Diagnostic {
    pub fn new(severity: Severity, message: impl Into<String>) -> Self {
        Self { severity, message: message.into(), hint: None, site: None, urn: None, property: None }
    }

    pub fn warning(message: impl Into<String>) -> Self {
        Self::new(Severity::Warning, message)
    }

    pub fn info(message: impl Into<String>) -> Self {
        Self::new(Severity::Info, message)
    }

    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hint = Some(hint.into());
        self
    }

    pub fn at(mut self, site: Site) -> Self {
        self.site = Some(site);
        self
    }

    pub fn about(mut self, urn: &Urn) -> Self {
        self.urn = Some(urn.clone());
        self
    }
}

pub struct SourceFile {
    /// The path as it is shown to the user.
    pub name: String,
    pub text: String,
    /// Where the text is one of several documents in a file, the lines above it.
    lines_before: usize,
    line_breaks: OnceLock<Vec<usize>>,
}

impl SourceFile {
    pub fn new(name: String, text: String, lines_before: usize) -> Self {
        Self { name, text, lines_before, line_breaks: OnceLock::new() }
    }

    fn line_breaks_before(&self, offset: usize) -> &[usize] {
        let all = self.line_breaks.get_or_init(|| self.text.match_indices('\n').map(|(at, _)| at).collect());
        &all[..all.partition_point(|at| *at < offset)]
    }
}

/// A range of bytes in a file.
#[derive(Clone)]
pub struct Site {
    pub file: Arc<SourceFile>,
    pub range: Range<usize>,
    /// False where the line may hold a secret.
    pub quotable: bool,
}

impl Site {
    pub fn new(file: &Arc<SourceFile>, range: Range<usize>) -> Self {
        let start = file.text.floor_char_boundary(range.start);
        let end = file.text.floor_char_boundary(range.end).max(start);
        Self { file: file.clone(), range: start..end, quotable: true }
    }

    /// Both count from 1.
    pub fn line_and_column(&self) -> (usize, usize) {
        let line = self.file.lines_before + self.file.line_breaks_before(self.range.start).len();
        (line + 1, self.file.text[self.line_start()..self.range.start].chars().count() + 1)
    }

    pub fn line_start(&self) -> usize {
        self.file.line_breaks_before(self.range.start).last().map_or(0, |newline| newline + 1)
    }

    /// The line on which the range starts.
    pub fn line(&self) -> &str {
        self.file.text[self.line_start()..].lines().next().unwrap_or_default()
    }
}

impl fmt::Display for Site {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (line, column) = self.line_and_column();
        write!(f, "{}:{line}:{column}", self.file.name)
    }
}

impl fmt::Debug for Site {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// The kind of a failure. Code acts on this, and never on a message.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ErrorClass {
    #[default]
    General,
    Usage,
    /// The input is past a stated limit.
    OverLimit,
    NoSuchStack,
    UnexpectedChanges,
    Cancelled,
    /// The exit code of a command that purlin ran for the user.
    Passed(u8),
}

/// One failure, or all the mistakes found in one pass.
#[derive(Clone, Debug, Default)]
pub struct Error {
    pub class: ErrorClass,
    pub diagnostics: Vec<Diagnostic>,
    /// For a failed deployment: the first error among its events, which has been shown already.
    pub cause: Option<Box<Diagnostic>>,
}

impl Error {
    pub fn new(message: impl Into<String>) -> Self {
        Self { diagnostics: vec![Diagnostic::new(Severity::Error, message)], ..Self::default() }
    }

    /// Fails with all the errors, if there are any.
    pub fn gather(errors: impl IntoIterator<Item = Error>) -> Result<()> {
        let mut diagnostics: Vec<_> = errors.into_iter().flat_map(|error| error.diagnostics).collect();
        if diagnostics.len() > MOST_REPORTED {
            diagnostics.truncate(MOST_REPORTED);
            let rest = format!("only the first {MOST_REPORTED} mistakes are shown");
            diagnostics.push(Diagnostic::new(Severity::Error, rest));
        }
        if diagnostics.is_empty() { Ok(()) } else { Err(Self { diagnostics, ..Self::default() }) }
    }

    pub fn class(mut self, class: ErrorClass) -> Self {
        self.class = class;
        self
    }

    pub fn hint(self, hint: impl Into<String>) -> Self {
        self.maybe_hint(Some(hint.into()))
    }

    /// Like `at` and `about`, this only fills a gap: what was said nearer the cause is more exact.
    pub fn maybe_hint(self, hint: Option<String>) -> Self {
        self.each(|diagnostic| diagnostic.hint = diagnostic.hint.take().or_else(|| hint.clone()))
    }

    pub fn at(self, site: Site) -> Self {
        self.each(|diagnostic| _ = diagnostic.site.get_or_insert_with(|| site.clone()))
    }

    pub fn about(self, urn: &Urn) -> Self {
        self.each(|diagnostic| _ = diagnostic.urn.get_or_insert_with(|| urn.clone()))
    }

    pub fn property(self, key: &str) -> Self {
        self.each(|diagnostic| diagnostic.property = Some(key.to_owned()))
    }

    /// Puts what was being done in front of the message.
    pub fn context(self, context: impl fmt::Display) -> Self {
        self.each(|diagnostic| diagnostic.message = format!("{context}: {}", diagnostic.message))
    }

    /// For a file whose lines may hold a secret.
    pub fn unquoted(self) -> Self {
        self.each(|diagnostic| diagnostic.site.iter_mut().for_each(|site| site.quotable = false))
    }

    pub fn each(mut self, change: impl FnMut(&mut Diagnostic)) -> Self {
        self.diagnostics.iter_mut().for_each(change);
        self
    }
}

/// An [`Error`] with a message that is written as for `format!`.
#[macro_export]
macro_rules! err {
    ($($message:tt)+) => { $crate::Error::new(format!($($message)+)) };
}

/// Puts what was being done in front of the message of a failure.
pub trait Context<T>: Sized {
    fn with_context<C: fmt::Display>(self, context: impl FnOnce() -> C) -> Result<T>;

    fn context(self, context: impl fmt::Display) -> Result<T> {
        self.with_context(|| context)
    }
}

impl<T, E: Into<Error>> Context<T> for Result<T, E> {
    fn with_context<C: fmt::Display>(self, context: impl FnOnce() -> C) -> Result<T> {
        self.map_err(|error| error.into().context(context()))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let messages = Vec::from_iter(self.diagnostics.iter().map(|diagnostic| diagnostic.message.as_str()));
        f.write_str(&messages.join("; "))
    }
}

impl std::error::Error for Error {}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::new(with_causes(&error))
    }
}

/// An error's message followed by those of its causes, each once.
pub fn with_causes(error: &dyn std::error::Error) -> String {
    let mut text = error.to_string();
    for cause in std::iter::successors(error.source(), |cause| cause.source()) {
        let cause = cause.to_string();
        if !text.contains(&cause) {
            text = format!("{text}: {cause}");
        }
    }
    text
}
