//! A program that another process runs on request: a language plugin, or an Automation API process.

use purlin_core::program::Fault;
use purlin_core::{Error, err};
use purlin_launch::Codebase;
use purlin_launch::language_plugin::{Client, client, error_of, run_request, start};
use purlin_proto::call::{self, NoReply};
use purlin_proto::process::Process;
use purlin_proto::{rpc, transport};

use crate::external::{ProgramRun, RunResult, STOP_GRACE, ended_early};

/// Runs a program that is inside the process that started purlin.
pub async fn run_inline(address: &str, codebase: &Codebase, run: &ProgramRun) -> RunResult {
    let channel = run.unless_halted(transport::connect(address)).await?;
    let mut request = run_request(codebase, &run.context, run.server.address())?;
    request.args = vec![run.server.address().into()];
    request_run(client(channel), None, request, run).await
}

pub async fn run_in_plugin(codebase: &Codebase, run: &ProgramRun) -> RunResult {
    let starting = start(codebase, run.server.address(), &run.events, run.stderr_sink());
    let (served, client) = run.unless_halted(starting).await?;
    let request = run_request(codebase, &run.context, run.server.address())?;
    let result = request_run(client, Some(&served.process), request, run).await;
    served.shut_down().await;
    result
}

async fn request_run(
    mut client: Client,
    process: Option<&Process>,
    request: rpc::RunRequest,
    run: &ProgramRun,
) -> RunResult {
    let progress = &run.server.progress;
    let mut running = std::pin::pin!(call::reply(process, client.run(request)));
    let reply = tokio::select! {
        reply = &mut running => reply,
        () = run.monitor.halted() => {
            progress.cut_off();
            match process {
                Some(process) => process.stop(STOP_GRACE).await,
                // It ends by itself once its next call is refused.
                None => _ = tokio::time::timeout(STOP_GRACE, running).await,
            }
            return Err(Fault::Stopped);
        }
    };
    let error = match reply {
        _ if progress.is_cut_off() => return Err(Fault::Stopped),
        Ok(reply) if reply.error.is_empty() && !reply.bail => {
            return if progress.has_stack_outputs() { Ok(()) } else { Err(ended_early("").into()) };
        }
        Ok(_) | Err(NoReply::Status(_)) if progress.has_logged_error() => return Err(Fault::Stopped),
        Ok(reply) if reply.bail => ended_early(""),
        Ok(reply) => Error::new(reply.error),
        Err(NoReply::Status(status)) => error_of(status),
        Err(NoReply::Crashed(status)) => {
            err!("the language plugin crashed, with {status}").hint("see what it printed above, if anything")
        }
        Err(NoReply::Unreadable(cause)) => err!("the connection to the program was lost: {cause}"),
    };
    Err(error.into())
}
