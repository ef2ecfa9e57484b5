//! Which packs are enabled, and what they have found.

use askama::Template;
use purlin_core::StackRef;
use purlin_core::policy::{Finding, Verdict};
use purlin_policy::Registry;
use purlin_policy::governance::Governance;

use super::frame::{spoken, tone};
use super::local;
use crate::access::Role;
use crate::http::Access::Somewhere;
use crate::http::{Call, Page, Paging, Route, Untyped};
use crate::refusal::Result;
use crate::stacks::findings::{self, PolicyResult};

pub fn routes() -> Vec<Route> {
    vec![local("GET /policy", Somewhere(Role::Read), show)]
}

#[derive(Template)]
#[template(path = "policy.html")]
struct Policy<'a> {
    call: &'a Call,
    governance: Governance,
    page: Page<PolicyResult>,
}

fn verdict(finding: &Finding) -> &'static str {
    match finding.verdict {
        Verdict::Violated => finding.enforcement_level.name(),
        Verdict::Undecided => "undecided",
        Verdict::Remediated => "remediated",
        Verdict::Exempt => "exempt",
    }
}

async fn show(call: Call, paging: Paging) -> Result<Untyped> {
    let mut governance =
        call.app.with_backend(|backend| Registry(backend.store().clone()).governance()).await?;
    governance.exemptions.retain(|exemption| {
        StackRef::parse(&exemption.stack, None)
            .is_ok_and(|stack| call.principal.may(Role::Read, &(&stack).into()))
    });
    let page = findings::list(call.db(), &call.principal, None, &paging).await?;
    call.show("/policy", "Policy", &Policy { call: &call, governance, page })
}
