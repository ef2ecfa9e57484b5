//! `Purlin.yaml`: what a project says to purlin and not to Pulumi.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use purlin_core::defaults::Defaults;
use purlin_core::provider::PluginKind;
use purlin_core::{Error, Result, Site, err, suggest};

use crate::application::Application;
use crate::approval::Approvals;
use crate::defaults::{self, TypeDefaults};
use crate::identity::{self, Declarations};
use crate::problems::keep;
use crate::publication::Publication;
use crate::purlin_file_form;
use crate::shared::Shared;
use crate::yaml::{Content, Document, Entry, Node};

const NAMES: [&str; 2] = ["Purlin.yaml", "Purlin.yml"];
const FORMAT: &str = "1";

#[derive(Clone, Default)]
pub struct PurlinFile {
    /// By package.
    pub providers: BTreeMap<String, ProviderSetting>,
    /// The most calls at a time, by package or pattern of types.
    pub concurrency: Vec<(String, usize)>,
    pub publish: Vec<Publication>,
    pub shared: Option<Shared>,
    pub application: Option<Application>,
    pub approvals: Approvals,
    pub identity: Declarations,
    defaults: Vec<TypeDefaults>,
}

#[derive(Clone)]
pub struct ProviderSetting {
    pub kind: PluginKind,
    pub site: Site,
    /// Only for a Terraform provider. Each comes with the place where it was written.
    pub source: Option<(String, Site)>,
    pub version: Option<(String, Site)>,
}

impl PurlinFile {
    /// The nearest file from a project's folder upwards, over that of an application which lists the project.
    /// What any file above requires of plans holds too.
    pub fn find(start: &Path) -> Result<Self> {
        let mut files = files_from(start);
        let Some(nearest) = files.next().transpose()? else { return Ok(Self::default()) };
        let mut merged = Self::read(&nearest.0, nearest.1, start)?;
        let folder = start.canonicalize().unwrap_or_else(|_| start.to_owned());
        for file in files {
            let (document, root) = file?;
            merged.approvals = merged.approvals.beside(Approvals::read(&document, root)?);
            if merged.application.is_none()
                && let Some(application) = Application::read(&document, root)?
                && application.projects.iter().any(|listed| listed.folder == folder)
            {
                merged = merged.over(Self::read(&document, root, start)?);
            }
        }
        Ok(merged)
    }

    /// The nearest from this folder upwards.
    pub fn find_application(start: &Path) -> Result<Option<Application>> {
        let read = |file: Result<(Document, &Path)>| {
            file.and_then(|(document, root)| Ok(Self::read(&document, root, start)?.application))
        };
        files_from(start).find_map(|file| read(file).transpose()).transpose()
    }

    pub fn defaults_of(&self, stack: &str) -> Defaults {
        let mut defaults = Defaults::default();
        let applies = |entry: &&TypeDefaults| entry.stack.as_ref().is_none_or(|name| name == stack);
        for entry in self.defaults.iter().filter(applies) {
            defaults.add(&entry.token, entry.inputs.clone());
        }
        defaults
    }

    fn over(self, base: Self) -> Self {
        Self {
            providers: base.providers.into_iter().chain(self.providers).collect(),
            concurrency: [base.concurrency, self.concurrency].concat(),
            publish: if self.publish.is_empty() { base.publish } else { self.publish },
            shared: self.shared.or(base.shared),
            application: base.application,
            approvals: self.approvals,
            identity: base.identity.into_iter().chain(self.identity).collect(),
            defaults: [base.defaults, self.defaults].concat(),
        }
    }

    /// `folder` is the file's own, and `project` the one that it is read for.
    fn read(document: &Document, folder: &Path, project: &Path) -> Result<Self> {
        let root = &document.root;
        document.entries(root, &document.file.name)?;
        document.require_version(FORMAT)?;
        let mut problems =
            Vec::from_iter(document.allow::<purlin_file_form::File>(root, &document.file.name).err());
        let mut providers = BTreeMap::new();
        for entry in document.entries_of(root, "providers")? {
            let provider = read_provider(document, &entry.value, document.site(&entry.key_range));
            providers.extend(keep(provider, &mut problems).map(|provider| (entry.key.clone(), provider)));
        }
        let limits = document.entries_of(root, "concurrency")?;
        let limits = limits.iter().filter_map(|entry| keep(read_limit(document, entry), &mut problems));
        let concurrency = limits.collect();
        let publish =
            root.get("publish").and_then(|node| keep(Publication::read_all(document, node), &mut problems));
        let shared = root.get("shared").and_then(|node| keep(Shared::read(document, node), &mut problems));
        let file = Self {
            providers,
            concurrency,
            publish: publish.unwrap_or_default(),
            shared: shared.map(|shared| Shared { is_inherited: folder != project, ..shared }),
            defaults: keep(defaults::read(document), &mut problems).unwrap_or_default(),
            application: keep(Application::read(document, folder), &mut problems).flatten(),
            approvals: keep(Approvals::read(document, folder), &mut problems).unwrap_or_default(),
            identity: keep(identity::read(document), &mut problems).unwrap_or_default(),
        };
        Error::gather(problems).map(|()| file)
    }
}

