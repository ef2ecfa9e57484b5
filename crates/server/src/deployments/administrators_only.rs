//! Where deployments cannot be isolated, whoever has one run gains all that the server has. So only administrators may.

use std::collections::BTreeSet;

use super::{Cause, Deployment};
use crate::access::{Principal, Role};
use crate::app::App;
use crate::audit::Actor;
use crate::database::{Db, sql};
use crate::refusal::{Refusal, Result};
use crate::stacks::rules;

const WAYS_OUT: &str = "the operator can run the workers where the sandbox works, isolate deployments with --job-wrapper, \
    or trust all who deploy as administrators with --allow-unsandboxed-jobs";

#[derive(Clone)]
pub struct AdministratorsOnly {
    /// Why deployments cannot be isolated.
    pub reason: String,
}

/// For a request that would have a deployment run. It refuses early what this server's worker would refuse.
pub fn check_request(app: &App, principal: &Principal) -> Result<()> {
    match &app.administrators_only {
        Some(rule) if !principal.may_everywhere(Role::Administer) => Err(rule.refusal(&principal.actor.name)),
        _ => Ok(()),
    }
}

impl AdministratorsOnly {
    pub fn notice(&self) -> String {
        format!(
            "Only administrators may run deployments, which cannot be isolated here: {}. To change that, {WAYS_OUT}.",
            self.reason
        )
    }

    /// A worker asks before each phase, since another server may have queued the deployment, and roles change.
    pub async fn check(&self, db: &Db, deployment: &Deployment) -> Result<()> {
        for subject in people_behind(db, deployment).await? {
            if !Principal::is_administrator(db, &subject).await? {
                return Err(self.refusal(&subject));
            }
        }
        Ok(())
    }

    fn refusal(&self, subject: &str) -> Refusal {
        let message = format!(
            "{subject} is not an administrator, and only those may have a deployment run here, where it cannot be isolated: {}",
            self.reason
        );
        Refusal::forbidden(message).hint(WAYS_OUT)
    }
}

/// All who have had a say in what it runs, or when.
async fn people_behind(db: &Db, deployment: &Deployment) -> Result<BTreeSet<String>> {
    let mut people = BTreeSet::from([deployment.author.clone()]);
    let others = deployment.sponsor.iter().chain(&deployment.reviewer).chain(&deployment.coauthors);
    people.extend(others.cloned());
    if deployment.cause != Cause::Request {
        // No administrator has looked at this run. Environments set its variables, and the state names its plugins.
        let stack = deployment.object()?;
        people.extend(rules::of(db, &stack).await?.editors);
        let mut actions = vec!["'stack.created', 'stack.written', 'stack.updating'"];
        if deployment.cause == Cause::Schedule {
            actions.push("'stack.schedule'");
        }
        for actions in actions {
            let latest = sql!(format!("SELECT actor FROM audit WHERE object = ? AND action IN ({actions})"))
                .then("AND actor NOT LIKE 'deployment:%' ORDER BY id DESC LIMIT 1");
            people.extend(latest.bind(stack.to_string()).texts(db).await?);
        }
    }
    people.remove(&Actor::system().name);
    Ok(people)
}
