//! `Pulumi.yaml`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use purlin_core::program::PluginChoice;
use purlin_core::{Diagnostic, Error, Result, Severity, err, stack, version};

use crate::declaration::{self, Declaration};
use crate::packages::{self, Package};
use crate::yaml::{Document, Node, slips};

pub const EXTENSIONS: [&str; 3] = ["yaml", "yml", "json"];

/// The top-level keys that describe the project, as opposed to a YAML program's sections.
pub const KEYS: [&str; 17] = [
    "name",
    "runtime",
    "main",
    "description",
    "author",
    "website",
    "license",
    "namespace",
    "version",
    "config",
    "stackConfigDir",
    "template",
    "backend",
    "options",
    "packages",
    "plugins",
    "requiredPulumiVersion",
];

/// Those of [`KEYS`] that no deployment depends on.
const DESCRIPTIVE: [&str; 7] =
    ["description", "author", "website", "license", "namespace", "version", "template"];
const RUNTIME_OPTIONS: [(&str, &[&str]); 5] = [
    ("yaml", &["compiler"]),
    ("python", &["toolchain", "typechecker", "virtualenv"]),
    ("nodejs", &["nodeargs", "packagemanager", "tsconfig", "typescript"]),
    ("go", &["binary", "buildTarget"]),
    ("rust", &["bin", "binary"]),
];

#[derive(Clone)]
pub struct Project {
    pub name: String,
    /// The absolute path of the project file.
    pub path: PathBuf,
    pub document: Document,
    pub runtime: String,
    pub main: Option<String>,
    pub config: Vec<Declaration>,
    pub backend_url: Option<String>,
    pub always_refresh: bool,
    /// By name, from `plugins` and `packages`.
    pub packages: BTreeMap<String, Package>,
    stack_config_dir: Option<String>,
}

impl Project {
    /// Looks in a folder and then in those above it.
    pub fn find(start: &Path) -> Result<Option<Self>> {
        let path = start.ancestors().find_map(|folder| file_called("Pulumi", folder));
        path.map(|path| Self::load(&path)).transpose()
    }

    /// The `PulumiPlugin.yaml` of a plugin that runs from source. It needs no name.
    pub fn of_plugin(folder: &Path) -> Result<Option<Self>> {
        Self::called("PulumiPlugin", folder)
    }

    pub fn of_policy_pack(folder: &Path) -> Result<Option<Self>> {
        Self::called("PulumiPolicy", folder)
    }

    fn called(stem: &str, folder: &Path) -> Result<Option<Self>> {
        file_called(stem, folder).map(|path| Self::read(&path, Some("plugin"))).transpose()
    }

    pub fn load(path: &Path) -> Result<Self> {
        Self::read(path, None)
    }

    /// As in Pulumi, it stops what would run or deploy the project, and no other command.
    pub fn check_pulumi_version(&self) -> Result<()> {
        let range = self.document.root.get("requiredPulumiVersion");
        range.map_or(Ok(()), |range| {
            self.document.parsed(range, "`requiredPulumiVersion`", version::require_pulumi)
        })
    }

    fn read(path: &Path, default_name: Option<&str>) -> Result<Self> {
        let document = Document::load(path)?;
        let root = document.root.as_ref();
        document.entries(root, "a project file")?;
        refuse_slips(&document)?;
        let required = |key: &str, example: &str| {
            root.get(key).ok_or_else(|| {
                err!("{} has no `{key}`", document.file.name)
                    .hint(format!("add a line such as `{key}: {example}`"))
            })
        };
        let name = match default_name {
            Some(name) if root.get("name").is_none() => name,
            _ => {
                let node = required("name", "my-project")?;
                let name = document.text(node, "`name`")?;
                let checked = stack::check_name("project", name);
                checked.map_err(|error| error.at(document.site(&node.range)).class(Default::default()))?;
                name
            }
        };
        let runtime = required("runtime", if default_name.is_some() { "python" } else { "yaml" })?;
        // In old projects, `config` is the name of the folder that holds the stack files.
        let old_config_dir = root.get("config").and_then(Node::text);
        let nested = |section: &str, key: &str| {
            document.entries_of(root, section)?;
            root.get(section).map_or(Ok(None), |node| document.optional_text(node, key))
        };
        Ok(Self {
            name: name.to_owned(),
            path: path.to_owned(),
            runtime: document.text(runtime.get("name").unwrap_or(runtime), "the runtime's name")?.to_owned(),
            main: document.optional_text(root, "main")?,
            config: match root.get("config") {
                Some(section) if old_config_dir.is_none() => {
                    declaration::parse_all(&document, section, name)?
                }
                _ => Vec::new(),
            },
            backend_url: nested("backend", "url")?,
            always_refresh: nested("options", "refresh")?.as_deref() == Some("always"),
            packages: packages::read(&document, path.parent().unwrap_or(path))?,
            stack_config_dir: document
                .optional_text(root, "stackConfigDir")?
                .or(old_config_dir.map(str::to_owned)),
            document: document.clone(),
        })
    }

