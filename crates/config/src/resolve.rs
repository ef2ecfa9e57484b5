//! A stack's config laid over its environments and the project's defaults, decrypted and checked.

use std::collections::{BTreeMap, HashMap};

use purlin_core::config::{Config, ConfigValue};
use purlin_core::signed::UNKNOWN;
use purlin_core::{Diagnostic, Error, Result, err};

use crate::declaration::Declaration;
use crate::{Data, Project, StackFile};

/// The prefix of the placeholder for an inherited secret. No real ciphertext starts with it.
const HANDLE: &str = "inherited:";

/// What a stack's environments give it.
#[derive(Clone, Default)]
pub struct Inherited {
    /// By full key.
    pub settings: BTreeMap<String, Data>,
    secrets: Vec<Data>,
}

impl Inherited {
    /// A `{secure: ...}` that only [`Self::reveal`] opens.
    pub fn conceal(&mut self, secret: Data) -> Data {
        self.secrets.push(secret);
        Data::secure(format!("{HANDLE}{}", self.secrets.len() - 1))
    }

    pub fn reveal(&self, handle: &str) -> Option<&Data> {
        self.secrets.get(handle.strip_prefix(HANDLE)?.parse::<usize>().ok()?)
    }
}

/// By full key, with secrets still encrypted. The file wins over the environments, and they over the defaults.
pub fn merge(project: &Project, file: &StackFile, inherited: &Inherited) -> BTreeMap<String, Data> {
    let default =
        |declared: &Declaration| Some((declared.key.clone(), Data::from(declared.default.as_ref()?)));
    let from_file = file.settings().into_iter().map(|(key, data)| {
        let merged = laid_over(data, inherited.settings.get(&key));
        (key, merged)
    });
    project.config.iter().filter_map(default).chain(inherited.settings.clone()).chain(from_file).collect()
}

fn laid_over(top: Data, base: Option<&Data>) -> Data {
    let are_both_structured = top.is_structured() && base.is_some_and(Data::is_structured);
    match (top, base) {
        (Data::Map(over), Some(Data::Map(under))) if are_both_structured => {
            let over = over.into_iter().map(|(key, item)| (key.clone(), laid_over(item, under.get(&key))));
            Data::map(under.clone().into_iter().chain(over))
        }
        (top, _) => top,
    }
}

#[derive(Default)]
pub struct Resolved {
    pub config: Config,
    /// Each secret's own text, for masking.
    pub secrets: Vec<String>,
    pub warnings: Vec<Diagnostic>,
}

/// `validate` checks the config against the project's declarations, which matters only if the program runs.
pub fn resolve(
    project: &Project,
    file: &StackFile,
    inherited: &Inherited,
    validate: bool,
    decrypt: impl Fn(&str) -> Result<String>,
) -> Result<Resolved> {
    let mut resolved = Resolved { warnings: project.warnings(), ..Resolved::default() };
    let mut problems = Vec::new();
    let declarations: HashMap<_, _> =
        project.config.iter().rev().map(|declaration| (&declaration.key, declaration)).collect();
    for (key, stored) in merge(project, file, inherited) {
        let locate = |error: Error| file.site(&key).into_iter().fold(error, Error::at);
        let mut data = stored.map_secrets(&mut |ciphertext| {
            if let Some(secret) = inherited.reveal(ciphertext) {
                return Ok(secret.clone());
            }
            let secret = decrypt(ciphertext).map_err(locate)?;
            resolved.secrets.push(secret.clone());
            Ok(Data::Text(secret))
        })?;
        let declared = declarations.get(&key);
        let in_clear = declared.is_some_and(|declared| declared.secret) && !stored.is_secret();
        if let Some(declared) = declared {
            problems.extend(check(declared, &data, in_clear && file.site(&key).is_some()).err().map(locate));
        }
        let wants_numbers = declared.is_some_and(|declared| declared.wants_numbers());
        if data.is_structured() && !wants_numbers && data.keep_spellings() {
            let message = format!("a number in {key} is passed as text, to keep its digits as typed");
            let hint =
                "put it in quotes, or write it as a program would print it: 1.1 for 1.10, and 1000 for 1e3";
            let warning = Diagnostic::warning(message).hint(hint);
            resolved.warnings.push(Diagnostic { site: file.site(&key), ..warning });
        }
        resolved.secrets.extend(in_clear.then(|| data.to_text()));
        let secret = stored.is_secret() || in_clear;
        let value = ConfigValue { text: data.to_text(), structured: data.is_structured(), secret };
        resolved.config.insert(key, value);
    }
    let unset = project.config.iter().filter(|declared| !resolved.config.contains_key(&declared.key));
    problems.extend(unset.map(missing));
    if validate { Error::gather(problems).map(|()| resolved) } else { Ok(resolved) }
}

fn check(declared: &Declaration, data: &Data, stored_in_clear: bool) -> Result<()> {
    let key = &declared.key;
    match &declared.expected {
        _ if stored_in_clear => Err(err!("{key} is declared secret, but is stored in clear")
            .hint(format!("set it again with `purlin config set --secret {key}`"))),
        _ if data.to_text().contains(UNKNOWN) => Ok(()),
        Some(expected) if !expected.accepts(data) => {
            Err(err!("{key} must be {expected}")
                .hint(format!("correct it with `purlin config set {key} VALUE`")))
        }
        _ => Ok(()),
    }
}

pub fn missing(declared: &Declaration) -> Error {
    let flag = if declared.secret { "--secret " } else { "" };
    err!("missing required configuration value {}", declared.key)
        .at(declared.site.clone())
        .hint(format!("run `purlin config set {flag}{} VALUE`", declared.name))
}
