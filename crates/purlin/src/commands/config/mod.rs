mod bulk;
mod env;

use std::collections::BTreeMap;
use std::io::{IsTerminal, Read};
use std::path::PathBuf;
use std::sync::Arc;

use clap::{Args, Subcommand, ValueEnum};
use purlin_config::resolve::Inherited;
use purlin_config::stack_file::Address;
use purlin_config::{Data, StackFile, data, resolve};
use purlin_core::json::Cipher;
use purlin_core::redact::MASK;
use purlin_core::{Diagnostic, Error, ErrorClass, Result, suggest};
use purlin_environments::Depth;
use purlin_state::Stack;
use serde::Serialize;
use serde_json::value::RawValue;

use crate::context::Context;
use crate::keyring;
use crate::selection::StackFlag;
use crate::stack_environment::StackEnvironment;

#[derive(Args)]
pub struct Config {
    /// Show secrets in clear
    #[arg(long)]
    show_secrets: bool,
    /// Open the sources of the stack's environments [default: with --show-secrets, and for `get`]
    #[arg(long, global = true, num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL")]
    open: Option<bool>,
    /// Print JSON
    #[arg(short, long)]
    json: bool,
    /// Use this file for the stack's settings
    #[arg(long, global = true, value_name = "FILE")]
    config_file: Option<PathBuf>,
    /// Read keys as paths into lists and objects, such as db.ports[0]
    #[arg(long, global = true)]
    path: bool,
    #[command(flatten)]
    stack: StackFlag,
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(Subcommand)]
enum Action {
    /// Print one value, in clear even if it is a secret
    Get {
        key: String,
        /// Print JSON
        #[arg(short, long)]
        json: bool,
    },
    /// Show or change which environments the stack imports
    #[command(subcommand)]
    Env(env::Env),
    /// Set one value
    Set(Set),
    /// Set several values, all or none
    SetAll {
        /// A plain value. Repeatable
        #[arg(long, value_name = "KEY=VALUE")]
        plaintext: Vec<String>,
        /// A secret value. Repeatable
        #[arg(long, value_name = "KEY=VALUE")]
        secret: Vec<String>,
        /// The values in the form that `config --json --show-secrets` prints
        #[arg(long, value_name = "JSON", conflicts_with_all = ["plaintext", "secret", "path"])]
        json: Option<String>,
    },
    /// Replace the stack's settings with those of its last update
    Refresh {
        /// Keep no copy of the file as it was
        #[arg(short, long)]
        force: bool,
    },
    /// Remove values
    #[command(aliases = ["rm-all", "remove", "remove-all"])]
    Rm {
        #[arg(required = true)]
        keys: Vec<String>,
    },
    /// Copy one value, or all, to another stack, under that stack's key
    #[command(alias = "copy")]
    Cp {
        key: Option<String>,
        /// The stack to copy to
        #[arg(short, long, value_name = "NAME")]
        dest: String,
    },
}

#[derive(Args)]
struct Set {
    key: String,
    /// Read from standard input if left out, which keeps a secret out of the shell's history
    #[arg(allow_negative_numbers = true)]
    value: Option<String>,
    /// Encrypt the value
    #[arg(long)]
    secret: bool,
    /// Store the value in clear, which is the default
    #[arg(long, conflicts_with = "secret")]
    plaintext: bool,
    /// Store the value as this type
    #[arg(long, value_enum, conflicts_with = "secret")]
    r#type: Option<ValueType>,
}

#[derive(Clone, Copy, ValueEnum)]
enum ValueType {
    String,
    Bool,
    Int,
    Float,
}

type Decrypt<'a> = dyn Fn(&str) -> Result<String> + 'a;

/// One setting in `--json` output.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Shown {
    #[serde(skip_serializing_if = "Option::is_none")]
    value: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    object_value: Option<Box<RawValue>>,
    secret: bool,
}

impl Shown {
    /// Without a way to decrypt, a secret has no value.
    pub fn new(stored: &Data, decrypt: Option<&Decrypt<'_>>) -> Result<Self> {
        let secret = stored.is_secret();
        let data = match decrypt {
            Some(decrypt) => Some(stored.map_secrets(&mut |ciphertext| decrypt(ciphertext).map(Data::Text))?),
            None => (!secret).then(|| stored.clone()),
        };
        let object_value = data
            .as_ref()
            .filter(|data| data.is_structured())
            .and_then(|data| RawValue::from_string(data.to_json()).ok());
        Ok(Self { value: data.map(|data| data.to_text()), object_value, secret })
    }
}

/// A stack with its settings file.
pub struct Settings<'a> {
    context: &'a Context,
    stack: Stack,
    pub file: StackFile,
    inherited: Inherited,
}

