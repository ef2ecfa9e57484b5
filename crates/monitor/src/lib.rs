//! The `ResourceMonitor` service, through which a program in another process reaches the engine.
//!
//! This crate is internal to purlin.

mod callbacks;
mod progress;
mod requests;
pub mod unopened;

use std::sync::Arc;

pub use progress::Progress;
use purlin_core::hook::NamedHook;
use purlin_core::program::{Certainty, Fault, Monitor, Registered};
use purlin_core::stack::ORGANIZATION;
use purlin_core::{Diagnostic, Events, Result, Severity, Urn, err};
use purlin_proto::engine_service::EngineService;
use purlin_proto::options;
use purlin_proto::rpc::resource_monitor_server::{ResourceMonitor, ResourceMonitorServer};
use purlin_proto::rpc::{self, ResourceMonitorFeature as Feature};
use purlin_proto::transport::{self, MAX_MESSAGE, Port, Server};
use purlin_proto::wire::{self, Accepts};
use tonic::service::Routes;
use tonic::{Request, Response, Status};

use self::requests::RequestDecoder;

/// What SDKs may count on, with the names by which older ones ask.
const FEATURES: [(Feature, &str); 16] = [
    (Feature::Secrets, "secrets"),
    (Feature::ResourceReferences, "resourceReferences"),
    (Feature::OutputValues, "outputValues"),
    (Feature::AliasSpecs, "aliasSpecs"),
    (Feature::ReplacementTrigger, "replacementTrigger"),
    (Feature::DeletedWith, "deletedWith"),
    (Feature::ReplaceWith, "replaceWith"),
    (Feature::Transforms, "transforms"),
    (Feature::InvokeTransforms, "invokeTransforms"),
    (Feature::Parameterization, "parameterization"),
    (Feature::ResourceHooks, "resourceHooks"),
    (Feature::ErrorHooks, "errorHooks"),
    (Feature::SendsOptionsToHooks, "sendsOptionsToHooks"),
    (Feature::ByteString, "byteString"),
    (Feature::InvokeDependsOn, "invokeDependsOn"),
    (Feature::InvokeParent, "invokeParent"),
];

/// The monitor and the engine's log, on one port, for one run of one program or for the plugins that construct.
pub struct MonitorServer {
    server: Server,
    pub progress: Arc<Progress>,
}

impl MonitorServer {
    pub fn open(port: Port, monitor: Arc<dyn Monitor>, events: Events) -> Result<Self> {
        let progress = Arc::new(Progress::default());
        let service = Service {
            events: events.clone(),
            monitor: monitor.clone(),
            progress: progress.clone(),
            decoder: RequestDecoder::default(),
        };
        let log_progress = progress.clone();
        let listen = move |diagnostic: &Diagnostic| {
            if diagnostic.severity == Severity::Error {
                monitor.note_logged_error();
            }
            log_progress.note_log(diagnostic)
        };
        let routes = Routes::new(ResourceMonitorServer::new(service).max_decoding_message_size(MAX_MESSAGE))
            .add_service(EngineService::server(events, listen));
        Ok(Self { server: Server::start(port, routes)?, progress })
    }

    pub fn address(&self) -> &str {
        &self.server.address
    }
}

struct Service {
    events: Events,
    monitor: Arc<dyn Monitor>,
    progress: Arc<Progress>,
    decoder: RequestDecoder,
}

type Reply<T> = Result<Response<T>, Status>;

impl Service {
    fn add_hook(&self, hook: NamedHook) -> Reply<rpc::Empty> {
        self.progress.note_hook();
        self.monitor.add_hook(hook).map_err(|error| transport::status_of(&error))?;
        Ok(Response::new(rpc::Empty {}))
    }

