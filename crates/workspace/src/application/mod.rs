//! An application: the projects that `Purlin.yaml` lists, and work on many of their stacks at once.

mod choice;
pub mod graph;
mod order;
mod run;
mod summary;

use std::collections::{BTreeMap, BTreeSet, HashMap};

use purlin_config::PurlinFile;
use purlin_config::application::{Listed, Mention};
use purlin_core::{Context, Error, ErrorClass, Result, err, suggest};
use purlin_state::Backend;

pub use self::run::{AllOptions, run};
use crate::workspace::Workspace;

pub struct Application {
    pub members: Vec<Member>,
    variants: BTreeMap<String, Vec<usize>>,
}

/// One project.
pub struct Member {
    pub name: String,
    /// Opened in the project's folder, if that is known.
    pub workspace: Workspace,
    pub settings: PurlinFile,
    needs: Vec<usize>,
    is_optional: bool,
}

impl Application {
    /// The one that this folder is in. A project that none lists is one by itself.
    pub fn find(workspace: &Workspace) -> Result<Self> {
        if let Some(application) = Self::listed(workspace)? {
            return Ok(application);
        }
        if workspace.project()?.is_none() {
            return Err(Error::new(
                "there is neither a project here nor a Purlin.yaml that lists `projects`",
            )
            .hint("go to the application's folder, or name it with -C"));
        }
        Ok(Self { members: vec![Member::at(workspace.clone())?], variants: BTreeMap::new() })
    }

    /// For commands that change nothing: outside an application, every project in the backend.
    pub fn find_or_everything(workspace: &Workspace) -> Result<Self> {
        if let Some(application) = Self::listed(workspace)? {
            return Ok(application);
        }
        let mut members =
            Vec::from_iter(workspace.project()?.map(|_| Member::at(workspace.clone())).transpose()?);
        let (backend, local) = (workspace.backend()?, members.first().map(|member| member.name.clone()));
        // The old layout does not tell projects apart.
        let stacks = backend.list(if backend.has_projects() { None } else { local.as_deref() })?;
        let names = BTreeSet::from_iter(stacks.into_iter().map(|stack| stack.name.project));
        let others = names.into_iter().filter(|name| Some(name) != local.as_ref());
        members.extend(others.map(|name| Member::new(name, workspace.clone(), PurlinFile::default())));
        Ok(Self { members, variants: BTreeMap::new() })
    }

    fn listed(workspace: &Workspace) -> Result<Option<Self>> {
        let Some(file) = PurlinFile::find_application(&workspace.folder)? else { return Ok(None) };
        let mut backends = HashMap::new();
        let loaded =
            Vec::from_iter(file.projects.iter().map(|listed| Member::load(workspace, listed, &mut backends)));
        Error::gather(loaded.iter().filter_map(|member| member.as_ref().err().cloned()))?;
        let mut members = Vec::from_iter(loaded.into_iter().flatten());
        let names = Vec::from_iter(members.iter().map(|member| member.name.clone()));
        if let Some(place) = (0..names.len()).find(|place| names[..*place].contains(&names[*place])) {
            return Err(err!("two entries of `projects` are both the project {}", names[place])
                .at(file.projects[place].dir.site.clone())
                .hint("list each once, and give each its own `name` in Pulumi.yaml"));
        }
        let find_all = |mentions: &[Mention]| -> Result<Vec<_>> {
            mentions.iter().map(|mention| find_listed(mention, &file.projects, &names)).collect()
        };
        for (member, listed) in members.iter_mut().zip(&file.projects) {
            (member.needs, member.is_optional) = (find_all(&listed.needs)?, listed.optional);
        }
        let graph = Vec::from_iter(members.iter().map(|member| member.needs.clone()));
        if let Some(cycle) = purlin_core::graph::find_cycle(&graph) {
            let path = Vec::from_iter(cycle.iter().chain(&cycle[..1]).map(|place| names[*place].as_str()));
            return Err(err!("the projects need each other in a cycle: {}", path.join(" -> "))
                .at(file.projects[cycle[0]].dir.site.clone())
                .hint("take one of these out of `needs`"));
        }
        let variants = file.variants.iter().map(|(name, mentions)| Ok((name.clone(), find_all(mentions)?)));
        Ok(Some(Self { members, variants: variants.collect::<Result<_>>()? }))
    }

    /// For each project, whether it takes part. An optional one of a variant brings the optional ones that it needs.
    fn included(&self, variants: &[String]) -> Result<Vec<bool>> {
        let mut included = Vec::from_iter(self.members.iter().map(|member| !member.is_optional));
        let mut wanted = Vec::new();
        for name in variants {
            wanted.extend(self.variants.get(name).ok_or_else(|| {
                err!("Purlin.yaml has no variant `{name}`")
                    .maybe_hint(suggest::near_or_all(name, self.variants.keys().map(String::as_str)))
                    .class(ErrorClass::Usage)
            })?);
        }
        while let Some(&place) = wanted.pop() {
            if !std::mem::replace(&mut included[place], true) {
                wanted.extend(&self.members[place].needs);
            }
        }
        Ok(included)
    }
}

/// By its folder as that is listed, or else by its name.
fn find_listed(mention: &Mention, projects: &[Listed], names: &[String]) -> Result<usize> {
    let tidy = |text: &str| text.trim_start_matches("./").trim_end_matches('/').to_owned();
    let by_folder = projects.iter().position(|listed| tidy(&listed.dir.text) == tidy(&mention.text));
    by_folder.or_else(|| names.iter().position(|name| *name == mention.text)).ok_or_else(|| {
        let known = projects.iter().map(|listed| listed.dir.text.as_str());
        err!("`{}` is not among the `projects`", mention.text)
            .at(mention.site.clone())
            .maybe_hint(suggest::near_or_all(&mention.text, known))
    })
}

impl Member {
    fn new(name: String, workspace: Workspace, settings: PurlinFile) -> Self {
        Self { name, workspace, settings, needs: Vec::new(), is_optional: false }
    }

    fn at(workspace: Workspace) -> Result<Self> {
        let project = workspace.require_project()?;
        let (name, settings) = (project.name.clone(), PurlinFile::find(project.root())?);
        Ok(Self::new(name, workspace, settings))
    }

    /// Projects with one backend share its connections.
    fn load(workspace: &Workspace, listed: &Listed, backends: &mut HashMap<String, Backend>) -> Result<Self> {
        let Listed { dir, folder, .. } = listed;
        let own = workspace.for_project_in(folder);
        let project = own.project().context(&dir.text)?;
        if project.is_none_or(|project| project.root() != folder) {
            return Err(err!("there is no Pulumi.yaml in `{}`", dir.text)
                .at(dir.site.clone())
                .hint("give the project's folder, as seen from this file"));
        }
        let location = own.backend_location()?;
        let place = format!("{} {:?}", location.url, location.folder);
        if !backends.contains_key(&place) {
            backends.insert(place.clone(), own.open_backend(&location)?);
        }
        Self::at(own.with_backend(backends[&place].clone())).context(&dir.text)
    }

    pub fn shared_stack(&self) -> Option<&str> {
        self.settings.shared.as_ref().map(|shared| shared.stack.as_str())
    }
}
