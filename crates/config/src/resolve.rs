//! A stack's settings laid over the project's defaults, decrypted and checked.

use std::collections::BTreeMap;

use purlin_core::config::{Config, Setting};
use purlin_core::{Error, Result};

use crate::declaration::Declaration;
use crate::{Data, Project, StackFile};

/// By full key, with secrets still encrypted.
pub fn merge(project: &Project, file: &StackFile) -> BTreeMap<String, Data> {
    let defaults = project
        .config
        .iter()
        .filter_map(|declared| Some((declared.key.clone(), Data::from(declared.default.as_ref()?))));
    defaults.chain(file.settings()).collect()
}

#[derive(Default)]
pub struct Resolved {
    pub config: Config,
    /// Each secret's own text, for masking.
    pub secrets: Vec<String>,
}

/// `validate` holds the settings to the project's declarations, which matters only if the program runs.
pub fn resolve(
    project: &Project,
    file: &StackFile,
    validate: bool,
    decrypt: impl Fn(&str) -> Result<String>,
) -> Result<Resolved> {
    let mut resolved = Resolved::default();
    let mut problems = Vec::new();
    for (key, stored) in merge(project, file) {
        let locate = |error: Error| file.site(&key).into_iter().fold(error, Error::at);
        let data = stored.map_secrets(&mut |ciphertext| {
            let secret = decrypt(ciphertext).map_err(locate)?;
            resolved.secrets.push(secret.clone());
            Ok(Data::Text(secret))
        })?;
        let declared = project.config.iter().find(|declared| declared.key == key);
        let in_clear = declared.is_some_and(|declared| declared.secret) && !stored.is_secret();
        if let Some(declared) = declared {
            problems.extend(check(declared, &data, in_clear && file.site(&key).is_some()).err().map(locate));
        }
        resolved.secrets.extend(in_clear.then(|| data.to_text()));
        let setting = Setting {
            text: data.to_text(),
            structured: data.is_structured(),
            secret: stored.is_secret() || in_clear,
        };
        resolved.config.insert(key, setting);
    }
    problems.extend(
        project.config.iter().filter(|declared| !resolved.config.contains_key(&declared.key)).map(missing),
    );
    Error::gather(problems.into_iter().filter(|_| validate)).map(|()| resolved)
}

fn check(declared: &Declaration, data: &Data, stored_in_clear: bool) -> Result<()> {
    let key = &declared.key;
    match &declared.expected {
        _ if stored_in_clear => Err(Error::new(format!("{key} is declared secret, but is stored in clear"))
            .hint(format!("set it again with `purlin config set --secret {key}`"))),
        Some(expected) if !expected.accepts(data) => Err(Error::new(format!("{key} must be {expected}"))
            .hint(format!("correct it with `purlin config set {key} VALUE`"))),
        _ => Ok(()),
    }
}

pub fn missing(declared: &Declaration) -> Error {
    let flag = if declared.secret { "--secret " } else { "" };
    Error::new(format!("missing required configuration value {}", declared.key))
        .at(declared.site.clone())
        .hint(format!("run `purlin config set {flag}{} VALUE`", declared.name))
}
