//! The `Engine` service, through which programs and plugins log.

use std::sync::Mutex;

use purlin_core::json::{self, Secrets};
use purlin_core::{Diagnostic, Event, Events, Result, Severity, Urn, lock, version};
use tonic::service::Routes;
use tonic::{Request, Response, Status};

use crate::rpc::engine_server::{Engine, EngineServer};
use crate::rpc::{self, LogSeverity};
use crate::transport::{self, MAX_MESSAGE, Port, Server};
use crate::wire;

pub struct EngineService {
    say: Box<dyn Fn(Event) + Send + Sync>,
    root: Mutex<String>,
}

impl EngineService {
    /// What is logged goes on to `events` if `admit` lets it.
    pub fn server(
        events: Events,
        admit: impl Fn(&Diagnostic) -> bool + Send + Sync + 'static,
    ) -> EngineServer<Self> {
        let say = move |event| match event {
            Event::Diagnostic(diagnostic) if admit(&diagnostic) => events.say(diagnostic),
            Event::Diagnostic(_) => {}
            other => events.send(other),
        };
        EngineServer::new(Self { say: Box::new(say), root: Mutex::default() })
            .max_decoding_message_size(MAX_MESSAGE)
    }
}

/// A server with nothing but this service.
pub fn serve(events: Events) -> Result<Server> {
    Server::start(Port::bind()?, Routes::new(EngineService::server(events, |_| true)))
}

type Reply<T> = Result<Response<T>, Status>;

#[tonic::async_trait]
impl Engine for EngineService {
    async fn log(&self, request: Request<rpc::LogRequest>) -> Reply<rpc::Empty> {
        let request = request.into_inner();
        let severity = match request.severity() {
            LogSeverity::Debug => Severity::Debug,
            LogSeverity::Info => Severity::Info,
            LogSeverity::Warning => Severity::Warning,
            LogSeverity::Error => Severity::Error,
        };
        let text = String::from_utf8_lossy(&request.message);
        let text = text.trim_end().trim_start_matches("error: ").trim_start_matches("warning: ").to_owned();
        (self.say)(match Urn::parse(&request.urn).ok() {
            Some(urn) if request.ephemeral && (severity == Severity::Info || text.is_empty()) => {
                Event::Status { urn, text }
            }
            _ if text.is_empty() && request.ephemeral => return Ok(Response::new(rpc::Empty {})),
            urn => Event::Diagnostic(Diagnostic { urn, ..Diagnostic::new(severity, text) }),
        });
        Ok(Response::new(rpc::Empty {}))
    }

    async fn start_debugging(&self, request: Request<rpc::StartDebuggingRequest>) -> Reply<rpc::Empty> {
        let rpc::StartDebuggingRequest { config, message } = request.into_inner();
        let config =
            wire::decode(config).and_then(|config| json::encode_properties(&config, Secrets::Masked));
        (self.say)(Event::Debuggable(config.map_err(|error| transport::status_of(&error))?.into()));
        (self.say)(Event::Diagnostic(Diagnostic::info(format!("Waiting for a debugger {message}"))));
        Ok(Response::new(rpc::Empty {}))
    }

    async fn get_root_resource(
        &self,
        _: Request<rpc::GetRootResourceRequest>,
    ) -> Reply<rpc::GetRootResourceResponse> {
        Ok(Response::new(rpc::GetRootResourceResponse { urn: lock(&self.root).clone() }))
    }

    async fn set_root_resource(
        &self,
        request: Request<rpc::SetRootResourceRequest>,
    ) -> Reply<rpc::SetRootResourceResponse> {
        *lock(&self.root) = request.into_inner().urn;
        Ok(Response::new(rpc::SetRootResourceResponse {}))
    }

    async fn require_pulumi_version(
        &self,
        request: Request<rpc::RequirePulumiVersionRequest>,
    ) -> Reply<rpc::RequirePulumiVersionResponse> {
        version::require_pulumi(&request.get_ref().pulumi_version_range)
            .map_err(|error| transport::status_of(&error))?;
        Ok(Response::new(rpc::RequirePulumiVersionResponse {}))
    }
}
