//! The `ResourceStatus` service, which collects what plugins say of views during their calls.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use purlin_core::step::Op;
use purlin_core::view::{View, ViewStep};
use purlin_core::{Diagnostic, Events, Result, TypeToken, lock};
use purlin_proto::engine_service::EngineService;
use purlin_proto::rpc;
use purlin_proto::rpc::resource_status_server::{ResourceStatus, ResourceStatusServer};
use purlin_proto::rpc::view_step::{self, Op as Published};
use purlin_proto::transport::{self, MAX_MESSAGE, Port, Server};
use purlin_proto::wire::{self, Accepts};
use tonic::service::Routes;
use tonic::{Request, Response, Status};

/// The steps so far, by the token of each call that is under way.
type Inboxes = Arc<Mutex<HashMap<String, Vec<ViewStep>>>>;

/// Where plugins log, and report on views.
pub struct Callbacks {
    server: Server,
    inboxes: Inboxes,
}

/// For one call.
pub struct Inbox {
    pub token: String,
    inboxes: Inboxes,
}

struct Service {
    inboxes: Inboxes,
    events: Events,
}

impl Callbacks {
    pub fn serve(port: Port, events: Events) -> Result<Arc<Self>> {
        let inboxes = Inboxes::default();
        let status = ResourceStatusServer::new(Service { inboxes: inboxes.clone(), events: events.clone() });
        let routes = Routes::new(EngineService::server(events, |_| true))
            .add_service(status.max_decoding_message_size(MAX_MESSAGE));
        Ok(Arc::new(Self { server: Server::start(port, routes)?, inboxes }))
    }

    pub fn address(&self) -> &str {
        &self.server.address
    }

    pub fn inbox(&self) -> Inbox {
        let token = uuid::Uuid::new_v4().to_string();
        lock(&self.inboxes).insert(token.clone(), Vec::new());
        Inbox { token, inboxes: self.inboxes.clone() }
    }
}

impl Inbox {
    pub fn take(&self) -> Vec<ViewStep> {
        lock(&self.inboxes).remove(&self.token).unwrap_or_default()
    }
}

impl Drop for Inbox {
    fn drop(&mut self) {
        self.take();
    }
}

#[tonic::async_trait]
impl ResourceStatus for Service {
    async fn publish_view_steps(
        &self,
        request: Request<rpc::PublishViewStepsRequest>,
    ) -> Result<Response<rpc::PublishViewStepsResponse>, Status> {
        let rpc::PublishViewStepsRequest { token, steps } = request.into_inner();
        if !lock(&self.inboxes).contains_key(&token) {
            return Err(Status::not_found("no call with this token is under way"));
        }
        for published in steps {
            if !published.error.is_empty() {
                let rpc::ViewStep { name, r#type, error, .. } = &published;
                self.events.say(Diagnostic::warning(format!("{name} ({type}): {error}")));
            }
            let step = decode(published).map_err(|error| transport::status_of(&error))?;
            lock(&self.inboxes).entry(token.clone()).and_modify(|steps| steps.extend(step));
        }
        Ok(Response::new(rpc::PublishViewStepsResponse {}))
    }
}

/// `None` for a step that leaves its view as it was, or that another step of a replacement stands for.
fn decode(step: rpc::ViewStep) -> Result<Option<ViewStep>> {
    let is_partial = step.status() == view_step::Status::PartialFailure && step.new.is_some();
    let op = match step.op() {
        _ if !is_partial && (step.status() != view_step::Status::Ok || !step.error.is_empty()) => {
            return Ok(None);
        }
        Published::Create => Op::Create,
        Published::Update => Op::Update,
        Published::Delete | Published::ReadDiscard => Op::Delete,
        Published::Replace | Published::CreateReplacement | Published::ReadReplacement => Op::Replace,
        Published::Import | Published::ImportReplacement => Op::Import,
        Published::Same | Published::Read | Published::Refresh => Op::Same,
        Published::Unspecified
        | Published::DeleteReplaced
        | Published::DiscardReplaced
        | Published::RemovePendingReplace => return Ok(None),
    };
    let state = step.new.or(step.old).unwrap_or_default();
    let (inputs, outputs) = (wire::decode(state.inputs)?, wire::decode(state.outputs)?);
    let view = View { type_token: TypeToken::parse(&step.r#type)?, name: step.name, inputs, outputs };
    Ok(Some(ViewStep { op, view }))
}

pub fn encode(views: &[View], accepts: Accepts) -> Vec<rpc::View> {
    let encode = |view: &View| rpc::View {
        r#type: view.type_token.to_string(),
        name: view.name.clone(),
        inputs: Some(wire::encode(&view.inputs, accepts)),
        outputs: Some(wire::encode(&view.outputs, accepts)),
    };
    views.iter().map(encode).collect()
}