impl Config {
    pub fn run(self, context: &Context) -> Result<()> {
        let stack = context.stack(self.stack.name())?;
        // Two edits at once would each save a file without the other's change.
        let _turn = matches!(
            self.action,
            Some(
                Action::Set(_)
                    | Action::SetAll { .. }
                    | Action::Rm { .. }
                    | Action::Cp { .. }
                    | Action::Env(_)
                    | Action::Refresh { .. }
            )
        )
        .then(|| take_turn(context))
        .transpose()?;
        let file = context.stack_file(&stack.name, self.config_file.as_deref())?;
        let mut settings = Settings { file, stack, context, inherited: Inherited::default() };
        let project = settings.stack.name.project.clone();
        let address = |key: &str| Address::parse(&project, key, self.path);
        match self.action {
            None => {
                settings.inherit(self.open.unwrap_or(self.show_secrets), self.show_secrets)?;
                return settings.list(self.show_secrets, self.json);
            }
            Some(Action::Env(command)) => return command.run(settings),
            Some(Action::Get { key, json }) => {
                settings.inherit(self.open.unwrap_or(true), true)?;
                let shown = Shown::new(
                    &settings.find(&address(&key)?, &key)?,
                    Some(&|ciphertext| settings.decrypt(ciphertext)),
                )?;
                return if json {
                    context.terminal.print_json(&shown)
                } else {
                    context.terminal.print(&shown.value.unwrap_or_default())
                };
            }
            Some(Action::Cp { key, dest }) => {
                let mut target = Settings::open(context, context.stack(Some(&dest))?)?;
                if target.stack.name == settings.stack.name {
                    return Err(Error::new("the source and the destination are the same stack")
                        .class(ErrorClass::Usage));
                }
                match key {
                    Some(key) => {
                        target.adopt(&settings, &address(&key)?, &settings.find(&address(&key)?, &key)?)?
                    }
                    None => target.copy_all(&settings)?,
                }
                return target.file.save();
            }
            Some(Action::Set(set)) => {
                let (address, text) = (address(&set.key)?, set.read_value(context)?);
                if !set.secret
                    && !set.plaintext
                    && (looks_secret(&set.key, &text)
                        || settings.file.get(&address).is_some_and(Data::is_secret))
                {
                    let warning = Diagnostic::warning(format!(
                        "`{}` looks like a secret, and is now stored in clear",
                        set.key
                    ));
                    context.terminal.say(
                        &warning.hint("set it again with --secret, or pass --plaintext if that is meant"),
                    );
                }
                match set.r#type {
                    Some(wanted) => settings.file.set(&address, wanted.convert(text)?)?,
                    None => settings.set(&address, text, set.secret)?,
                }
            }
            Some(Action::Refresh { force }) => settings.restore(force)?,
            Some(Action::SetAll { json: Some(json), .. }) => settings.set_from_json(&json)?,
            Some(Action::SetAll { plaintext, secret, json: None }) => {
                for (pair, is_secret) in
                    plaintext.iter().map(|pair| (pair, false)).chain(secret.iter().map(|pair| (pair, true)))
                {
                    let (key, text) = split_pair(pair)?;
                    settings.set(&address(key)?, text.to_owned(), is_secret)?;
                }
            }
            Some(Action::Rm { keys }) => {
                keys.iter().try_for_each(|key| address(key).map(|address| settings.file.remove(&address)))?
            }
        }
        settings.file.save()
    }
}

impl<'a> Settings<'a> {
    pub fn open(context: &'a Context, stack: Stack) -> Result<Self> {
        Ok(Self {
            file: context.stack_file(&stack.name, None)?,
            stack,
            context,
            inherited: Inherited::default(),
        })
    }

    fn inherit(&mut self, open: bool, decrypt: bool) -> Result<()> {
        let depth = match (open, decrypt) {
            (true, _) => Depth::Opened,
            (false, true) => Depth::Decrypted,
            (false, false) => Depth::Sealed,
        };
        let project = self.context.require_project()?;
        self.inherited = StackEnvironment::of_file(self.context, project, &self.file, depth)?.inherited;
        Ok(())
    }

    fn decrypt(&self, ciphertext: &str) -> Result<String> {
        match self.inherited.reveal(ciphertext) {
            Some(secret) => Ok(secret.to_text()),
            None => self.context.keyring.open_file(&self.file)?.decrypt(ciphertext),
        }
    }

    /// Gives a file that has no key the state's, unless it names another provider.
    pub fn ensure_key(&mut self) -> Result<()> {
        if self.file.key().is_none() {
            let url = self.file.secrets_provider();
            let stored = keyring::key_of(&self.stack.load()?)
                .filter(|key| url.is_none() || key.url() == url.as_deref());
            let create = || self.context.keyring.create_for(&self.context.backend()?, url.as_deref());
            self.file.set_key(stored.map_or_else(create, Ok)?)?;
        }
        Ok(())
    }

    fn cipher(&mut self) -> Result<Arc<dyn Cipher>> {
        self.ensure_key()?;
        self.context.keyring.open_file(&self.file)
    }

    /// With what is inherited, and the project's defaults.
    fn merged(&self) -> Result<BTreeMap<String, Data>> {
        Ok(resolve::merge(self.context.require_project()?, &self.file, &self.inherited))
    }

