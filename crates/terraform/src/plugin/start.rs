//! Starts a provider and reads its handshake.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use purlin_core::{Error, Events, Result, err};
use purlin_proto::call::EXIT_WAIT;
use purlin_proto::plugin::Served;
use purlin_proto::process::{Launch, Pipes, Relay};
use purlin_proto::standby::Standby;
use purlin_proto::transport;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::process::ChildStdout;
use tonic::transport::Channel;

use super::output::Output;
use super::{Plugin, Protocol};

/// A provider refuses to start without it. It is no secret.
const COOKIE: &str = "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2";

impl Plugin {
    /// Adds what the protocol asks for.
    pub fn command(launch: Launch, standby: &Standby) -> Result<Launch> {
        Ok(launch
            .env("TF_PLUGIN_MAGIC_COOKIE", COOKIE)
            .env("PLUGIN_PROTOCOL_VERSIONS", "5,6")
            .env("PLUGIN_UNIX_SOCKET_DIR", standby.socket_folder()?.path())
            .env("PLUGIN_CLIENT_CERT", ""))
    }

    /// `shows_log` passes on all that the provider prints.
    pub async fn start(
        label: &str,
        launch: Launch,
        standby: &Standby,
        shows_log: bool,
        timeout: Duration,
        events: &Events,
    ) -> Result<Self> {
        let (launch, folder) = (Self::command(launch, standby)?, standby.socket_folder()?);
        let (process, Pipes { stdout, stderr, .. }) = standby.take_or_spawn_plugin(&launch)?;
        let output = Arc::new(Output::new(label, shows_log.then(|| events.clone())));
        let mut relay = Relay::default();
        relay.add(stderr, output.listener());
        let mut stdout = BufReader::new(stdout);

        let greeting = tokio::select! {
            greeting = tokio::time::timeout(timeout, greet(&mut stdout)) => greeting.unwrap_or_else(|_| {
                Err(err!("it did not send its handshake within {} s", timeout.as_secs_f64())
                    .hint("if it is only slow, raise PURLIN_PLUGIN_START_TIMEOUT; otherwise reinstall it"))
            }),
            _ = process.exit() => Err(Error::new("it ended")),
        };
        let mut error = match greeting {
            Ok((protocol, channel)) => {
                relay.add(stdout, output.listener());
                tokio::spawn(output.clone().follow_stream(channel.clone()));
                let (label, served, events) = (label.to_owned(), Served::new(process, relay), events.clone());
                return Ok(Self { label, protocol, channel, served, output, events, _folder: folder });
            }
            Err(error) => error,
        };
        if let Ok(Ok(status)) = tokio::time::timeout(EXIT_WAIT, process.exit()).await {
            error = err!("it ended before its handshake, with {status}{}", output.last_words().await);
        }
        process.kill().await;
        Err(error
            .context(format!("{label} ({}) failed to start", launch.program.display()))
            .hint("check that it is a Terraform provider built for this machine, or reinstall it"))
    }
}

/// The handshake is one line, such as `1|5|unix|/tmp/plugin123|grpc|`.
async fn greet(stdout: &mut BufReader<ChildStdout>) -> Result<(Protocol, Channel)> {
    let mut line = Vec::new();
    stdout.take(4096).read_until(b'\n', &mut line).await?;
    let line = String::from_utf8_lossy(&line);
    let ["1", version, network, address, ref rest @ ..] = line.trim().split('|').collect::<Vec<_>>()[..]
    else {
        return Err(err!("it printed {:?} where its handshake should be", line.trim()));
    };
    let protocol = match (version, rest.first()) {
        ("5", Some(&"grpc")) => Protocol::Five,
        ("6", Some(&"grpc")) => Protocol::Six,
        _ => {
            return Err(err!("its handshake offers protocol {version}, and purlin speaks 5 and 6 over gRPC")
                .hint("use another version of the provider"));
        }
    };
    let is_local = match network {
        "unix" => address.starts_with('/'),
        _ => address.parse().is_ok_and(|address: SocketAddr| address.ip().is_loopback()),
    };
    if !is_local {
        return Err(err!("its handshake names {address}, which is not on this machine"));
    }
    Ok((protocol, transport::connect(address).await?))
}