    /// A halt releases the program at once. The engine finishes the work on its own.
    async fn serve<T>(&self, work: impl Future<Output = Result<T, Fault>>) -> Reply<T> {
        let result = tokio::select! {
            result = work => result,
            () = self.monitor.halted() => Err(Fault::Stopped),
        };
        result.map(Response::new).map_err(|fault| match fault {
            Fault::Error(error) => transport::status_of(&error),
            Fault::Stopped => {
                self.progress.cut_off();
                Status::unavailable("the deployment has stopped")
            }
        })
    }
}

/// Replies carry plain values, and never outputs with their dependencies.
fn plain_values(secrets: bool, references: bool, bytes: bool) -> Accepts {
    Accepts { secrets, references, bytes, ..Accepts::default() }
}

fn result_of(registered: &Registered) -> i32 {
    (if registered.certainty == Certainty::Failed { rpc::Result::Fail } else { rpc::Result::Success }) as i32
}

#[tonic::async_trait]
impl ResourceMonitor for Service {
    async fn get_deployment_info(&self, _: Request<rpc::Empty>) -> Reply<rpc::DeploymentInfo> {
        self.progress.expect_signal();
        let context = self.monitor.context();
        let (mut config, config_secret_keys) = (context.config_texts(), context.secret_keys());
        // Anyone on this machine can call the port, so the secrets travel in the environment only.
        config.retain(|key, _| !config_secret_keys.contains(key));
        Ok(Response::new(rpc::DeploymentInfo {
            organization: ORGANIZATION.into(),
            config,
            config_secret_keys,
            dry_run: context.preview,
            parallel: context.parallel_as_i32(),
            project: context.stack.project,
            stack: context.stack.name,
            supported_features: FEATURES.iter().map(|(feature, _)| *feature as i32).collect(),
        }))
    }

    async fn supports_feature(
        &self,
        request: Request<rpc::SupportsFeatureRequest>,
    ) -> Reply<rpc::SupportsFeatureResponse> {
        if request.get_ref().id == "resourceHooks" {
            self.progress.expect_signal();
        }
        let has_support = FEATURES.iter().any(|(_, name)| *name == request.get_ref().id);
        Ok(Response::new(rpc::SupportsFeatureResponse { has_support }))
    }

