//! Who uses an environment, and whether a change would break them.

use std::sync::Arc;

use purlin_config::yaml::Document;
use purlin_core::{Diagnostic, Error, Result, StackRef, err};

use crate::exports::CONFIG;
use crate::reader::{Attempt, Loaded};
use crate::{Definition, Depth, Environments, Name, Reader, Reference, Value, Version};

/// A stack, as its last update or `config env` recorded it.
pub struct StackConsumer {
    pub stack: StackRef,
    /// Its `environment`, as YAML.
    pub definition: String,
    /// The config keys that its project requires, and that only its environments give it.
    pub settings: Vec<String>,
}

pub struct Dependent {
    pub environment: Option<Name>,
    pub stack: Option<StackRef>,
    /// The versions of the environment that it reaches, be it through others.
    pub versions: Vec<Version>,
}

pub(crate) enum Change {
    /// Reading this version would give this result.
    Becomes(Version, Result<Arc<Loaded>>),
    /// Reading any version would fail with this error.
    Removed(Error),
}

struct Consumer {
    loaded: Arc<Loaded>,
    stack: Option<StackConsumer>,
    /// How the consumer refers to the environment that is being changed.
    references: Vec<Reference>,
}

impl Environments {
    pub fn dependents(&self, name: &Name) -> Result<Vec<Dependent>> {
        let dependent = |Consumer { loaded, stack, references }| Dependent {
            environment: loaded.name().cloned(),
            stack: stack.map(|consumer| consumer.stack),
            versions: references.into_iter().map(|reference| reference.version).collect(),
        };
        Ok(self.reader().consumers_of(name)?.into_iter().map(dependent).collect())
    }

    /// Refuses a change that gives a consumer new problems. Problems that it had before do not count.
    pub(crate) fn guard_consumers(&self, name: &Name, change: &Change) -> Result<()> {
        let mut before = self.reader();
        let consumers = before.consumers_of(name).map_err(|error| {
            error.context(format!("cannot tell who uses {name}")).hint("pass --force to go ahead unchecked")
        })?;
        let mut after = Reader { loaded: before.loaded.clone(), ..self.reader() };
        match change {
            Change::Becomes(version, loaded) => {
                _ = after.loaded.insert(name.at(version.clone()), loaded.clone())
            }
            Change::Removed(error) => {
                let references = consumers.iter().flat_map(|consumer| consumer.references.iter().cloned());
                after.loaded.extend(references.map(|reference| (reference, Err(error.clone()))));
            }
        }
        let mut breaks: Vec<Diagnostic> = Vec::new();
        for consumer in &consumers {
            let problems = consumer.problems(&mut after);
            let known = if problems.is_empty() { Vec::new() } else { consumer.problems(&mut before) };
            let is_new = |problem: &Diagnostic| known.iter().all(|old| old.message != problem.message);
            breaks.extend(problems.into_iter().filter(is_new).map(|problem| Diagnostic {
                message: format!("this would break {}: {}", consumer.label(), problem.message),
                hint: None,
                ..problem
            }));
        }
        let Some(last) = breaks.last_mut() else { return Ok(()) };
        last.hint = Some("change the consumer first, or pass --force".into());
        Err(Error { diagnostics: breaks, ..Error::default() })
    }
}

impl Reader<'_> {
    fn consumers_of(&mut self, name: &Name) -> Result<Vec<Consumer>> {
        let mut candidates = Vec::new();
        for revision in self.environments.catalog.all()? {
            let (reference, is_other) = (revision.name.latest(), revision.name != *name);
            let loaded = Loaded::stored(revision);
            candidates.extend(loaded.iter().filter(|_| is_other).map(|loaded| (loaded.clone(), None)));
            self.loaded.insert(reference, loaded);
        }
        for consumer in self.environments.surroundings.stack_consumers()? {
            let label = format!("the environment of {}", consumer.stack);
            let document = Document::parse(label, consumer.definition.clone())?;
            let definition = Definition::of_stack(&document, &document.root)?;
            candidates.push((Loaded::anonymous(definition), Some(consumer)));
        }
        let consumers = candidates.into_iter().map(|(loaded, stack)| {
            let mut references = self.attempt(&loaded, Depth::Sealed).references;
            references.retain(|reference| reference.name == *name);
            Consumer { loaded, stack, references }
        });
        Ok(consumers.filter(|consumer| !consumer.references.is_empty()).collect())
    }
}

impl Consumer {
    fn label(&self) -> String {
        match &self.stack {
            Some(consumer) => format!("the stack {}", consumer.stack),
            None => format!("the environment {}", self.loaded.label()),
        }
    }

    fn problems(&self, reader: &mut Reader<'_>) -> Vec<Diagnostic> {
        let Attempt { evaluation, mut problems, .. } = reader.check(&self.loaded);
        let Some(StackConsumer { stack, settings, .. }) = &self.stack else { return problems };
        let config = evaluation.value.under(CONFIG).unwrap_or_default();
        let is_missing = |key: &&String| {
            let bare = key.strip_prefix(&format!("{}:", stack.project));
            [Some(key.as_str()), bare].into_iter().flatten().all(|key| Value::under(&config, key).is_none())
        };
        let missing = settings.iter().filter(is_missing);
        problems
            .extend(missing.flat_map(|key| err!("it needs the setting {key} under `{CONFIG}`").diagnostics));
        problems
    }
}
