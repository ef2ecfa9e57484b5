//! The `ResourceMonitor` service, through which a program in another process reaches the engine.

mod options;
mod requests;
mod transform;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use purlin_core::program::{Certainty, Fault, Monitor, Registered};
use purlin_core::stack::ORGANIZATION;
use purlin_core::{Diagnostic, Events, Result, Severity, Urn};
use purlin_proto::engine_service::EngineService;
use purlin_proto::rpc::resource_monitor_server::{ResourceMonitor, ResourceMonitorServer};
use purlin_proto::rpc::{self, ResourceMonitorFeature as Feature};
use purlin_proto::transport::{self, MAX_MESSAGE, Server};
use purlin_proto::wire::{self, Accepts};
use tonic::service::Routes;
use tonic::{Request, Response, Status};

use self::transform::Callbacks;
use crate::Setup;

/// What SDKs may count on, with the names by which older ones ask.
const FEATURES: [(Feature, &str); 9] = [
    (Feature::Secrets, "secrets"),
    (Feature::ResourceReferences, "resourceReferences"),
    (Feature::OutputValues, "outputValues"),
    (Feature::AliasSpecs, "aliasSpecs"),
    (Feature::ReplacementTrigger, "replacementTrigger"),
    (Feature::DeletedWith, "deletedWith"),
    (Feature::ReplaceWith, "replaceWith"),
    (Feature::Transforms, "transforms"),
    (Feature::ByteString, "byteString"),
];

/// The monitor and the engine's log, on one port, for one run of one program.
pub struct Gateway {
    server: Server,
    pub conduct: Arc<Conduct>,
}

#[derive(Default)]
pub struct Conduct {
    cut_off: AtomicBool,
    logged_error: AtomicBool,
}

impl Conduct {
    /// Notes that the engine has stopped serving the program, whose failure then needs no explanation.
    pub fn cut_off(&self) {
        self.cut_off.store(true, Ordering::SeqCst);
    }

    pub fn is_cut_off(&self) -> bool {
        self.cut_off.load(Ordering::SeqCst)
    }

    pub fn has_logged_error(&self) -> bool {
        self.logged_error.load(Ordering::SeqCst)
    }

    fn admit(&self, diagnostic: &Diagnostic) -> bool {
        let is_error = diagnostic.severity == Severity::Error;
        self.logged_error.fetch_or(is_error, Ordering::SeqCst);
        !(is_error && self.is_cut_off())
    }
}

impl Gateway {
    pub async fn open(
        setup: &Setup,
        preview: bool,
        monitor: Arc<dyn Monitor>,
        events: Events,
    ) -> Result<Self> {
        let conduct = Arc::new(Conduct::default());
        let info = rpc::DeploymentInfo {
            project: setup.stack.project.clone(),
            stack: setup.stack.name.clone(),
            organization: ORGANIZATION.into(),
            // Anyone on this machine can call the port, so the secrets travel in the environment only.
            config: setup
                .config
                .iter()
                .filter(|(_, setting)| !setting.secret)
                .map(|(key, setting)| (key.clone(), setting.text.clone()))
                .collect(),
            config_secret_keys: setup
                .config
                .iter()
                .filter(|(_, setting)| setting.secret)
                .map(|(key, _)| key.clone())
                .collect(),
            dry_run: preview,
            parallel: setup.parallel.try_into().unwrap_or(i32::MAX),
            supported_features: FEATURES.iter().map(|(feature, _)| *feature as i32).collect(),
        };
        let service = Service { monitor, info, conduct: conduct.clone(), callbacks: Callbacks::default() };
        let censor = conduct.clone();
        let routes = Routes::new(ResourceMonitorServer::new(service).max_decoding_message_size(MAX_MESSAGE))
            .add_service(EngineService::server(events, move |diagnostic| censor.admit(diagnostic)));
        Ok(Self { server: Server::start(routes).await?, conduct })
    }

    pub fn address(&self) -> &str {
        &self.server.address
    }
}

struct Service {
    monitor: Arc<dyn Monitor>,
    info: rpc::DeploymentInfo,
    conduct: Arc<Conduct>,
    callbacks: Callbacks,
}

type Reply<T> = Result<Response<T>, Status>;

impl Service {
    /// A halt releases the program at once. The engine finishes the work on its own.
    async fn serve<T>(&self, work: impl Future<Output = Result<T, Fault>>) -> Reply<T> {
        let result = tokio::select! {
            result = work => result,
            () = self.monitor.halted() => Err(Fault::Stopped),
        };
        result.map(Response::new).map_err(|fault| match fault {
            Fault::Error(error) => transport::status_of(&error),
            Fault::Stopped => {
                self.conduct.cut_off();
                Status::unavailable("the deployment has stopped")
            }
        })
    }
}

