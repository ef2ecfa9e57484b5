//! An application's stacks, and which needs which.

use std::collections::{BTreeSet, HashMap};
use std::fmt;

use purlin_core::{Context, Result, StackRef, err};
use purlin_environments::{Name, Reference};
use purlin_planner::sharing::is_managed;
use purlin_state::{Part, Stack};
use purlin_store::concurrently;

use super::{Application, Member};
use crate::stack_environment::imports_of;

pub struct StackGraph<'a> {
    pub nodes: Vec<Node<'a>>,
}

pub struct Node<'a> {
    pub member: &'a Member,
    /// The member's place in the application.
    pub(super) place: usize,
    pub name: StackRef,
    /// `None` if the stack does not exist. The node then only keeps its dependants after its dependencies.
    pub stack: Option<Stack>,
    /// It has resources, or a state that cannot be read.
    pub is_deployed: bool,
    /// It manages objects that are not shared.
    pub(super) has_dedicated: bool,
    pub needs: Vec<(usize, Link)>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Link {
    Declared,
    Shares,
    Reads,
    Environment(Name),
}

/// What a stack is known to take from others.
#[derive(Default)]
struct Dependencies {
    is_deployed: bool,
    has_dedicated: bool,
    links: Vec<(StackRef, Link)>,
    environments: BTreeSet<Name>,
}

impl<'a> StackGraph<'a> {
    /// The graph has each project's stack `main` and its shared stack. With `is_whole`, it has all others too.
    pub fn draw(application: &'a Application, main: Option<&str>, is_whole: bool) -> Result<Self> {
        let members = &application.members;
        let listings = concurrently(members, |member| member.workspace.backend()?.list(Some(&member.name)));
        let mut nodes = Vec::new();
        for ((place, member), stacks) in members.iter().enumerate().zip(listings) {
            let node = |name, stack| Node {
                member,
                place,
                name,
                stack,
                is_deployed: false,
                has_dedicated: false,
                needs: Vec::new(),
            };
            let mut stacks = stacks?;
            stacks
                .retain(|stack| is_whole || [main, member.shared_stack()].contains(&Some(&stack.name.name)));
            if let Some(main) = main.filter(|main| stacks.iter().all(|stack| stack.name.name != *main)) {
                nodes.push(node(StackRef::new(&member.name, main)?, None));
            }
            nodes.extend(stacks.into_iter().map(|stack| node(stack.name.clone(), Some(stack))));
        }
        let dependencies = concurrently(&nodes, |node| node.dependencies().with_context(|| node.label()));
        let places: HashMap<_, _> =
            nodes.iter().enumerate().map(|(place, node)| (node.name.clone(), place)).collect();
        let publications = Vec::from_iter(nodes.iter().flat_map(Node::publications));
        for (place, dependencies) in dependencies.into_iter().enumerate() {
            let Dependencies { is_deployed, has_dedicated, mut links, environments } = dependencies?;
            let published = publications.iter().filter(|(_, name)| environments.contains(name));
            links.extend(published.map(|(stack, name)| (stack.clone(), Link::Environment(name.clone()))));
            let node = &mut nodes[place];
            links.extend(node.declared_links(members, main, |stack| places.contains_key(stack)));
            let needs = links.into_iter().filter_map(|(stack, link)| Some((*places.get(&stack)?, link)));
            node.needs = BTreeSet::from_iter(needs.filter(|(need, _)| *need != place)).into_iter().collect();
            (node.is_deployed, node.has_dedicated) = (is_deployed, has_dedicated);
        }
        Ok(Self { nodes })
    }

    /// For each node, those that it needs among the ones that are kept.
    pub(super) fn graph(&self, keeps: impl Fn(&Node<'_>) -> bool) -> Vec<Vec<usize>> {
        let needs_of = |node: &Node<'_>| {
            let needs = node.needs.iter().map(|(need, _)| *need);
            needs.filter(|need| keeps(node) && keeps(&self.nodes[*need])).collect::<BTreeSet<_>>()
        };
        self.nodes.iter().map(|node| needs_of(node).into_iter().collect()).collect()
    }

