//! What a route asks of its caller. It is checked before the body is read.

use std::fmt;

use super::Call;
use crate::access::Role;
use crate::deployments;
use crate::refusal::Result;

#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    Public,
    /// Any credential. The handler shows or changes only what is the caller's.
    SignedIn,
    /// On anything. The handler checks the very thing.
    Somewhere(Role),
    Everywhere(Role),
    /// On the stack in the path.
    Stack(Role),
    /// On the environment in the path.
    Environment(Role),
    /// On the stack of the deployment in the path.
    Deployment(Role),
}

impl Access {
    pub async fn check(self, call: &Call) -> Result<()> {
        let principal = &call.principal;
        match self {
            Self::Public | Self::SignedIn => Ok(()),
            Self::Somewhere(role) => principal.require_somewhere(role),
            Self::Everywhere(role) => principal.require_everywhere(role),
            Self::Stack(role) => principal.require(role, &call.stack()?),
            Self::Environment(role) => principal.require(role, &call.environment()?),
            Self::Deployment(role) => {
                principal.require_somewhere(role)?;
                principal.require(role, &deployments::get(call.db(), call.id()?).await?.object()?)
            }
        }
    }
}

impl fmt::Display for Access {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Public => f.write_str("public"),
            Self::SignedIn => f.write_str("any credential"),
            Self::Somewhere(role) => write!(f, "{role} on what it concerns"),
            Self::Everywhere(role) => write!(f, "{role} on *"),
            Self::Stack(role) | Self::Deployment(role) => write!(f, "{role} on the stack"),
            Self::Environment(role) => write!(f, "{role} on the environment"),
        }
    }
}
