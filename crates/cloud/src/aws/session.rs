//! Temporary keys for a role, to hand on to other programs.

use aws_credential_types::provider::error::CredentialsError;
use aws_sdk_sts::error::ProvideErrorMetadata;
use aws_sdk_sts::types::PolicyDescriptorType;
use purlin_core::diagnostic::with_causes;
use purlin_core::{Context, Error, Result, err};
use purlin_http::block_on;

use super::{Account, Keys, PATIENCE};

pub struct Session {
    pub role: String,
    pub name: String,
    pub seconds: i32,
    /// The ARNs of policies that narrow what the role may do.
    pub policies: Vec<String>,
    /// Without an OIDC token, the role is assumed with the account's own credentials.
    pub identity_token: Option<String>,
}

impl Account {
    pub fn open_session(&self, session: Session) -> Result<Keys> {
        let (client, role) = (aws_sdk_sts::Client::new(&self.settings), session.role.clone());
        let keys = block_on(async move { tokio::time::timeout(PATIENCE, assume(client, session)).await });
        let keys = keys.unwrap_or_else(|_| Err(Error::new("STS did not answer")));
        keys.with_context(|| format!("cannot assume {role}"))
    }
}

async fn assume(client: aws_sdk_sts::Client, session: Session) -> Result<Keys> {
    let Session { role, name, seconds, policies, identity_token } = session;
    let policies = policies.into_iter().map(|arn| PolicyDescriptorType::builder().arn(arn).build());
    let policies = Some(Vec::from_iter(policies)).filter(|policies| !policies.is_empty());
    let credentials = match identity_token {
        Some(token) => {
            let request = client.assume_role_with_web_identity().web_identity_token(token).role_arn(role);
            let request = request.role_session_name(name).duration_seconds(seconds).set_policy_arns(policies);
            request.send().await.map_err(refusal)?.credentials
        }
        None => {
            let request = client.assume_role().role_arn(role);
            let request = request.role_session_name(name).duration_seconds(seconds).set_policy_arns(policies);
            request.send().await.map_err(refusal)?.credentials
        }
    };
    let given = credentials.ok_or_else(|| Error::new("STS answered without credentials"))?;
    Ok(Keys { id: given.access_key_id, secret: given.secret_access_key, token: Some(given.session_token) })
}

fn refusal(error: impl std::error::Error + ProvideErrorMetadata + 'static) -> Error {
    let mut causes = std::iter::successors(error.source(), |cause| cause.source());
    match (error.code(), error.message()) {
        (Some(code), message) => err!("{code}: {}", message.unwrap_or_default()),
        _ if causes.any(|cause| cause.is::<CredentialsError>()) => Error::new(
            "found no OIDC token and no AWS credentials",
        )
        .hint("set AWS_WEB_IDENTITY_TOKEN_FILE or AWS_PROFILE; in GitHub Actions, permit `id-token: write`"),
        _ => Error::new(with_causes(&error)),
    }
}
