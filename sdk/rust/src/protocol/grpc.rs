//! gRPC calls with one message each way, straight on HTTP/2. A whole gRPC library would double a first build.

use bytes::Bytes;
use h2::RecvStream;
use h2::client::SendRequest;
use h2::server::SendResponse;
use http::{HeaderMap, HeaderValue, Request, Response};
use percent_encoding::{NON_ALPHANUMERIC, percent_decode, utf8_percent_encode};
use prost::Message;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::spawn_local;

use super::Handler;
use crate::Result;
use crate::tasks::Boxed;

const CONTENT_TYPE: (&str, &str) = ("content-type", "application/grpc");
const WINDOW: u32 = 16 << 20;
/// A flag for compression, and the length.
const PREFIX: usize = 5;
const LONGEST_ERROR: usize = 1000;

pub struct Client {
    base: String,
    sender: SendRequest<Bytes>,
}

impl Client {
    pub async fn connect(address: &str, service: &str) -> Result<Self> {
        let socket = TcpStream::connect(address)
            .await
            .map_err(|error| format!("cannot reach purlin at {address}: {error}"))?;
        socket.set_nodelay(true)?;
        let mut builder = h2::client::Builder::new();
        let (sender, connection) = builder
            .initial_window_size(WINDOW)
            .initial_connection_window_size(WINDOW)
            .handshake(socket)
            .await?;
        spawn_local(connection);
        Ok(Self { base: format!("http://{address}/{service}"), sender })
    }

    pub fn call<T: Message + Default>(
        &self,
        method: &'static str,
        request: impl Message,
    ) -> Boxed<'_, Result<T>> {
        let request = request.encode_to_vec();
        Box::pin(async move { Ok(T::decode(&*self.exchange(method, request).await?)?) })
    }

    async fn exchange(&self, method: &str, message: Vec<u8>) -> Result<Vec<u8>> {
        let head = Request::post(format!("{}/{method}", self.base))
            .header(CONTENT_TYPE.0, CONTENT_TYPE.1)
            .header("te", "trailers");
        let (answer, mut stream) = self.sender.clone().ready().await?.send_request(head.body(())?, false)?;
        stream.send_data(framed(&message)?, true)?;
        let (head, mut body) = answer.await?.into_parts();
        let content = read(&mut body).await?;
        // A failure may come with no body, and then its status is among the headers.
        let status = body.trailers().await?.unwrap_or(head.headers);
        if status.get("grpc-status").is_some_and(|code| code == "0") {
            return unframed(content);
        }
        let message = status.get("grpc-message").map_or(&b"purlin gave no answer"[..], HeaderValue::as_bytes);
        Err(percent_decode(message).decode_utf8_lossy().into())
    }
}

/// Answers every method with the one handler. Returns the address.
pub async fn serve(handler: Handler) -> Result<String> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let address = listener.local_addr()?.to_string();
    spawn_local(async move {
        while let Ok((socket, _)) = listener.accept().await {
            spawn_local(converse(socket, handler.clone()));
        }
    });
    Ok(address)
}

async fn converse(socket: TcpStream, handler: Handler) -> Result {
    socket.set_nodelay(true)?;
    let mut connection = h2::server::handshake(socket).await?;
    while let Some((request, responder)) = connection.accept().await.transpose()? {
        spawn_local(answer(request.into_body(), responder, handler.clone()));
    }
    Ok(())
}

async fn answer(mut body: RecvStream, mut responder: SendResponse<Bytes>, handler: Handler) -> Result {
    // In a task of its own, so that a panic still gets an answer.
    let handling = spawn_local(handler(unframed(read(&mut body).await?)?));
    let outcome = handling.await.unwrap_or_else(|_| Err("the program's function panicked".into()));
    let mut stream = responder
        .send_response(Response::builder().header(CONTENT_TYPE.0, CONTENT_TYPE.1).body(())?, false)?;
    let mut status = HeaderMap::new();
    status.insert("grpc-status", HeaderValue::from_static(if outcome.is_ok() { "0" } else { "2" }));
    match outcome {
        Ok(message) => stream.send_data(framed(&message)?, false)?,
        Err(error) => {
            let text = String::from_iter(error.to_string().chars().take(LONGEST_ERROR));
            status
                .insert("grpc-message", utf8_percent_encode(&text, NON_ALPHANUMERIC).to_string().try_into()?);
        }
    }
    Ok(stream.send_trailers(status)?)
}

async fn read(body: &mut RecvStream) -> Result<Vec<u8>> {
    let mut content = Vec::new();
    while let Some(piece) = body.data().await.transpose()? {
        body.flow_control().release_capacity(piece.len())?;
        content.extend_from_slice(&piece);
    }
    Ok(content)
}

fn framed(message: &[u8]) -> Result<Bytes> {
    Ok([&[0][..], &u32::try_from(message.len())?.to_be_bytes(), message].concat().into())
}

fn unframed(mut content: Vec<u8>) -> Result<Vec<u8>> {
    match content.first_chunk::<PREFIX>() {
        Some(&[0, ref length @ ..]) if u32::from_be_bytes(*length) as usize == content.len() - PREFIX => {
            Ok(content.split_off(PREFIX))
        }
        _ => Err("a gRPC message is compressed or cut short".into()),
    }
}
