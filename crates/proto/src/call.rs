//! A call to a plugin, which may die before it answers.

use std::process::ExitStatus;
use std::time::Duration;

use purlin_core::diagnostic::with_causes;
use tonic::{Code, Response, Status};

use crate::process::Process;

/// How long a broken connection may precede the exit that explains it.
pub const EXIT_WAIT: Duration = Duration::from_secs(1);

pub enum NoReply {
    /// The plugin's own error.
    Status(Status),
    Crashed(ExitStatus),
    Unreadable(String),
}

/// Tells a plugin's own errors from the loss of the plugin. One that purlin did not start has no `process`.
pub async fn reply<T>(
    process: Option<&Process>,
    call: impl Future<Output = Result<Response<T>, Status>>,
) -> Result<T, NoReply> {
    let exit = async || match process {
        Some(process) => process.exit().await,
        None => std::future::pending().await,
    };
    // A child of a dead plugin may keep its socket open, so the exit is watched as well.
    let ended = async {
        _ = exit().await;
        tokio::time::sleep(EXIT_WAIT).await;
    };
    let cause = tokio::select! {
        result = call => match result {
            Ok(reply) => return Ok(reply.into_inner()),
            Err(status) if is_local(&status) => with_causes(&status),
            Err(status) => return Err(NoReply::Status(status)),
        },
        () = ended => String::new(),
    };
    Err(match tokio::time::timeout(EXIT_WAIT, exit()).await {
        Ok(Ok(status)) => NoReply::Crashed(status),
        _ => NoReply::Unreadable(cause),
    })
}

/// Whether the status was made on this side, for want of a reply that could be read.
fn is_local(status: &Status) -> bool {
    let undecodable = status.code() == Code::Internal
        && ["failed to decode", "Missing response", "protocol error", "h2 protocol"]
            .iter()
            .any(|start| status.message().starts_with(start));
    std::error::Error::source(status).is_some()
        || undecodable
        || status.message().starts_with("Error, decoded message length too large")
}
