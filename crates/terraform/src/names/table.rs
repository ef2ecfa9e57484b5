//! What rules cannot tell of a package: `tables/NAME.json` from its SDK, and `tables/NAME.habits.json`.

use std::collections::BTreeMap;

use purlin_core::{Error, Result, err};
use serde::Deserialize;
use serde_json::Value as Json;
use serde_json::value::RawValue;

use crate::shape::{AssetForm, Scalar};

macro_rules! tables {
    ($($name:literal),*) => {[$((
        $name,
        include_str!(concat!("../../tables/", $name, ".json")),
        include_str!(concat!("../../tables/", $name, ".habits.json")),
    )),*]};
}

const TABLES: [(&str, &str, &str); 4] = tables!["aws", "postgresql", "random", "tls"];

/// By token. `None` where the provider that the table was made with has no such type.
pub type Rows = BTreeMap<String, Option<Row>>;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Table {
    /// The version of the SDK. Empty for a package that has no table.
    pub sdk: String,
    /// What stands for a module in Terraform's type names, where that is not the module's own name.
    pub prefixes: BTreeMap<String, Vec<String>>,
    pub config: Row,
    pub resources: Rows,
    pub functions: Rows,
    #[serde(skip)]
    pub habits: NameConventions,
}

/// An [`Entry`] with its long parts still unread.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Row {
    pub r#type: String,
    fields: Option<Box<RawValue>>,
    defaults: BTreeMap<String, Json>,
    aliases: Vec<String>,
}

#[derive(Default)]
pub struct Entry {
    /// By the path of Terraform's names, joined with dots.
    pub fields: BTreeMap<String, Departure>,
    /// What the SDK fills in, by attribute.
    pub defaults: BTreeMap<String, Json>,
    pub aliases: Vec<String>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Departure {
    pub name: Option<String>,
    pub single: Option<bool>,
    pub scalar: Option<Scalar>,
    pub asset: Option<AssetForm>,
    pub document: bool,
    pub secret: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct NameConventions {
    /// By Terraform type. A type that is not listed has its `name` generated.
    pub autonames: BTreeMap<String, Vec<AutoName>>,
    /// Types whose new object would be undone by deleting the old one afterwards.
    pub delete_first: Vec<String>,
    /// Types without an ARN of which each create makes a distinct object, or `*` for all.
    pub create_first: Vec<String>,
    /// By Terraform type.
    pub unread_content: BTreeMap<String, UnreadContent>,
    /// The config keys whose change moves the objects, each with a sample type. If that type has an attribute of
    /// the key's name, then in this version of the provider so have all types that the key affects.
    pub replacing_config: BTreeMap<String, String>,
    /// The variables from which a config value is filled in.
    pub config_variables: BTreeMap<String, Vec<String>>,
}

/// Content that a read does not fetch.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct UnreadContent {
    /// The attribute that changes with it, such as its hash.
    pub witness: String,
    /// The attributes that give it.
    pub sources: Vec<String>,
}

#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AutoName {
    pub attribute: String,
    pub max: usize,
    pub lower: bool,
    pub prefix: String,
    pub separator: String,
    /// How many random characters end the name.
    pub random: usize,
    /// The attribute which, if true, makes the name end in `.fifo`.
    pub fifo: Option<String>,
}

impl Default for AutoName {
    fn default() -> Self {
        Self {
            attribute: "name".into(),
            max: 255,
            lower: false,
            prefix: String::new(),
            separator: "-".into(),
            random: 7,
            fifo: None,
        }
    }
}

impl Table {
    /// Empty for a package that goes by rule alone.
    pub fn of(package: &str) -> Result<Self> {
        let Some((_, names, habits)) = TABLES.iter().find(|(name, ..)| *name == package) else {
            return Ok(Self::default());
        };
        let table: Self = serde_json::from_str(names).map_err(malformed)?;
        Ok(Self { habits: serde_json::from_str(habits).map_err(malformed)?, ..table })
    }

    pub fn covers(package: &str) -> bool {
        TABLES.iter().any(|(name, ..)| *name == package)
    }

    pub fn exists(&self) -> bool {
        !self.sdk.is_empty()
    }
}

impl Row {
    pub fn read(&self) -> Result<Entry> {
        let fields = self.fields.as_ref().map(|raw| serde_json::from_str(raw.get()));
        let fields = fields.transpose().map_err(malformed)?.unwrap_or_default();
        Ok(Entry { fields, defaults: self.defaults.clone(), aliases: self.aliases.clone() })
    }
}

fn malformed(error: serde_json::Error) -> Error {
    err!("a table of names in this build of purlin is malformed: {error}")
}