/// Each with its folder, from the nearest upwards.
fn files_from(start: &Path) -> impl Iterator<Item = Result<(Document, &Path)>> {
    let load = |folder: &Path| file_in(folder)?.map(|path| Document::load(&path)).transpose();
    start.ancestors().filter_map(move |folder| Some(load(folder).transpose()?.map(|file| (file, folder))))
}

/// A misnamed or second file is an error, because ignoring it would silently drop what it requires of plans.
fn file_in(folder: &Path) -> Result<Option<PathBuf>> {
    let present =
        |names: [String; 2]| Vec::from_iter(names.into_iter().filter(|name| folder.join(name).is_file()));
    match (&present(NAMES.map(String::from))[..], present(NAMES.map(str::to_lowercase)).first()) {
        ([], None) => Ok(None),
        ([name], _) => Ok(Some(folder.join(name))),
        ([], Some(name)) => Err(err!("{} is not read under that name", folder.join(name).display())
            .hint("rename it to Purlin.yaml, with a capital")),
        _ => Err(err!("{} has both Purlin.yaml and Purlin.yml", folder.display())
            .hint("put their settings into one, and remove the other")),
    }
}

fn read_limit(document: &Document, Entry { key, key_range, value, .. }: &Entry) -> Result<(String, usize)> {
    let start = key.strip_suffix('*').unwrap_or(key);
    if start.is_empty() || start.contains(|c: char| c == '*' || c.is_whitespace()) {
        let error = document.error(key_range, format!("`{key}` is neither a package nor a type"));
        return Err(error.hint("write it like aws, aws:route53:Record or aws:route53:*"));
    }
    let most = value.text().and_then(|text| text.parse().ok()).filter(|most| *most > 0);
    let wrong =
        || document.error(&value.range, format!("the limit of `{key}` must be a whole number, 1 or more"));
    Ok((key.clone(), most.ok_or_else(wrong)?))
}

fn read_provider(document: &Document, node: &Node, site: Site) -> Result<ProviderSetting> {
    let written = |node: Option<&Node>, what: &str| {
        node.map(|node| Ok::<_, Error>((document.text(node, what)?.to_owned(), document.site(&node.range))))
            .transpose()
    };
    let mut kind = Some(node).filter(|node| !node.is_null());
    if let Content::Map(_) = &node.content {
        document.allow::<purlin_file_form::Provider>(node, "a provider")?;
        kind = node.get("kind");
    }
    let (source, version) =
        (written(node.get("source"), "`source`")?, written(node.get("version"), "`version`")?);
    let details = source.iter().chain(&version).next();
    let kind = match (written(kind, "a provider's kind")?, details) {
        (None, Some(_)) => PluginKind::Terraform,
        (Some((kind, _)), _) if kind == "terraform" => PluginKind::Terraform,
        (Some((kind, _)), None) if kind == "pulumi" => PluginKind::Pulumi,
        (Some((kind, _)), Some((_, site))) if kind == "pulumi" => {
            return Err(Error::new("only a Terraform provider takes `source` and `version`")
                .at(site.clone())
                .hint("pin a Pulumi plugin under `packages` in Pulumi.yaml"));
        }
        (other, _) => {
            let (kind, site) = other.unwrap_or((String::new(), site));
            return Err(Error::new("a provider's kind is `terraform` or `pulumi`")
                .at(site)
                .maybe_hint(suggest::did_you_mean(&kind, ["terraform", "pulumi"])));
        }
    };
    Ok(ProviderSetting { kind, site, source, version })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<PurlinFile> {
        PurlinFile::read(&Document::parse("Purlin.yaml".into(), text.into())?, Path::new("."), Path::new("."))
    }

    #[test]
    fn a_provider_is_a_kind_or_a_source() {
        let providers = read("version: 1\nproviders:\n  a: pulumi\n  b: {source: acme/b, version: 1.10}\n")
            .unwrap()
            .providers;
        assert_eq!([providers["a"].kind, providers["b"].kind], [PluginKind::Pulumi, PluginKind::Terraform]);
        assert_eq!(providers["b"].version.as_ref().unwrap().0, "1.10");
        assert!(read("").unwrap().providers.is_empty());
    }

    #[test]
    fn every_mistake_is_reported_at_its_line() {
        let text = "provider: {}\nproviders:\n  a: terrafrom\n  b: {sorce: x}\n  c: {kind: pulumi, version: 1}\n  d:\n";
        let Err(error) = read(text) else { panic!("it was accepted") };
        let lines: Vec<_> = error
            .diagnostics
            .iter()
            .map(|diagnostic| diagnostic.site.as_ref().unwrap().line_and_column().0)
            .collect();
        assert_eq!(lines, [1, 3, 4, 5, 6]);
    }
}
