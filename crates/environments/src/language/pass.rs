//! One evaluation of an environment with all that it imports. It opens no source, but notes those it wants.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use purlin_core::{Context, Diagnostic, Error, Result, Site, err};

use super::contracts::Agreement;
use super::merge;
use super::scope::Scope;
use crate::reader::{Loaded, Reader};
use crate::sources::{Request, Source};
use crate::value::{Entries, MAX_WEIGHT};
use crate::{Depth, Reference, Used, Value, secrets};

const MAX_IMPORT_DEPTH: usize = 64;
/// In bytes, of all that functions and interpolation make.
const BUDGET: usize = 8 * MAX_WEIGHT;

pub struct Pass<'r, 'e> {
    pub reader: &'r mut Reader<'e>,
    depth: Depth,
    importing: Vec<Arc<Loaded>>,
    finished: HashMap<Option<(crate::Name, u64)>, Imported>,
    spent: usize,
    pub(super) nesting: usize,
    pub problems: Vec<Error>,
    pub warnings: Vec<Diagnostic>,
    /// With `None` for what could not be read.
    pub used: BTreeMap<Reference, Option<Used>>,
    pub wanted: BTreeMap<String, Request>,
    /// The text of each secret that was written in a definition.
    pub secrets: BTreeSet<String>,
    /// Whether a check might come out otherwise with the secrets decrypted.
    pub is_undecided: bool,
}

#[derive(Clone)]
pub struct Imported {
    pub value: Value,
    pub agreement: Option<Agreement>,
}

impl<'r, 'e> Pass<'r, 'e> {
    pub fn new(reader: &'r mut Reader<'e>, depth: Depth) -> Self {
        Self {
            reader,
            depth,
            importing: Vec::new(),
            finished: HashMap::new(),
            spent: 0,
            nesting: 0,
            problems: Vec::new(),
            warnings: Vec::new(),
            used: BTreeMap::new(),
            wanted: BTreeMap::new(),
            secrets: BTreeSet::new(),
            is_undecided: false,
        }
    }

    /// Each environment is evaluated alone, so what overrides a value does not change what it was used for.
    pub fn evaluate(&mut self, loaded: &Arc<Loaded>) -> Result<Imported> {
        if let Some(imported) = self.finished.get(&loaded.identity()) {
            return Ok(imported.clone());
        }
        self.enter(loaded)?;
        self.warnings.extend(loaded.definition.warnings.iter().cloned());
        let mut scope = Scope::new(self, loaded);
        let definition = &loaded.definition;
        for import in &definition.imports {
            let value = scope.pass.values_of(&import.reference, &definition.site(&import.range));
            scope.imports.insert(import.written.clone(), value.clone());
            if import.merge {
                let warnings = &mut scope.pass.warnings;
                scope.base =
                    Some(scope.base.iter().fold(value, |top, base| merge::over(top, base, warnings)));
            }
        }
        let base = scope.base.clone();
        let mut value = scope.value(&definition.values, base.as_ref());
        scope.check_needs(definition);
        let agreement =
            definition.contract.as_ref().and_then(|contract| scope.agreement(definition, contract));
        match agreement.as_ref().map_or(Ok(()), |agreement| self.hold_to(agreement, &value)) {
            // A contract may be written before the producer's first run, and consumers may import it by then.
            Err(_) if loaded.may_wait && !definition.has_values() && self.depth != Depth::Opened => {
                value = Value::map(Entries::new(), true);
            }
            Err(error) => {
                self.problems.push(error.context(format!("{} breaks its contract", loaded.label())))
            }
            Ok(()) => {}
        }
        self.importing.pop();
        Ok(self.finished.entry(loaded.identity()).or_insert(Imported { value, agreement }).clone())
    }

    fn enter(&mut self, loaded: &Arc<Loaded>) -> Result<()> {
        if let Some(start) = self.importing.iter().position(|outer| outer.identity() == loaded.identity()) {
            let steps =
                Vec::from_iter(self.importing[start..].iter().chain([loaded]).map(|step| step.label()));
            return Err(err!("cyclic import: {}", steps.join(" -> ")));
        }
        if self.importing.len() >= MAX_IMPORT_DEPTH {
            return Err(err!("imports are nested more than {MAX_IMPORT_DEPTH} levels deep"));
        }
        self.importing.push(loaded.clone());
        Ok(())
    }

    pub fn load(&mut self, reference: &Reference) -> Result<Arc<Loaded>> {
        let loaded = self.reader.load(reference);
        let used = loaded.as_ref().ok().and_then(|loaded| loaded.used_as(reference));
        self.used.insert(reference.clone(), used);
        loaded
    }

    pub(super) fn values_of(&mut self, reference: &Reference, site: &Site) -> Value {
        let imported = self.load(reference).and_then(|loaded| self.evaluate(&loaded));
        imported.map_or_else(|error| self.fail(error, site), |imported| imported.value)
    }

    pub(super) fn outermost_named(&self) -> Option<&Loaded> {
        self.importing.iter().map(Arc::as_ref).find(|loaded| loaded.name().is_some())
    }

    pub(super) fn fail(&mut self, error: Error, site: &Site) -> Value {
        self.problems.push(error.at(site.clone()));
        Value::unknown()
    }

    pub(super) fn afford(&mut self, value: Value) -> Result<Value> {
        self.spent = self.spent.saturating_add(value.weight());
        if self.spent > BUDGET {
            return Err(err!("the computed values come to more than {} MiB", BUDGET >> 20));
        }
        Ok(value)
    }

    pub(super) fn secret(&mut self, text: &str) -> Value {
        self.secrets.insert(text.to_owned());
        Value::from(text).secret_if(true)
    }

    pub(super) fn decrypt(&mut self, loaded: &Loaded, ciphertext: &str) -> Result<Value> {
        let surroundings = &self.reader.environments.surroundings;
        let cipher = match (self.depth, loaded.key()) {
            (Depth::Sealed, _) | (Depth::AtHand, None) => None,
            (Depth::AtHand, Some(key)) => surroundings.open_key_quietly(key),
            (_, Some(key)) => Some(surroundings.open_key(key).with_context(|| loaded.label())?),
            (_, None) => return Err(secrets::foreign()),
        };
        let text = cipher.map(|cipher| secrets::decrypt(cipher.as_ref(), ciphertext)).transpose()?;
        Ok(text.map_or_else(|| Value::unknown_text().secret_if(true), |text| self.secret(&text)))
    }

    pub(super) fn open(&mut self, source: Source, inputs: &Value) -> Result<Value> {
        self.reader.schemas.check(&source.inputs()?, inputs)?;
        if self.depth != Depth::Opened || inputs.contains_unknown() {
            return Ok(Value::unknown());
        }
        let request = Request { source, inputs: inputs.clone() };
        self.reader.opened.get(&request.key()).cloned().unwrap_or_else(|| {
            self.wanted.insert(request.key(), request);
            Ok(Value::unknown())
        })
    }
}
