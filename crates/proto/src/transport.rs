//! gRPC over loopback, with Pulumi's limits.
//!
//! The futures are boxed, since each crate that awaits an `async fn` compiles its body, and with it HTTP/2, again.

use std::net::TcpListener;

use futures_util::TryStreamExt;
use futures_util::future::BoxFuture;
use hyper_util::rt::TokioIo;
use purlin_core::diagnostic::with_causes;
use purlin_core::{Context, Error, Result, err};
use purlin_platform::sockets;
use tokio::io::{AsyncRead, AsyncWrite, DuplexStream, copy_bidirectional_with_sizes};
use tokio::net::TcpStream;
use tokio::task::JoinHandle;
use tonic::service::Routes;
use tonic::transport::server::TcpIncoming;
use tonic::transport::{Channel, Endpoint};

/// Every client and service sets this, since the default of 4 MiB is less than one big schema.
pub const MAX_MESSAGE: usize = 400 << 20;

/// An error's message travels in a header, and a partial failure puts a whole object there.
const MAX_HEADERS: u32 = 64 << 20;

const BATCH: usize = 128 << 10;

/// Serves until it is dropped.
pub struct Server {
    pub address: String,
    task: JoinHandle<()>,
}

/// A port on loopback. Clients can be given its address before anything serves there.
pub struct Port {
    pub address: String,
    listener: TcpListener,
}

impl Port {
    pub fn bind() -> Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").context("cannot listen on 127.0.0.1")?;
        listener.set_nonblocking(true)?;
        Ok(Self { address: listener.local_addr()?.to_string(), listener })
    }
}

impl Server {
    pub fn start(Port { address, listener }: Port, routes: Routes) -> Result<Self> {
        let listener = tokio::net::TcpListener::from_std(listener)?;
        let incoming = TcpIncoming::from(listener).with_nodelay(Some(true)).map_ok(batched);
        let serving = tonic::transport::Server::builder().add_routes(routes).serve_with_incoming(incoming);
        // If serving fails, so do the callers, who report it.
        Ok(Self { address, task: tokio::spawn(async { _ = serving.await }) })
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.task.abort();
    }
}

/// The address is `HOST:PORT`, or the absolute path of a Unix socket.
#[inline(never)]
pub fn connect(address: &str) -> BoxFuture<'_, Result<Channel>> {
    Box::pin(open_channel(address))
}

async fn open_channel(address: &str) -> Result<Channel> {
    let place = address.to_owned();
    let dial = tower::service_fn(move |_| {
        let place = place.clone();
        async move {
            if place.starts_with('/') {
                return sockets::connect(place.as_ref()).await.map(batched).map(TokioIo::new);
            }
            let stream = TcpStream::connect(place).await?;
            stream.set_nodelay(true).map(|()| TokioIo::new(batched(stream)))
        }
    });
    let authority = if address.starts_with('/') { "localhost" } else { address };
    let connect = async {
        let endpoint = Endpoint::from_shared(format!("http://{authority}"))?;
        endpoint.http2_max_header_list_size(MAX_HEADERS).connect_with_connector(dial).await
    };
    connect.await.map_err(|error| err!("cannot connect to {address}: {}", with_causes(&error)))
}

/// Sends in one write all that a connection has produced in its turn. Left to itself it makes several for each
/// message, and every one wakes the other process.
fn batched(mut socket: impl AsyncRead + AsyncWrite + Unpin + Send + 'static) -> DuplexStream {
    let (near, mut far) = tokio::io::duplex(BATCH);
    tokio::spawn(async move { _ = copy_bidirectional_with_sizes(&mut socket, &mut far, BATCH, BATCH).await });
    near
}

/// The status with which to answer a call. Clients drop one whose message is long.
pub fn status_of(error: &Error) -> tonic::Status {
    let message = error.to_string();
    tonic::Status::unknown(&message[..message.floor_char_boundary(2000)])
}
