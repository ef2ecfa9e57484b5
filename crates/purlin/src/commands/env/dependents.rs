use std::collections::BTreeMap;

use clap::Args;
use purlin_core::Result;
use purlin_environments::{Dependent, Reference, Revision, Version};
use purlin_state::Uses;
use serde::Serialize;

use super::EnvSession;

#[derive(Args)]
pub struct Dependents {
    /// The environment, as PROJECT/NAME
    environment: Option<String>,
    /// Print JSON
    #[arg(short, long)]
    json: bool,
}

#[derive(Default, Serialize)]
struct Report {
    revision: u64,
    environments: Vec<User>,
    stacks: Vec<StackUser>,
}

#[derive(Serialize)]
struct User {
    name: String,
    /// `latest`, a tag or a number.
    versions: Vec<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct StackUser {
    #[serde(flatten)]
    user: User,
    deployed_revision: Option<u64>,
    /// It last deployed with another revision than the latest.
    outdated: bool,
}

impl Dependents {
    pub fn run(self, session: &EnvSession<'_>) -> Result<()> {
        let latest = session.environments.catalog.latest(&session.name(self.environment)?)?;
        let uses = BTreeMap::from_iter(session.workspace.backend()?.all_uses(None)?);
        let mut report = Report { revision: latest.number, ..Report::default() };
        for Dependent { environment, stack, versions } in session.environments.dependents(&latest.name)? {
            let user = |name: &dyn ToString| User {
                name: name.to_string(),
                versions: versions.iter().map(Version::to_string).collect(),
            };
            report.environments.extend(environment.map(|name| user(&name)));
            report.stacks.extend(stack.map(|stack| StackUser::new(user(&stack), uses.get(&stack), &latest)));
        }
        let ui = session.ui;
        if self.json {
            return ui.print_json(&report);
        }
        if report.environments.is_empty() && report.stacks.is_empty() {
            ui.note(format!("Nothing is known to use {}", latest.name));
            return Ok(());
        }
        let row = |kind: &str, user: User, deployed| {
            vec![kind.to_owned(), user.name, user.versions.join(", "), deployed]
        };
        let environments =
            report.environments.into_iter().map(|user| row("environment", user, String::new()));
        let stacks = report.stacks.into_iter().map(|stack| {
            let deployed = match (stack.deployed_revision, stack.outdated) {
                (None, _) => "not yet".to_owned(),
                (Some(used), false) => format!("revision {used}"),
                (Some(used), true) => format!("revision {used} (outdated: the latest is {})", latest.number),
            };
            row("stack", stack.user, deployed)
        });
        ui.print_table(&["KIND", "NAME", "FOLLOWS", "DEPLOYED WITH"], environments.chain(stacks))
    }
}

impl StackUser {
    fn new(user: User, uses: Option<&Uses>, latest: &Revision) -> Self {
        let revisions = uses.into_iter().flat_map(|uses| &uses.revisions);
        let is_this_one = |id: &str| Reference::parse(id).is_ok_and(|used| used.name == latest.name);
        let oldest = revisions.filter(|used| is_this_one(&used.id)).min_by_key(|used| used.serial);
        Self {
            user,
            deployed_revision: oldest.map(|used| used.revision),
            outdated: oldest.is_some_and(|used| used.serial != latest.serial),
        }
    }
}
