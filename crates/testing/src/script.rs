//! `Purlin.test.yaml`: what the mocks answer, what must then hold, and what a real test may create.

use std::path::Path;
use std::sync::Arc;

use purlin_config::Data;
use purlin_config::yaml::{Document, Node};
use purlin_core::policy::Level;
use purlin_core::{Properties, Result, Site, Urn, fits};
use purlin_policy::literal;
use purlin_policy::rules::{Rules, type_fits};

const FORMAT: &str = "1";
const KEYS: [&str; 6] = ["version", "allow", "config", "resources", "functions", "assertions"];
const USUAL_FILES: [&str; 2] = ["Purlin.test.yaml", "Purlin.test.yml"];

pub struct Script {
    /// Patterns of logical names and of types.
    pub allowed: Vec<String>,
    pub config: Vec<(String, Data)>,
    pub(crate) resources: Vec<Given>,
    pub(crate) functions: Vec<(String, Properties)>,
    pub assertions: Arc<Rules>,
}

pub(crate) struct Given {
    types: Vec<String>,
    name: Option<String>,
    pub id: Option<String>,
    pub outputs: Properties,
    site: Site,
}

impl Script {
    /// From the project's folder, unless a file is named.
    pub fn find(project: &Path, named: Option<&Path>) -> Result<Self> {
        let usual = USUAL_FILES.map(|name| project.join(name)).into_iter().find(|path| path.exists());
        Self::load(named.or(usual.as_deref()))
    }

    /// Without a file, every output is made up and nothing is asserted.
    pub fn load(path: Option<&Path>) -> Result<Self> {
        let document = &path.map_or_else(|| Document::parse(String::new(), String::new()), Document::load)?;
        let root = &document.root;
        document.allow_only(root, &document.file.name, &KEYS)?;
        document.require_version(FORMAT)?;
        let resource = |node: &Node| {
            document.allow_only(node, "a mocked resource", &["type", "name", "id", "outputs"])?;
            Ok(Given {
                types: literal::texts(document, node, "type")?,
                name: document.optional_text(node, "name")?,
                id: document.optional_text(node, "id")?,
                outputs: literal::fields(document, node, "outputs")?,
                site: document.site(&node.range),
            })
        };
        let function = |node: &Node| {
            document.allow_only(node, "a mocked function", &["function", "returns"])?;
            let pattern = literal::required_text(document, node, "function", "a mocked function")?;
            Ok((pattern, literal::fields(document, node, "returns")?))
        };
        let items = |key: &str| literal::items(document, root, key);
        Ok(Self {
            allowed: literal::texts(document, root, "allow")?,
            config: document.map_of(root, "config", |node| Ok(Data::from(node)))?,
            resources: items("resources")?.iter().map(resource).collect::<Result<_>>()?,
            functions: items("functions")?.iter().map(function).collect::<Result<_>>()?,
            assertions: Arc::new(Rules::read(document, items("assertions")?, Level::Mandatory)?),
        })
    }

    /// The mocks that fit none of these resources.
    pub fn idle<'s>(&'s self, urns: &'s [&Urn]) -> impl Iterator<Item = &'s Site> {
        let idle = self.resources.iter().filter(|given| !urns.iter().any(|urn| given.is_for(urn)));
        idle.map(|given| &given.site)
    }
}

impl Given {
    pub fn is_for(&self, urn: &Urn) -> bool {
        (self.types.is_empty() || self.types.iter().any(|pattern| type_fits(pattern, urn.type_name())))
            && self.name.as_ref().is_none_or(|pattern| fits(pattern, urn.name()))
    }
}