    async fn register_resource(
        &self,
        request: Request<rpc::RegisterResourceRequest>,
    ) -> Reply<rpc::RegisterResourceResponse> {
        self.progress.has_loaded.cancel();
        let request = request.into_inner();
        let accepts =
            plain_values(request.accept_secrets, request.accept_resources, request.accepts_byte_string);
        let (takes_partial_values, takes_results, is_remote) =
            (request.supports_partial_values, request.supports_result_reporting, request.remote);
        self.serve(async {
            let mut registered = self.monitor.register(self.decoder.registration(request)?).await?;
            if registered.certainty == Certainty::Failed && !takes_results {
                return Err(err!("`{}` failed", registered.urn.name()).into());
            }
            registered.outputs.retain(|_, value| takes_partial_values || !value.contains_unknown());
            let property_dependencies =
                if is_remote { options::dependencies_of(&registered.outputs) } else { Default::default() };
            Ok(rpc::RegisterResourceResponse {
                urn: registered.urn.to_string(),
                object: Some(wire::encode(&registered.outputs, accepts)),
                property_dependencies,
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
        let accepts =
            plain_values(request.accept_secrets, request.accept_resources, request.accepts_byte_string);
        self.serve(async {
            let registered = self.monitor.register(self.decoder.read(request)?).await?;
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
            let urn = Urn::parse(&request.urn)?;
            self.monitor.register_outputs(urn.clone(), wire::decode(request.outputs)?).await?;
            self.progress.note_outputs(&urn);
            Ok(rpc::Empty {})
        })
        .await
    }

    async fn invoke(
        &self,
        request: Request<rpc::ResourceInvokeRequest>,
    ) -> Reply<rpc::ResourceInvokeResponse> {
        let request = request.into_inner();
        let accepts = plain_values(true, request.accept_resources, request.accepts_byte_string);
        self.serve(async {
            let invocation = self.decoder.invocation(request)?;
            // A resource's state reaches the program as outputs, which keep their marks.
            let keeps_marks = invocation.token == "pulumi:pulumi:getResource";
            let result = self.monitor.invoke(invocation).await?;
            if !keeps_marks && let Some(result) = &result {
                self.events.learn_secret_results(result.values());
            }
            Ok(rpc::ResourceInvokeResponse {
                unknown: result.is_none(),
                r#return: Some(wire::encode(&result.unwrap_or_default(), accepts)),
                failures: Vec::new(),
            })
        })
        .await
    }

    async fn call(&self, request: Request<rpc::ResourceCallRequest>) -> Reply<rpc::CallResponse> {
        let request = request.into_inner();
        let accepts = Accepts { bytes: request.accepts_byte_string, outputs: false, ..Accepts::ALL };
        self.serve(async {
            let result = self.monitor.call(self.decoder.call(request)?).await?.unwrap_or_default();
            let return_dependencies = options::dependencies_of(&result);
            let r#return = Some(wire::encode(&result, accepts));
            Ok(rpc::CallResponse { r#return, return_dependencies, failures: Vec::new() })
        })
        .await
    }

    async fn exists_resource(
        &self,
        request: Request<rpc::ExistsResourceRequest>,
    ) -> Reply<rpc::ExistsResourceResponse> {
        self.serve(async {
            let (lookup, id) = self.decoder.lookup(request.into_inner())?;
            let exists = self.monitor.exists(lookup, id).await?;
            Ok(rpc::ExistsResourceResponse { exists: exists == Some(true), unknown: exists.is_none() })
        })
        .await
    }

    async fn register_package(
        &self,
        request: Request<rpc::RegisterPackageRequest>,
    ) -> Reply<rpc::RegisterPackageResponse> {
        Ok(Response::new(rpc::RegisterPackageResponse {
            r#ref: self.decoder.add_package(request.into_inner()),
        }))
    }

    async fn register_stack_transform(&self, request: Request<rpc::Callback>) -> Reply<rpc::Empty> {
        self.monitor.add_stack_transform(self.decoder.callbacks.function(request.into_inner()));
        Ok(Response::new(rpc::Empty {}))
    }

    async fn register_stack_invoke_transform(&self, request: Request<rpc::Callback>) -> Reply<rpc::Empty> {
        self.monitor.add_invoke_transform(self.decoder.callbacks.function(request.into_inner()));
        Ok(Response::new(rpc::Empty {}))
    }

    async fn register_resource_hook(
        &self,
        request: Request<rpc::RegisterResourceHookRequest>,
    ) -> Reply<rpc::Empty> {
        let rpc::RegisterResourceHookRequest { name, callback, on_dry_run, ignore_errors } =
            request.into_inner();
        let function = self.decoder.callbacks.function(callback.unwrap_or_default());
        let (runs_in_preview, may_fail) = (on_dry_run, ignore_errors);
        self.add_hook(NamedHook { name, function, is_for_errors: false, runs_in_preview, may_fail })
    }

    async fn register_error_hook(
        &self,
        request: Request<rpc::RegisterErrorHookRequest>,
    ) -> Reply<rpc::Empty> {
        let rpc::RegisterErrorHookRequest { name, callback } = request.into_inner();
        let function = self.decoder.callbacks.function(callback.unwrap_or_default());
        let hook = NamedHook { name, function, is_for_errors: true, runs_in_preview: true, may_fail: false };
        self.add_hook(hook)
    }

    async fn signal_and_wait_for_shutdown(&self, _: Request<rpc::Empty>) -> Reply<rpc::Empty> {
        tokio::select! {
            () = self.progress.signal() => {}
            () = self.monitor.halted() => {}
        }
        Ok(Response::new(rpc::Empty {}))
    }
}
