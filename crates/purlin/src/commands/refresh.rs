use clap::Args;
use purlin_core::{Error, ErrorClass, Result, Urn};
use purlin_engine::Settings;

use crate::application::{self, Job};
use crate::context::Context;
use crate::deploy::flags::{ApprovalOrPreview, Common, RunProgram, Targets, Together};
use crate::deploy::{self, Action, Request};
use crate::planning::{Extent, Manifests, Planning};
use crate::remote::RemoteFlags;

#[derive(Args)]
pub struct Refresh {
    #[command(flatten)]
    approval: ApprovalOrPreview,
    /// Fail if anything has drifted. The drift is recorded all the same
    #[arg(long)]
    expect_no_changes: bool,
    /// Record the object that an interrupted create made. Repeatable
    #[arg(long, num_args = 1..=2, value_names = ["URN", "ID"], conflicts_with = "all")]
    import_pending_creates: Vec<String>,
    /// Forget the operations that earlier runs left pending. With --target, only those of the targets
    #[arg(long)]
    clear_pending_creates: bool,
    /// Keep them, which is the default
    #[arg(long, hide = true, conflicts_with = "clear_pending_creates")]
    skip_pending_creates: bool,
    #[command(flatten)]
    program: RunProgram,
    #[command(flatten)]
    targets: Targets,
    #[command(flatten)]
    together: Together,
    #[command(flatten)]
    manifests: Manifests,
    #[command(flatten)]
    remote: RemoteFlags,
    #[command(flatten)]
    common: Common,
}

impl Refresh {
    pub fn run(self, context: &Context) -> Result<()> {
        if self.remote.is_given() {
            return self.remote.submit(
                context,
                "refresh",
                (&self.common, &self.manifests),
                self.approval.approval(),
                Default::default(),
            );
        }
        let (approval, common) = (self.approval.approval(), &self.common);
        deploy::check_approval(context, approval, common)?;
        let context = &context.with_planning(Planning::with_artifacts(&self.manifests)?);
        let request = |context: &Context| {
            let action = Action::Refresh { run_program: self.program.resolve(context) };
            let settings = Settings {
                scope: self.targets.scope(&[])?,
                expect_no_changes: self.expect_no_changes,
                clear_pending_creates: self.clear_pending_creates,
                import_pending_creates: pairs(&self.import_pending_creates)?,
                ..common.settings(context)?
            };
            Ok(Request { action, common, approval, settings, validate_config: false })
        };
        if let Extent::All(scope) = self.together.extent(context, common.stack.name())? {
            return application::run(context, &scope, &Job::new(common, approval, &self.together, &request));
        }
        let request = request(context)?;
        deploy::run(context, &context.stack(common.stack.name())?, request).map(drop)
    }
}

/// Pulumi takes the flag once for the URN and once for the id, which comes to the same list.
fn pairs(words: &[String]) -> Result<Vec<(Urn, String)>> {
    let pair = |words: &[String]| match words {
        [urn, id] if !id.is_empty() => Ok((Urn::parse(urn)?, id.clone())),
        _ => Err(Error::new("--import-pending-creates needs an id after each URN")),
    };
    words.chunks(2).map(pair).collect::<Result<_>>().map_err(|error| error.class(ErrorClass::Usage))
}
