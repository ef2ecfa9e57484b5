//! The deployment whose source a stack was last updated from, for the deployments that bring none of their own.

use super::rules;
use crate::access::Object;
use crate::database::{Db, sql};
use crate::refusal::Result;
use crate::words::words;

words! {
    Standing {
        /// The stack is as that source left it.
        Current = "current",
        /// It has the stack's config and providers, but to deploy it again might be a rollback.
        Outdated = "outdated",
        /// It was current when a client began a run, and is again if that turns out to be a refresh.
        Suspended = "suspended",
    }
}

#[derive(Clone, Copy, Debug, PartialEq, sqlx::FromRow)]
pub struct LastSource {
    deployment: i64,
    #[sqlx(try_from = "String")]
    standing: Standing,
}

#[derive(Clone, Copy)]
pub enum Happening {
    /// A deployment begins to apply an update that someone asked for.
    Deploying(i64),
    /// One begins to apply the source that it has inherited.
    Redeploying(i64),
    Deployed(i64),
    Destroying,
    ClientBegan,
    ClientWroteState,
    ClientEnded {
        was_refresh: bool,
    },
    StackRemoved,
}

impl LastSource {
    /// The deployment whose program may be run again.
    pub fn to_redeploy(self) -> Option<i64> {
        (self.standing == Standing::Current).then_some(self.deployment)
    }

    /// The deployment to take config and providers from, even if it failed halfway.
    pub fn for_config(self) -> Option<i64> {
        (self.standing != Standing::Suspended).then_some(self.deployment)
    }
}

fn after(last: Option<LastSource>, happening: Happening) -> Option<LastSource> {
    use Happening::*;
    use Standing::*;

    let becomes = |standing| last.map(|last| LastSource { standing, ..last });
    match (happening, last.map(|last| last.standing)) {
        (Redeploying(_), Some(Current)) => last,
        (Deploying(deployment) | Redeploying(deployment), _) => {
            Some(LastSource { deployment, standing: Outdated })
        }
        (Deployed(deployment), _) => Some(LastSource { deployment, standing: Current }),
        // Outside a run, a client's write is an edit of the state, which the program would undo.
        (Destroying | ClientWroteState, Some(Current)) => becomes(Outdated),
        (ClientBegan, Some(Current)) => becomes(Suspended),
        (ClientEnded { was_refresh: true }, Some(Suspended)) => becomes(Current),
        (ClientEnded { .. } | Destroying, Some(Suspended)) | (ClientBegan | StackRemoved, _) => None,
        (Destroying | ClientWroteState | ClientEnded { .. }, _) => last,
    }
}

pub async fn of(db: &Db, stack: &Object) -> Result<Option<LastSource>> {
    sql!("SELECT deployment, standing FROM last_sources WHERE stack = ?", stack.label()).one(db).await
}

pub async fn note(transaction: &Db, stack: &Object, happening: Happening) -> Result<()> {
    rules::hold(transaction, stack).await?;
    let taken = "DELETE FROM last_sources WHERE stack = ? RETURNING deployment, standing";
    let last = sql!(taken, stack.label()).one(transaction).await?;
    let Some(LastSource { deployment, standing }) = after(last, happening) else { return Ok(()) };
    let insert = "INSERT INTO last_sources VALUES (?, ?, ?)";
    sql!(insert, stack.label(), deployment, standing).run(transaction).await
}

#[cfg(test)]
mod tests {
    use super::Happening::*;
    use super::*;

    const REFRESHED: Happening = ClientEnded { was_refresh: true };
    const UPDATED: Happening = ClientEnded { was_refresh: false };

    /// What to redeploy and where to take config from, once deployment 1 has succeeded and these have happened.
    fn sources_after(happenings: &[Happening]) -> (Option<i64>, Option<i64>) {
        let last = [Deploying(1), Deployed(1)].iter().chain(happenings).copied().fold(None, after);
        (last.and_then(LastSource::to_redeploy), last.and_then(LastSource::for_config))
    }

    #[test]
    fn a_refresh_and_a_failed_redeployment_leave_the_source_current() {
        assert_eq!(sources_after(&[ClientBegan, ClientWroteState, REFRESHED]), (Some(1), Some(1)));
        assert_eq!(sources_after(&[Redeploying(2)]), (Some(1), Some(1)));
    }

    #[test]
    fn after_a_failed_deployment_a_destroy_or_an_edit_only_its_config_counts() {
        assert_eq!(sources_after(&[Deploying(2)]), (None, Some(2)));
        assert_eq!(sources_after(&[Destroying]), (None, Some(1)));
        assert_eq!(sources_after(&[ClientWroteState]), (None, Some(1)));
    }

    #[test]
    fn an_edit_counts_after_a_refresh_that_failed_and_wrote_nothing() {
        assert_eq!(sources_after(&[ClientBegan, REFRESHED, ClientWroteState]), (None, Some(1)));
    }

    #[test]
    fn no_refresh_brings_back_what_a_clients_update_has_replaced() {
        assert_eq!(sources_after(&[ClientBegan]), (None, None));
        assert_eq!(sources_after(&[ClientBegan, UPDATED, REFRESHED]), (None, None));
        // The first run was killed.
        assert_eq!(sources_after(&[ClientBegan, ClientBegan, REFRESHED]), (None, None));
    }
}
