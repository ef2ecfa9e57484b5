//! Evaluating environments: each is read from the store once, and each source is opened once.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use purlin_config::StoredKey;
use purlin_core::{Diagnostic, Error, Result};
use purlin_store::concurrently;

use crate::language::Pass;
use crate::schema::Schemas;
use crate::{Definition, Environments, Kind, Name, Reference, Revision, Value};

/// The strings inside a secret list or object are often plain words.
const SHORTEST_NESTED_SECRET: usize = 6;

/// How far an evaluation goes. Values that would need more stay unknown.
#[derive(Clone, Copy, PartialEq)]
pub enum Depth {
    /// Needs no key and no credentials.
    Sealed,
    /// Decrypts the secrets whose key opens without a question.
    AtHand,
    Decrypted,
    /// Also opens the sources.
    Opened,
}

pub struct Evaluation {
    pub value: Value,
    pub warnings: Vec<Diagnostic>,
    /// Every environment that played a part, be it through another.
    pub used: Vec<Used>,
    /// The texts to keep out of what is printed.
    pub secrets: BTreeSet<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Used {
    pub reference: Reference,
    pub number: u64,
    pub serial: u64,
    /// With its secrets encrypted.
    pub definition: String,
}

/// A definition that is ready to be evaluated. A stack's own has no revision.
pub(crate) struct Loaded {
    pub revision: Option<Revision>,
    pub definition: Definition,
    /// Whether it may have a contract and no values yet.
    pub may_wait: bool,
}

/// A revision that is not written, but that later evaluations can be made to see.
#[derive(Clone)]
pub struct DryRun(pub(crate) Arc<Loaded>);

pub struct Reader<'e> {
    pub(crate) environments: &'e Environments,
    pub(crate) loaded: HashMap<Reference, Result<Arc<Loaded>>>,
    pub(crate) opened: HashMap<String, Result<Value>>,
    pub(crate) schemas: Schemas,
}

/// An evaluation, with its mistakes.
pub(crate) struct Attempt {
    pub evaluation: Evaluation,
    pub problems: Vec<Diagnostic>,
    /// Also those that could not be read.
    pub references: Vec<Reference>,
    is_undecided: bool,
}

impl Loaded {
    pub fn stored(revision: Revision) -> Result<Arc<Self>> {
        let definition = Definition::parse(&revision.document()?)?;
        Ok(Arc::new(Self { revision: Some(revision), definition, may_wait: true }))
    }

    pub fn anonymous(definition: Definition) -> Arc<Self> {
        Arc::new(Self { revision: None, definition, may_wait: false })
    }

    pub fn name(&self) -> Option<&Name> {
        self.revision.as_ref().map(|revision| &revision.name)
    }

    pub fn key(&self) -> Option<&StoredKey> {
        self.revision.as_ref()?.key.as_ref()
    }

    pub fn identity(&self) -> Option<(Name, u64)> {
        self.revision.as_ref().map(|revision| (revision.name.clone(), revision.serial))
    }

    pub fn label(&self) -> String {
        self.name().map_or("the stack's environment".into(), Name::to_string)
    }

    pub fn used_as(&self, reference: &Reference) -> Option<Used> {
        let Revision { number, serial, ref definition, .. } = *self.revision.as_ref()?;
        Some(Used { reference: reference.clone(), number, serial, definition: definition.clone() })
    }
}

impl Environments {
    pub fn reader(&self) -> Reader<'_> {
        let (loaded, opened, schemas) = Default::default();
        Reader { environments: self, loaded, opened, schemas }
    }
}

