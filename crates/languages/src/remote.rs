//! A program that another process runs on request: a language plugin, or an Automation API process.

use purlin_core::Error;
use purlin_core::program::Fault;
use purlin_launch::Workspace;
use purlin_launch::language_plugin::{Client, client, error_of, run_request, start};
use purlin_proto::call::{self, NoReply};
use purlin_proto::process::Process;
use purlin_proto::{rpc, transport};

use crate::external::{Ending, STOP_GRACE, Session, ended_early};

/// Runs a program that is inside the process that started purlin.
pub async fn run_inline(address: &str, workspace: &Workspace, session: &Session) -> Ending {
    let channel = session.unless_halted(transport::connect(address)).await?;
    let mut request = run_request(workspace, &session.briefing, session.gateway.address())?;
    request.args = vec![session.gateway.address().into()];
    attend(client(channel), None, request, session).await
}

pub async fn run_in_plugin(workspace: &Workspace, session: &Session) -> Ending {
    let starting = start(workspace, session.gateway.address(), &session.events, session.listener());
    let (served, client) = session.unless_halted(starting).await?;
    let request = run_request(workspace, &session.briefing, session.gateway.address())?;
    let ending = attend(client, Some(&served.process), request, session).await;
    served.shut_down().await;
    ending
}

async fn attend(
    mut client: Client,
    process: Option<&Process>,
    request: rpc::RunRequest,
    session: &Session,
) -> Ending {
    let conduct = &session.gateway.conduct;
    let mut running = std::pin::pin!(call::reply(process, client.run(request)));
    let reply = tokio::select! {
        reply = &mut running => reply,
        () = session.monitor.halted() => {
            conduct.cut_off();
            match process {
                Some(process) => process.stop(STOP_GRACE).await,
                // It ends by itself once its next call is refused.
                None => _ = tokio::time::timeout(STOP_GRACE, running).await,
            }
            return Err(Fault::Stopped);
        }
    };
    let error = match reply {
        _ if conduct.is_cut_off() => return Err(Fault::Stopped),
        Ok(reply) if reply.error.is_empty() && !reply.bail => {
            return if conduct.has_stack_outputs() { Ok(()) } else { Err(ended_early("").into()) };
        }
        Ok(_) | Err(NoReply::Status(_)) if conduct.has_logged_error() => return Err(Fault::Stopped),
        Ok(reply) if reply.bail => ended_early(""),
        Ok(reply) => Error::new(reply.error),
        Err(NoReply::Status(status)) => error_of(status),
        Err(NoReply::Crashed(status)) => Error::new(format!("the language plugin crashed, with {status}"))
            .hint("see what it printed above, if anything"),
        Err(NoReply::Unreadable(cause)) => {
            Error::new(format!("the connection to the program was lost: {cause}"))
        }
    };
    Err(error.into())
}
