//! The one place that decides whether someone holds a role. Nothing is allowed that is not granted.

use super::tokens::{self, TokenKind};
use super::{Kind, Object, Role, Scope, grants};
use crate::audit::Actor;
use crate::database::{Argument, Db, json, sql};
use crate::deployments::{self, Cause, Status};
use crate::refusal::{Refusal, Result};
use crate::stacks::index;

#[derive(Clone, Default)]
pub struct Principal {
    pub actor: Actor,
    /// The id of its token or session.
    pub token: i64,
    pub job: Option<Job>,
    rights: Vec<Right>,
}

#[derive(Clone)]
pub struct Job {
    pub stack: Object,
    /// Until its plan is cleared, a deployment changes nothing.
    pub is_applying: bool,
}

#[derive(Clone)]
struct Right {
    role: Role,
    scope: Scope,
    is_everywhere: bool,
}

impl Principal {
    /// Whoever runs `purlin console`.
    pub fn local_viewer() -> Self {
        let rights = vec![Right { role: Role::Read, scope: Scope::everything(), is_everywhere: true }];
        Self { rights, ..Self::default() }
    }

    /// `None` unless the token is in force. A session is good only as a cookie.
    pub async fn identify(db: &Db, secret: &str, is_cookie: bool, address: String) -> Result<Option<Self>> {
        let token = tokens::find(db, secret).await?;
        let Some(token) = token.filter(|token| (token.kind == TokenKind::Session) == is_cookie) else {
            return Ok(None);
        };
        let via = format!("{} {} ({})", token.kind, token.id, token.name);
        let actor = Actor { name: token.subject.clone(), via, address, deployment: None };
        let principal = Self { actor, token: token.id, ..Self::default() };
        match token.subject.strip_prefix("deployment:").and_then(|id| id.parse().ok()) {
            Some(id) => principal.working_on(db, id, &token.name).await,
            None => Ok(rights_of(db, &token.subject).await?.map(|rights| Self { rights, ..principal })),
        }
    }

    /// A deployment has rights on its own stack, the grants to that stack, and at most its sponsor's on the rest.
    async fn working_on(mut self, db: &Db, id: i64, phase: &str) -> Result<Option<Self>> {
        let deployment = deployments::get(db, id).await?;
        if deployment.status.word() != phase {
            return Ok(None);
        }
        deployments::progress::note_life(db, &deployment).await?;
        let (stack, is_applying) = (deployment.object()?, deployment.status == Status::Applying);
        let mut inherited = match &deployment.sponsor {
            Some(sponsor) => rights_of(db, sponsor).await?.unwrap_or_default(),
            None => Vec::new(),
        };
        // Otherwise, whoever can edit one of its environments could import any secret of the sponsor's.
        if deployment.cause != Cause::Request {
            let linked = index::linked(db, &stack).await?;
            let narrow = |right: &Right| {
                let within = linked.iter().filter(|object| right.scope.has(object));
                let within = within.map(|object| Right { scope: object.into(), ..right.clone() });
                Vec::from_iter(within.chain([Right { role: Role::Read, ..right.clone() }]))
            };
            inherited = inherited.iter().flat_map(narrow).collect();
        }
        inherited.extend(rights_of(db, &stack.to_string()).await?.unwrap_or_default());
        for right in inherited {
            let roles = [Role::Read, Role::ReadSecrets, Role::Deploy].into_iter();
            let roles = roles.filter(|role| right.role.includes(*role));
            self.rights.extend(roles.map(|role| Right { role, is_everywhere: false, ..right.clone() }));
        }
        self.rights.push(Right { role: Role::ReadSecrets, scope: (&stack).into(), is_everywhere: false });
        (self.job, self.actor.deployment) = (Some(Job { stack, is_applying }), Some(id));
        Ok(Some(self))
    }

    /// Whether a user or team holds `administer` on everything.
    pub async fn is_administrator(db: &Db, subject: &str) -> Result<bool> {
        let rights = rights_of(db, subject).await?.unwrap_or_default();
        Ok(Self { rights, ..Self::default() }.may_everywhere(Role::Administer))
    }

    pub fn may(&self, role: Role, object: &Object) -> bool {
        match (&self.job, role, object.kind) {
            (Some(job), Role::Deploy, Kind::Stack) => job.is_applying && job.stack == *object,
            (Some(job), Role::Deploy, _) if !job.is_applying => false,
            _ => self.rights.iter().any(|right| right.role.includes(role) && right.scope.has(object)),
        }
    }

    /// `label` is `PROJECT/STACK`.
    pub fn may_read_stack(&self, label: &str) -> bool {
        Object::labelled(Kind::Stack, label).is_ok_and(|stack| self.may(Role::Read, &stack))
    }

    pub fn may_everywhere(&self, role: Role) -> bool {
        self.rights.iter().any(|right| right.role.includes(role) && right.is_everywhere)
    }

    pub fn may_somewhere(&self, role: Role) -> bool {
        match (&self.job, role) {
            (Some(job), Role::Deploy) => job.is_applying,
            _ => self.rights.iter().any(|right| right.role.includes(role)),
        }
    }

    pub fn sees_project(&self, kind: Kind, project: &str) -> bool {
        self.rights.iter().any(|right| right.scope.reaches(kind, project))
    }

    pub fn require(&self, role: Role, object: &Object) -> Result<()> {
        if self.may(role, object) { Ok(()) } else { Err(self.lacks(role, &object.to_string())) }
    }

    pub fn require_everywhere(&self, role: Role) -> Result<()> {
        if self.may_everywhere(role) { Ok(()) } else { Err(self.lacks(role, "*")) }
    }

    pub fn require_somewhere(&self, role: Role) -> Result<()> {
        if self.may_somewhere(role) { Ok(()) } else { Err(self.lacks(role, "anything")) }
    }

    pub fn lacks(&self, role: Role, scope: &str) -> Refusal {
        let hint = match &self.job {
            Some(job) => format!("a deployment has its author's roles, and those granted to {}", job.stack),
            None => "an administrator can grant it".into(),
        };
        Refusal::forbidden(format!("{} lacks the role `{role}` on {scope}", self.actor.name)).hint(hint)
    }

    pub fn user(&self) -> Option<&str> {
        self.actor.name.strip_prefix("user:")
    }

    /// The names of the stacks that it may read, for a query. `None` if that is all of them.
    pub async fn stacks(&self, db: &Db) -> Result<Option<Argument>> {
        if self.may_everywhere(Role::Read) {
            return Ok(None);
        }
        let mut names = sql!("SELECT name FROM stacks").texts(db).await?;
        names.retain(|name| self.may_read_stack(name));
        Ok(Some(json(&names)))
    }
}

/// `None` for a user who is disabled.
async fn rights_of(db: &Db, subject: &str) -> Result<Option<Vec<Right>>> {
    let right = |grant: &grants::Grant| {
        let scope = Scope::parse(&grant.scope).ok()?;
        Some(Right { role: grant.role, scope, is_everywhere: Scope::is_everything(&grant.scope) })
    };
    Ok(grants::held_by(db, subject).await?.map(|grants| grants.iter().filter_map(right).collect()))
}
