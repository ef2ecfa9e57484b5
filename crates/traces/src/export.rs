//! `--otel-traces`: spans in OpenTelemetry's protocol, to the kinds of endpoint that Pulumi knows.

use std::io::Write;
use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use opentelemetry::KeyValue;
use opentelemetry::trace::{Status, TracerProvider};
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest as Batch;
use opentelemetry_proto::tonic::collector::trace::v1::trace_service_client::TraceServiceClient;
use opentelemetry_proto::transform::trace::tonic::group_spans_by_resource_and_scope;
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::error::OTelSdkResult;
use opentelemetry_sdk::trace::{
    BatchConfigBuilder, BatchSpanProcessor, SdkTracerProvider, SpanData, SpanExporter,
};
use prost::Message;
use purlin_core::diagnostic::with_causes;
use purlin_core::redact::mask_trace;
use purlin_core::{Error, ErrorClass, Result, err};
use purlin_http::{Call, block_on};
use tonic::metadata::MetadataMap;
use tonic::transport::{ClientTlsConfig, Endpoint};
use tracing::Subscriber;
use tracing_subscriber::Layer;
use tracing_subscriber::registry::LookupSpan;
use url::Url;

/// Enough for a large stack, whose spans come faster than a distant collector takes them.
const MOST_WAITING: usize = 1 << 18;
const TIMEOUT: Duration = Duration::from_secs(15);

pub struct Export {
    provider: SdkTracerProvider,
    failure: Arc<OnceLock<Error>>,
}

impl Export {
    pub fn to(url: &str, user_home: Option<&Path>) -> Result<Self> {
        let collector = Collector::parse(url, user_home);
        let collector = collector.map_err(|error| error.context("--otel-traces").class(ErrorClass::Usage))?;
        let (failure, resource) =
            (Arc::default(), Resource::builder_empty().with_service_name("purlin").build());
        let exporter = Exporter { collector, resource, failure: Arc::clone(&failure) };
        let batching = BatchConfigBuilder::default().with_max_queue_size(MOST_WAITING).build();
        let processor = BatchSpanProcessor::builder(exporter).with_batch_config(batching).build();
        Ok(Self { provider: SdkTracerProvider::builder().with_span_processor(processor).build(), failure })
    }

    pub fn layer<S: Subscriber + for<'a> LookupSpan<'a>>(&self) -> impl Layer<S> + use<S> {
        let layer = tracing_opentelemetry::layer().with_tracer(self.provider.tracer("purlin"));
        layer.with_location(false).with_threads(false).with_target(false)
    }

    pub fn finish(self) -> Result<()> {
        let late =
            self.provider.shutdown_with_timeout(TIMEOUT).err().map(|error| Error::new(error.to_string()));
        match self.failure.get().cloned().or(late) {
            Some(error) => Err(error.context("cannot export the traces")),
            None => Ok(()),
        }
    }
}

struct Exporter {
    collector: Collector,
    resource: Resource,
    /// After one failure nothing more is sent, so that a collector that is down delays the command only once.
    failure: Arc<OnceLock<Error>>,
}

impl std::fmt::Debug for Exporter {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Exporter")
    }
}

impl SpanExporter for Exporter {
    /// It runs on the processor's own thread, and so may block.
    async fn export(&self, mut spans: Vec<SpanData>) -> OTelSdkResult {
        spans.iter_mut().for_each(mask_span);
        let batch =
            Batch { resource_spans: group_spans_by_resource_and_scope(spans, &(&self.resource).into()) };
        if self.failure.get().is_none()
            && let Err(error) = self.collector.send(batch)
        {
            _ = self.failure.set(error);
        }
        Ok(())
    }
}

fn mask_span(span: &mut SpanData) {
    let mask_values = |attributes: &mut [KeyValue]| {
        for attribute in attributes {
            if let opentelemetry::Value::String(text) = &attribute.value {
                let mut text = text.to_string();
                mask_trace(&mut text);
                attribute.value = text.into();
            }
        }
    };
    mask_values(&mut span.attributes);
    for event in &mut span.events.events {
        mask_trace(event.name.to_mut());
        mask_values(&mut event.attributes);
    }
    if let Status::Error { description } = &mut span.status {
        mask_trace(description.to_mut());
    }
}

enum Collector {
    /// It gets a line of JSON for each batch.
    File(fs_err::File),
    Http(Call),
    /// Of the call, only the address and the headers count.
    Grpc(Call),
}

impl Collector {
    /// The options of the URL are headers, and may be keys, so no error quotes it.
    fn parse(text: &str, user_home: Option<&Path>) -> Result<Self> {
        let malformed = || {
            Error::new("the endpoint is malformed")
                .hint("write file:///PATH, grpc://HOST:PORT, grpcs://HOST:PORT, http://HOST or https://HOST")
        };
        if let (Some(rest), Some(home)) = (text.strip_prefix("file://~/"), user_home) {
            return Ok(Self::File(fs_err::File::create(home.join(rest))?));
        }
        let (scheme, rest) = text.split_once("://").ok_or_else(malformed)?;
        let plain_scheme = match scheme {
            "grpc" | "http" => "http",
            "grpcs" | "https" => "https",
            "file" => scheme,
            _ => return Err(malformed()),
        };
        let url = Url::parse(&format!("{plain_scheme}://{rest}")).map_err(|_| malformed())?;
        if scheme == "file" {
            return Ok(Self::File(fs_err::File::create(url.to_file_path().map_err(|()| malformed())?)?));
        }
        let mut call = Call::post(url.clone(), "application/x-protobuf", []);
        call.url.set_query(None);
        if url.path() == "/" {
            call.url.set_path("/v1/traces");
        }
        for (name, value) in url.query_pairs() {
            call = call.hiding(&value).header(&name, &value)?;
        }
        Ok(if scheme.starts_with("grpc") { Self::Grpc(call) } else { Self::Http(call) })
    }

    fn send(&self, batch: Batch) -> Result<()> {
        match self {
            Self::File(file) => Ok(writeln!(&*file, "{}", serde_json::json!(batch))?),
            Self::Http(call) => {
                let mut call = call.clone();
                call.body = batch.encode_to_vec();
                Ok(call.send().map(drop)?)
            }
            Self::Grpc(call) => block_on(send_by_grpc(call.clone(), batch))
                .map_err(|error| err!("cannot reach {}: {}", call.server(), with_causes(&*error))),
        }
    }
}

async fn send_by_grpc(call: Call, batch: Batch) -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
    let mut endpoint = Endpoint::from_shared(call.server())?.connect_timeout(TIMEOUT).timeout(TIMEOUT);
    if call.url.scheme() == "https" {
        endpoint = endpoint.tls_config(ClientTlsConfig::new().with_native_roots())?;
    }
    let request =
        tonic::Request::from_parts(MetadataMap::from_headers(call.headers), Default::default(), batch);
    TraceServiceClient::new(endpoint.connect().await?).export(request).await?;
    Ok(())
}
