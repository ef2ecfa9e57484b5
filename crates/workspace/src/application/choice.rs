//! Which stacks a run under `--all` works on.

use std::sync::Arc;

use purlin_core::{Error, ErrorClass, Result, StackRef, err, listed, suggest};
use purlin_plans::{Plan, StackPlan};
use purlin_state::SharedIndex;
use purlin_store::concurrently;

use super::graph::{Link, Node, StackGraph};
use super::{Application, Member};
use crate::earlier_stacks::CreationCause;
use crate::keyring::SecretsChoice;
use crate::other_stacks::refuse_if_read;
use crate::variables;
use crate::workspace::Workspace;

impl Workspace {
    /// The stack name that `--all` works on: the given one, or else the one that is selected in this folder.
    pub fn main_stack(&self, named: Option<&str>) -> Result<String> {
        let usage = |text: &str| {
            Error::new(text).hint("pass a bare name, such as --stack dev").class(ErrorClass::Usage)
        };
        match named.or(self.variables.text(variables::STACK)) {
            Some(name) if name.contains('/') => Err(usage("--all takes the same stack of every project")),
            Some(name) => Ok(StackRef::new("any", name)?.name),
            None => Ok(self.selected()?.ok_or_else(|| usage("--all needs a stack's name"))?.name),
        }
    }
}

impl Application {
    /// Without `--create`, only a project's first stack and its shared one are created, since another name may be a typo.
    pub(super) fn create_missing(
        &self,
        included: &[bool],
        main: &str,
        is_asked: bool,
        secrets: &SecretsChoice,
    ) -> Result<()> {
        let only_shared = self.members.iter().any(|member| member.shared_stack() == Some(main));
        let (mut wanted, mut lacking, mut known) = (Vec::new(), Vec::new(), Vec::new());
        for (member, _) in self.members.iter().zip(included).filter(|(_, is_included)| **is_included) {
            let stacks = member.workspace.backend()?.list(Some(&member.name))?;
            let names = Vec::from_iter(stacks.into_iter().map(|stack| stack.name.name));
            let is_missing = |name: &&str| !names.iter().any(|other| other == name);
            let shared = member.settings.shared.as_ref().filter(|shared| !shared.resources.is_empty());
            let missing_shared = shared.map(|shared| shared.stack.as_str()).filter(is_missing);
            wanted.extend(missing_shared.map(|name| (member, name)));
            if is_missing(&main) && !only_shared {
                wanted.push((member, main));
                let has_others = names.iter().any(|name| Some(name.as_str()) != member.shared_stack());
                lacking.extend((has_others && !is_asked).then_some(&member.name));
            }
            known.extend(names);
        }
        // The root's `shared` may be meant for some projects only: those that have the stack, once any has.
        let is_inherited =
            |member: &Member| member.settings.shared.as_ref().is_some_and(|setting| setting.is_inherited);
        wanted.retain(|(member, name)| {
            *name == main && !only_shared || !is_inherited(member) || !known.iter().any(|other| other == name)
        });
        if !lacking.is_empty() {
            let (is_known, names) = (known.iter().any(|name| name == main), known.iter().map(String::as_str));
            let near = if is_known { None } else { suggest::did_you_mean(main, names) };
            let near = near.map(|near| near + " If not, ").unwrap_or_default();
            return Err(err!("no stack named '{main}' found in {}", listed(&lacking))
                .hint(format!("{near}pass --create to make it wherever it is missing"))
                .class(ErrorClass::NoSuchStack));
        }
        let cause = if is_asked { CreationCause::CreateFlag } else { CreationCause::Deployment(None) };
        for (member, name) in &wanted {
            member.workspace.check_is_new(&StackRef::new(&member.name, name)?, cause)?;
        }
        let create = |(member, name): &(&Member, &str)| {
            let stack =
                member.workspace.create_for_deployment(&StackRef::new(&member.name, name)?, secrets)?;
            // The selection shows later that it was made, even if the project has been renamed.
            if *name == main && !only_shared && !is_asked {
                member.workspace.select(Some(&stack.name))?;
            }
            member.workspace.ui.note(format!("Created stack '{name}' in {}", member.name));
            Ok(())
        };
        Error::gather(concurrently(&wanted, create).into_iter().filter_map(Result::err))
    }