impl Reader<'_> {
    /// From now on, this is its environment's latest revision.
    pub fn suppose(&mut self, DryRun(loaded): &DryRun) {
        self.loaded.extend(loaded.name().map(|name| (name.latest(), Ok(loaded.clone()))));
    }

    pub fn evaluate(&mut self, revision: &Revision, depth: Depth) -> Result<Evaluation> {
        self.attempt(&Loaded::stored(revision.clone())?, depth).into_result()
    }

    pub fn evaluate_for_stack(&mut self, definition: Definition, depth: Depth) -> Result<Evaluation> {
        self.attempt(&Loaded::anonymous(definition), depth).into_result()
    }

    /// For looking at an environment that may be broken: its mistakes come as warnings.
    pub fn inspect(&mut self, revision: &Revision, depth: Depth) -> Result<Evaluation> {
        let Attempt { mut evaluation, problems, .. } =
            self.attempt(&Loaded::stored(revision.clone())?, depth);
        let severity = purlin_core::Severity::Warning;
        evaluation.warnings.extend(problems.into_iter().map(|problem| Diagnostic { severity, ..problem }));
        Ok(evaluation)
    }

    pub(crate) fn load(&mut self, reference: &Reference) -> Result<Arc<Loaded>> {
        let read = || Loaded::stored(self.environments.catalog.get(reference)?);
        self.loaded.entry(reference.clone()).or_insert_with(read).clone()
    }

    /// Opens no source, and touches a key only if the verdict depends on a secret.
    pub(crate) fn check(&mut self, loaded: &Arc<Loaded>) -> Attempt {
        let sealed = self.attempt(loaded, Depth::Sealed);
        if !sealed.is_undecided {
            return sealed;
        }
        let mut attempt = self.attempt(loaded, Depth::AtHand);
        if attempt.is_undecided {
            let message = "some secrets were not held to a contract, for want of their key or source";
            let warning = Diagnostic::warning(message).hint("they are checked when it is opened");
            attempt.evaluation.warnings.push(warning);
        }
        attempt
    }

    /// Each round opens, all at once, the sources whose inputs have become known.
    pub(crate) fn attempt(&mut self, loaded: &Arc<Loaded>, depth: Depth) -> Attempt {
        loop {
            let mut pass = Pass::new(self, depth);
            let value = pass.evaluate(loaded).map(|imported| imported.value);
            let value = value.map_err(|error| pass.problems.push(error)).unwrap_or_default();
            if pass.wanted.is_empty() || !pass.problems.is_empty() {
                return Attempt::new(pass, value);
            }
            let (keys, requests): (Vec<_>, Vec<_>) = pass.wanted.into_iter().unzip();
            let environments = self.environments;
            let results = concurrently(&requests, |request| request.open(environments));
            self.opened.extend(keys.into_iter().zip(results));
        }
    }
}

impl Attempt {
    fn new(pass: Pass<'_, '_>, value: Value) -> Self {
        let Pass { reader, problems, warnings, used, mut secrets, is_undecided, .. } = pass;
        for whole in reader.opened.values().flatten().chain([&value]) {
            gather_secrets(whole, 1, &mut secrets);
        }
        let references = used.keys().cloned().collect();
        let used = used.into_values().flatten().collect();
        Self {
            evaluation: Evaluation { value, warnings: distinct(warnings), used, secrets },
            problems: distinct(problems.into_iter().flat_map(|error| error.diagnostics)),
            references,
            is_undecided,
        }
    }

    pub fn into_result(self) -> Result<Evaluation> {
        match self.problems.is_empty() {
            true => Ok(self.evaluation),
            false => Err(Error { diagnostics: self.problems, ..Error::default() }),
        }
    }
}

/// A key that does not open would otherwise be reported once for each secret.
fn distinct(diagnostics: impl IntoIterator<Item = Diagnostic>) -> Vec<Diagnostic> {
    let mut seen = HashSet::new();
    let file = |diagnostic: &Diagnostic| diagnostic.site.as_ref().map(|site| site.file.name.clone());
    let is_new = |diagnostic: &Diagnostic| seen.insert((diagnostic.message.clone(), file(diagnostic)));
    diagnostics.into_iter().filter(is_new).collect()
}

fn gather_secrets(value: &Value, shortest: usize, secrets: &mut BTreeSet<String>) {
    if let (true, Kind::Text(text) | Kind::Number(text)) = (value.secret, &value.kind) {
        secrets.extend((text.len() >= shortest).then(|| text.to_string()));
    }
    let shortest = if value.secret { SHORTEST_NESTED_SECRET } else { shortest };
    for child in value.children() {
        gather_secrets(child, shortest, secrets);
    }
}