    pub(super) fn refuse_cycle(&self, graph: &purlin_core::graph::Graph) -> Result<()> {
        let Some(cycle) = purlin_core::graph::find_cycle(graph) else { return Ok(()) };
        let round = Vec::from_iter(cycle.iter().chain(&cycle[..1]).copied());
        let explain = |pair: &[usize]| {
            let (node, need) = (&self.nodes[pair[0]], &self.nodes[pair[1]]);
            format!("{} needs {}: {}\n", node.label(), need.label(), node.links_to(pair[1]))
        };
        let path = Vec::from_iter(round.iter().map(|node| self.nodes[*node].label())).join(" -> ");
        let advice =
            "break one of these. A link from a past run goes once that stack is updated by itself without it";
        Err(err!("the stacks need each other in a cycle: {path}")
            .hint(String::from_iter(round.windows(2).map(explain)) + advice))
    }
}

impl Node<'_> {
    pub fn label(&self) -> String {
        self.name.label()
    }

    pub fn is_shared(&self) -> bool {
        self.member.shared_stack() == Some(&self.name.name)
    }

    /// Says why this stack needs the other.
    pub fn links_to(&self, other: usize) -> String {
        let links = self.needs.iter().filter(|(need, _)| *need == other);
        Vec::from_iter(links.map(|(_, link)| link.to_string())).join(", ")
    }

    /// A shared stack needs the other project's shared stack, or failing that the one that is being deployed.
    fn declared_links(
        &self,
        members: &[Member],
        main: Option<&str>,
        exists: impl Fn(&StackRef) -> bool,
    ) -> Vec<(StackRef, Link)> {
        let stack_of =
            |member: &Member, name: &str| StackRef { project: member.name.clone(), name: name.to_owned() };
        let needed = |place: &usize| {
            let other = &members[*place];
            let names = if self.is_shared() {
                [other.shared_stack(), main]
            } else {
                [Some(self.name.name.as_str()), None]
            };
            let stack = names.into_iter().flatten().map(|name| stack_of(other, name)).find(&exists)?;
            Some((stack, Link::Declared))
        };
        let shared = self.member.shared_stack().map(|name| (stack_of(self.member, name), Link::Shares));
        self.member.needs.iter().filter_map(needed).chain(shared).collect()
    }

    fn publications(&self) -> impl Iterator<Item = (StackRef, Name)> {
        let names =
            self.member.settings.publish.iter().filter_map(|setting| setting.environment_of(&self.name));
        names.filter_map(|name| Some((self.name.clone(), Name::parse(&name).ok()?)))
    }

    /// A state or a config file that cannot be read fails that stack's own turn, and no other.
    fn dependencies(&self) -> Result<Dependencies> {
        let Some(stack) = &self.stack else { return Ok(Dependencies::default()) };
        let (uses, state, workspace) = (stack.uses()?, stack.load().ok(), &self.member.workspace);
        let referenced =
            state.iter().flat_map(|state| purlin_state::from_references(&state.snapshot, &self.name.project));
        let links = uses.upstream.into_iter().chain(referenced).filter_map(|used| {
            let link = if used.part == Part::Outputs { Link::Reads } else { Link::Shares };
            Some((StackRef::parse(&used.stack, None).ok()?, link))
        });
        let mut links = Vec::from_iter(links);
        let file = workspace.stack_file_as_found(&self.name, None);
        let named = file.iter().flat_map(imports_of).chain(uses.revisions.into_iter().map(|used| used.id));
        let environments =
            BTreeSet::from_iter(named.filter_map(|text| Some(Reference::parse(&text).ok()?.name)));
        let catalog = workspace.catalog()?;
        for revision in environments.iter().filter_map(|name| catalog.latest(name).ok()) {
            let producers =
                revision.produced.keys().filter_map(|producer| StackRef::parse(producer, None).ok());
            links.extend(producers.map(|stack| (stack, Link::Environment(revision.name.clone()))));
        }
        let records = state.as_ref().map(|state| &state.snapshot.records);
        let has_dedicated = records.into_iter().flatten().any(|record| is_managed(record) && !record.shared);
        let is_deployed = records.is_none_or(|records| !records.is_empty());
        Ok(Dependencies { is_deployed, has_dedicated, links, environments })
    }
}

impl Link {
    /// The part of the needed stack that is read through this link.
    pub(super) fn part(&self) -> Option<Part> {
        match self {
            Self::Declared => None,
            Self::Shares => Some(Part::SharedResources),
            Self::Reads | Self::Environment(_) => Some(Part::Outputs),
        }
    }
}

impl fmt::Display for Link {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Declared => f.write_str("needs"),
            Self::Shares => f.write_str("shared resources"),
            Self::Reads => f.write_str("outputs"),
            Self::Environment(name) => write!(f, "environment {name}"),
        }
    }
}