fn result_of(registered: &Registered) -> i32 {
    (if registered.certainty == Certainty::Failed { rpc::Result::Fail } else { rpc::Result::Success }) as i32
}

#[tonic::async_trait]
impl ResourceMonitor for Service {
    async fn get_deployment_info(&self, _: Request<rpc::Empty>) -> Reply<rpc::DeploymentInfo> {
        Ok(Response::new(self.info.clone()))
    }

    async fn supports_feature(
        &self,
        request: Request<rpc::SupportsFeatureRequest>,
    ) -> Reply<rpc::SupportsFeatureResponse> {
        Ok(Response::new(rpc::SupportsFeatureResponse {
            has_support: FEATURES.iter().any(|(_, name)| *name == request.get_ref().id),
        }))
    }

    async fn register_resource(
        &self,
        request: Request<rpc::RegisterResourceRequest>,
    ) -> Reply<rpc::RegisterResourceResponse> {
        let request = request.into_inner();
        let accepts = Accepts {
            secrets: request.accept_secrets,
            references: request.accept_resources,
            bytes: request.accepts_byte_string,
            outputs: false,
        };
        let (takes_partial_values, takes_results) =
            (request.supports_partial_values, request.supports_result_reporting);
        self.serve(async {
            let mut registered =
                self.monitor.register(requests::registration(request, &self.callbacks)?).await?;
            if registered.certainty == Certainty::Failed && !takes_results {
                return Err(purlin_core::Error::new(format!("`{}` failed", registered.urn.name())).into());
            }
            registered.outputs.retain(|_, value| takes_partial_values || !value.contains_unknown());
            Ok(rpc::RegisterResourceResponse {
                urn: registered.urn.to_string(),
                object: Some(wire::encode(&registered.outputs, accepts)),
                result: result_of(&registered),
                unknown: registered.certainty == Certainty::NotCreated,
                id: registered.id.unwrap_or_default(),
            })
        })
        .await
    }

    async fn read_resource(
        &self,
        request: Request<rpc::ReadResourceRequest>,
    ) -> Reply<rpc::ReadResourceResponse> {
        let request = request.into_inner();
        let accepts = Accepts {
            secrets: request.accept_secrets,
            references: request.accept_resources,
            bytes: request.accepts_byte_string,
            outputs: false,
        };
        self.serve(async {
            let registered = self.monitor.register(requests::read(request)?).await?;
            Ok(rpc::ReadResourceResponse {
                urn: registered.urn.to_string(),
                properties: Some(wire::encode(&registered.outputs, accepts)),
                result: result_of(&registered),
                unknown: registered.certainty == Certainty::NotCreated,
                id: registered.id.unwrap_or_default(),
            })
        })
        .await
    }

    async fn register_resource_outputs(
        &self,
        request: Request<rpc::RegisterResourceOutputsRequest>,
    ) -> Reply<rpc::Empty> {
        let request = request.into_inner();
        self.serve(async {
            self.monitor.register_outputs(Urn::parse(&request.urn)?, wire::decode(request.outputs)?).await?;
            Ok(rpc::Empty {})
        })
        .await
    }

    async fn invoke(
        &self,
        request: Request<rpc::ResourceInvokeRequest>,
    ) -> Reply<rpc::ResourceInvokeResponse> {
        let request = request.into_inner();
        let accepts = Accepts {
            secrets: true,
            references: request.accept_resources,
            bytes: request.accepts_byte_string,
            outputs: false,
        };
        self.serve(async {
            let result = self.monitor.invoke(requests::invocation(request)?).await?;
            Ok(rpc::ResourceInvokeResponse {
                unknown: result.is_none(),
                r#return: Some(wire::encode(&result.unwrap_or_default(), accepts)),
                failures: Vec::new(),
            })
        })
        .await
    }

    async fn register_stack_transform(&self, request: Request<rpc::Callback>) -> Reply<rpc::Empty> {
        self.monitor.add_stack_transform(self.callbacks.transform(request.into_inner()));
        Ok(Response::new(rpc::Empty {}))
    }

    /// The program is let go at once, since only its exit status can say that deleting is safe.
    async fn signal_and_wait_for_shutdown(&self, _: Request<rpc::Empty>) -> Reply<rpc::Empty> {
        Ok(Response::new(rpc::Empty {}))
    }
}