    fn find(&self, address: &Address, typed: &str) -> Result<Data> {
        let merged = self.merged()?;
        merged.get(&address.key).and_then(|data| data.get(&address.within)).cloned().ok_or_else(|| {
            let others = merged.keys().map(String::as_str).filter(|key| *key != address.key);
            Error::new(format!("configuration key '{typed}' not found for stack '{}'", self.stack.name.name))
                .hint(
                    suggest::did_you_mean(&address.key, others)
                        .unwrap_or_else(|| "`purlin config` lists the keys".into()),
                )
        })
    }

    /// As in Pulumi, only a value inside a list or object is given a type by its looks.
    pub fn set(&mut self, address: &Address, text: String, secret: bool) -> Result<()> {
        let value = match (secret, address.within.is_empty()) {
            (true, _) => Data::secure(self.cipher()?.encrypt(&text)?),
            (false, true) => Data::Text(text),
            (false, false) => Data::infer(&text),
        };
        self.file.set(address, value)
    }

    fn adopt(&mut self, source: &Settings<'_>, address: &Address, value: &Data) -> Result<()> {
        let value = value.map_secrets(&mut |ciphertext| {
            self.cipher()?.encrypt(&source.decrypt(ciphertext)?).map(Data::secure)
        })?;
        self.file.set(address, value)
    }

    pub fn copy_all(&mut self, source: &Settings<'_>) -> Result<()> {
        source
            .file
            .settings()
            .into_iter()
            .try_for_each(|(key, value)| self.adopt(source, &Address { key, within: Vec::new() }, &value))
    }

    fn list(&self, show_secrets: bool, json: bool) -> Result<()> {
        let decrypt = |ciphertext: &str| self.decrypt(ciphertext);
        let mut shown = BTreeMap::new();
        let mut rows = Vec::new();
        let declared_secret: Vec<_> =
            self.context.require_project()?.config.iter().filter(|declared| declared.secret).collect();
        for (key, mut data) in self.merged()? {
            if !show_secrets && declared_secret.iter().any(|declared| declared.key == key) {
                data = Data::secure(String::new());
            }
            let setting = Shown::new(&data, show_secrets.then_some(&decrypt))?;
            let masked = data.map_secrets(&mut |_| Ok(Data::Text(MASK.into())))?.to_text();
            let name = key.strip_prefix(&format!("{}:", self.stack.name.project)).unwrap_or(&key);
            rows.push(vec![name.to_owned(), setting.value.clone().unwrap_or(masked)]);
            shown.insert(key, setting);
        }
        if json {
            self.context.terminal.print_json(&shown)
        } else {
            self.context.terminal.print_table(&["KEY", "VALUE"], rows)
        }
    }
}

impl Set {
    fn read_value(&self, context: &Context) -> Result<String> {
        match &self.value {
            Some(value) => Ok(value.clone()),
            None if !std::io::stdin().is_terminal() => {
                let mut text = String::new();
                std::io::stdin()
                    .read_to_string(&mut text)
                    .map_err(|error| Error::from(error).context("cannot read the value"))?;
                Ok(text
                    .strip_suffix('\n')
                    .map_or(text.as_str(), |line| line.strip_suffix('\r').unwrap_or(line))
                    .to_owned())
            }
            None if !context.terminal.interactive => {
                Err(Error::new("a value is needed").class(ErrorClass::Usage))
            }
            None if self.secret => context.terminal.ask_secretly("value:"),
            None => context.terminal.ask("value:"),
        }
    }
}

impl ValueType {
    fn convert(self, text: String) -> Result<Data> {
        match (self, Data::infer(&text)) {
            (ValueType::String, _) => Ok(Data::Text(text)),
            (ValueType::Bool, typed @ Data::Bool(_)) | (ValueType::Int, typed @ Data::Number(_)) => Ok(typed),
            (ValueType::Float, _) if data::is_json_number(&text) => Ok(Data::Number(text)),
            _ => {
                Err(Error::new(format!("`{text}` is not of the type given with --type"))
                    .class(ErrorClass::Usage))
            }
        }
    }
}

pub fn take_turn(context: &Context) -> Result<fs_err::File> {
    let folder = fs_err::File::open(context.require_project()?.root())?;
    // Some network file systems cannot lock a folder, and there the edit goes ahead unguarded.
    _ = folder.file().lock();
    Ok(folder)
}

pub fn looks_secret(key: &str, text: &str) -> bool {
    let key = key.to_lowercase();
    ["password", "passwd", "secret", "token"].iter().any(|word| key.contains(word))
        && text.len() >= 12
        && !text.contains(' ')
}

/// Splits at the first `=` outside brackets. The error does not quote the pair, which may be a secret.
pub fn split_pair(pair: &str) -> Result<(&str, &str)> {
    let mut bracketed = false;
    let equals = pair.find(|c| {
        bracketed = (bracketed || c == '[') && c != ']';
        c == '=' && !bracketed
    });
    let (key, value) = pair.split_at(
        equals.ok_or_else(|| Error::new("each value must be given as KEY=VALUE").class(ErrorClass::Usage))?,
    );
    Ok((key.strip_prefix('"').and_then(|key| key.strip_suffix('"')).unwrap_or(key), &value[1..]))
}