    fn variant_with(&self, place: usize) -> Option<&String> {
        self.variants.iter().find(|(_, members)| members.contains(&place)).map(|(name, _)| name)
    }
}

impl StackGraph<'_> {
    /// For each stack, whether the plan has it.
    pub(super) fn planned(&self, plan: &Plan) -> Result<Vec<bool>> {
        let is = |node: &Node<'_>, one: &StackPlan| node.stack.is_some() && node.name.to_string() == one.name;
        let strays = plan.stacks.iter().filter(|stack| !self.nodes.iter().any(|node| is(node, stack)));
        Error::gather(strays.map(|stray| {
            err!("the plan has {}, which is no stack of this application", stray.name)
                .hint("check the folder and the backend, or make a new plan")
        }))?;
        Ok(self.nodes.iter().map(|node| plan.stacks.iter().any(|stack| is(node, stack))).collect())
    }

    /// Takes the shared stacks that others still use out of a destroy, and returns each with the reason.
    pub(super) fn keep_what_is_used(&self, chosen: &mut [bool], main: &str) -> Vec<(usize, String)> {
        let mut kept = Vec::new();
        loop {
            let may_stay = |place: &usize| chosen[*place] && self.nodes[*place].name.name != main;
            let mut candidates =
                (0..chosen.len()).filter(may_stay).map(|place| (place, self.users_left(place, chosen)));
            let must_stay =
                |(place, users): &(usize, Vec<_>)| !users.is_empty() || self.nodes[*place].has_dedicated;
            let Some((place, users)) = candidates.find(must_stay) else { return kept };
            let users = Vec::from_iter(users.iter().map(|user| user.label()));
            let reason = if users.is_empty() {
                "it has dedicated resources too".into()
            } else {
                format!("still used by {}", listed(&users))
            };
            kept.push((place, reason));
            chosen[place] = false;
        }
    }

    /// Refuses to destroy a stack that an optional project needs, if that project is deployed and is not destroyed too.
    pub(super) fn check_users_left(&self, application: &Application, chosen: &[bool]) -> Result<()> {
        let goes =
            |(place, node): &(usize, &Node<'_>)| chosen[*place] && node.is_deployed && !node.is_shared();
        for (place, node) in self.nodes.iter().enumerate().filter(goes) {
            for user in self.users_left(place, chosen) {
                let (label, needed) = (user.label(), node.label());
                let error = err!("{label} is deployed and needs {needed}, but is not part of this destroy");
                if user.name.name == node.name.name {
                    let variant = application.variant_with(user.place);
                    let other_way = variant.map(|name| format!("pass --variant {name}, or "));
                    return Err(error.hint(format!("{}destroy it first", other_way.unwrap_or_default())));
                }
                node.member.workspace.ui.warn(error);
            }
        }
        Ok(())
    }

    /// Any stack of the backend may read one that would go. That must show before the first of them is destroyed.
    pub(super) fn check_readers_left(&self, index: &Arc<SharedIndex>, chosen: &[bool]) -> Result<()> {
        let going =
            Vec::from_iter(self.nodes.iter().zip(chosen).filter(|(_, goes)| **goes).map(|(node, _)| node));
        let check = |node: &&Node<'_>| {
            // A state that cannot be read fails that stack's own turn.
            let Some((stack, Ok(state))) = node.stack.as_ref().map(|stack| (stack, stack.load())) else {
                return Ok(());
            };
            let mut readers = node.member.workspace.readers_in(Some(index), stack, &state.snapshot)?;
            readers.retain(|reader| going.iter().all(|other| other.name != *reader));
            refuse_if_read(&node.name, &readers, "destroys it")
        };
        Error::gather(concurrently(&going, check).into_iter().filter_map(Result::err))
    }

    /// The stacks that need this one, and that the destroy leaves standing.
    fn users_left(&self, place: usize, chosen: &[bool]) -> Vec<&Node<'_>> {
        // Between a shared stack and one that is not, `needs` only sets an order.
        let binds = |user: &Node<'_>, link: &Link| {
            *link != Link::Declared || user.is_shared() == self.nodes[place].is_shared()
        };
        let left = self.nodes.iter().zip(chosen).filter(|(user, goes)| user.is_deployed && !**goes);
        let is_bound =
            |user: &&Node<'_>| user.needs.iter().any(|(need, link)| *need == place && binds(user, link));
        left.map(|(user, _)| user).filter(is_bound).collect()
    }
}
