//! What an environment hands on: `environmentVariables`, `files` and `pulumiConfig`.

use std::collections::BTreeMap;

use purlin_config::Data;
use purlin_config::declaration::full_key;
use purlin_config::resolve::Inherited;
use purlin_core::{Diagnostic, Error, Result, err};

use crate::{Evaluation, Kind, Value};

pub const VARIABLES: &str = "environmentVariables";
pub const FILES: &str = "files";
pub const CONFIG: &str = "pulumiConfig";

#[derive(Default)]
pub struct Exports {
    /// Each is a scalar, whose text has no NUL.
    pub variables: BTreeMap<String, Value>,
    /// By the variable that gets the file's path.
    pub files: BTreeMap<String, Vec<u8>>,
    pub warnings: Vec<Diagnostic>,
}

impl Evaluation {
    pub fn exports(&self) -> Result<Exports> {
        let mut exports = Exports::default();
        for (name, value) in self.scalars(VARIABLES, &mut exports.warnings)? {
            if matches!(value.kind, Kind::Bytes(_)) || value.text().is_some_and(|text| text.contains('\0')) {
                let error = err!("`{name}` has a NUL or binary data, which a variable cannot hold");
                return Err(located(error, value).hint(format!("put it under `{FILES}`")));
            }
            exports.variables.insert(name.clone(), value.clone());
        }
        for (name, value) in self.scalars(FILES, &mut exports.warnings)? {
            let content = match &value.kind {
                Kind::Bytes(bytes) => bytes.to_vec(),
                _ => value.to_text(true).into(),
            };
            exports.variables.remove(name);
            exports.files.insert(name.clone(), content);
        }
        Ok(exports)
    }

    fn scalars(&self, section: &str, warnings: &mut Vec<Diagnostic>) -> Result<Vec<(&String, &Value)>> {
        let mut scalars = Vec::new();
        for (name, value) in self.section(section, warnings) {
            if name.is_empty() || name.contains(['=', '\0']) {
                return Err(located(err!("`{name}` cannot be the name of a variable"), value));
            }
            if value.items().is_none() && value.entries().is_none() {
                scalars.push((name, value));
                continue;
            }
            let message = format!("`{section}.{name}` is {}, and so is not exported", value.describe());
            let warning = Diagnostic::warning(message).hint("put `fn::toJSON` around it");
            warnings.push(Diagnostic { site: value.origin.clone(), ..warning });
        }
        Ok(scalars)
    }

    fn section(&self, name: &str, warnings: &mut Vec<Diagnostic>) -> Vec<(&String, &Value)> {
        let Some(section) = self.value.get(name) else { return Vec::new() };
        if !matches!(section.kind, Kind::Map { .. } | Kind::Null | Kind::Unknown { .. }) {
            let message = format!("`{name}` is {} and not an object, and so is ignored", section.describe());
            warnings.push(Diagnostic { site: section.origin.clone(), ..Diagnostic::warning(message) });
        }
        section.entries().into_iter().flatten().collect()
    }

    /// `pulumiConfig`, as the config of a stack in this project. `unknown` stands in for what is not known.
    pub fn settings(
        &self,
        project: &str,
        unknown: &str,
        warnings: &mut Vec<Diagnostic>,
    ) -> Result<Inherited> {
        let mut inherited = Inherited::default();
        for (name, value) in self.section(CONFIG, warnings) {
            let key = full_key(project, name).map_err(|error| located(error, value))?;
            let data = value.to_data_with(&mut |part| {
                let is_leaf = part.children().next().is_none();
                let shown =
                    || if part.is_unknown() { Data::Text(unknown.into()) } else { part.to_data(true) };
                is_leaf.then(|| if part.secret { inherited.conceal(shown()) } else { shown() })
            });
            if inherited.settings.insert(key.clone(), data).is_some() {
                let error = err!("`{CONFIG}` sets {key} both with and without its project's name");
                return Err(located(error, value).hint("spell it the same way in every environment"));
            }
        }
        Ok(inherited)
    }
}

fn located(error: Error, value: &Value) -> Error {
    value.origin.iter().cloned().fold(error, Error::at)
}