    /// About misspelt keys that change nothing. A YAML program's reader reports its own.
    pub fn warnings(&self) -> Vec<Diagnostic> {
        if self.runtime == "yaml" {
            return Vec::new();
        }
        let explain = |slip| self.document.unknown_key(slip, "a project file", &KEYS).diagnostics;
        let diagnostics = slips(&self.document.root, &KEYS).flat_map(explain);
        diagnostics.map(|diagnostic| Diagnostic { severity: Severity::Warning, ..diagnostic }).collect()
    }

    /// The build of a package's plugin that the project pins.
    pub fn plugin_choice(&self, package: &str) -> PluginChoice {
        self.packages.get(package).map(|package| package.choice.clone()).unwrap_or_default()
    }

    /// Such a project is also the package of its own name.
    pub fn has_components(&self) -> bool {
        self.runtime == "yaml" && self.document.root.get("components").is_some()
    }

    pub fn root(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    pub fn runtime_option(&self, key: &str) -> Option<&Node> {
        self.document.root.get("runtime")?.get("options")?.get(key)
    }

    pub fn runtime_text(&self, key: &str) -> Result<Option<&str>> {
        self.runtime_option(key).map(|node| self.document.text(node, &format!("`{key}`"))).transpose()
    }

    /// The folder that the program runs in, and the file in it that `main` names, if it names one.
    pub fn entry_point(&self) -> Result<(PathBuf, Option<PathBuf>)> {
        let Some(main) = &self.main else { return Ok((self.root().to_owned(), None)) };
        let path = fs_err::canonicalize(self.root().join(main)).map_err(|_| {
            err!("`main` names {main}, which does not exist")
                .hint(format!("correct it in {}", self.path.display()))
        })?;
        match (path.is_dir(), path.parent(), path.file_name()) {
            (false, Some(folder), Some(name)) => Ok((folder.to_owned(), Some(name.into()))),
            _ => Ok((path, None)),
        }
    }

    /// The stack's config file if there is one, and else where it should go.
    pub fn stack_file_path(&self, stack: &str) -> PathBuf {
        let folder = self.root().join(self.stack_config_dir.as_deref().unwrap_or_default());
        let preferred = self.path.extension().and_then(|extension| extension.to_str()).unwrap_or("yaml");
        let path = |extension: &str| folder.join(format!("Pulumi.{stack}.{extension}"));
        let mut candidates = [preferred].into_iter().chain(EXTENSIONS).map(path);
        candidates.find(|path| path.is_file()).unwrap_or_else(|| path(preferred))
    }
}

fn file_called(stem: &str, folder: &Path) -> Option<PathBuf> {
    EXTENSIONS.iter().map(|extension| folder.join(format!("{stem}.{extension}"))).find(|path| path.is_file())
}

/// Pulumi passes over what it does not know, and so would deploy to another backend than a misspelt `url` names.
fn refuse_slips(document: &Document) -> Result<()> {
    let root = document.root.as_ref();
    let decisive = Vec::from_iter(KEYS.into_iter().filter(|key| !DESCRIPTIVE.contains(key)));
    let runtime = root.get("runtime");
    let language = runtime.and_then(|runtime| runtime.get("name")?.text());
    let options =
        RUNTIME_OPTIONS.iter().find(|(name, _)| Some(*name) == language).map_or(&[][..], |known| known.1);
    let sections: [(_, _, &[&str]); 6] = [
        (Some(root), "a project file", &decisive),
        (root.get("backend"), "`backend`", &["url"]),
        (root.get("options"), "`options`", &["refresh"]),
        (root.get("plugins"), "`plugins`", &["providers", "analyzers", "languages"]),
        (runtime, "`runtime`", &["name", "options"]),
        (runtime.and_then(|runtime| runtime.get("options")), "this runtime", options),
    ];
    let sections = sections.into_iter();
    Error::gather(sections.filter_map(|(node, what, known)| document.refuse_slips(node?, what, known).err()))
}
