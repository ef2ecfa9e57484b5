//! A plugin's process. A Pulumi plugin starts by printing the port that it serves on.

use std::sync::Mutex;
use std::time::Duration;

use purlin_core::{Error, Result, err, lock};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::process::ChildStdout;
use tonic::transport::Channel;

use crate::call::EXIT_WAIT;
use crate::process::{Pipes, Process, Relay};
use crate::transport;

const GRACE: Duration = Duration::from_secs(5);

pub struct Served {
    pub process: Process,
    relay: Mutex<Relay>,
}

impl Served {
    pub fn new(process: Process, relay: Relay) -> Self {
        Self { process, relay: Mutex::new(relay) }
    }

    /// `handshake` gets the connection, and `on_line` each line that the plugin prints after its port.
    pub async fn start<T, Handshake: Future<Output = Result<T>>>(
        (process, Pipes { stdout, stderr, .. }): (Process, Pipes),
        timeout: Duration,
        on_line: impl Fn(String) + Clone + Send + 'static,
        handshake: impl FnOnce(Channel) -> Handshake,
    ) -> Result<(Self, T)> {
        let mut relay = Relay::default();
        relay.add(stderr, on_line.clone());
        let mut stdout = BufReader::new(stdout);
        let connecting =
            async { handshake(transport::connect(&read_address(&mut stdout).await?).await?).await };
        let reply = tokio::select! {
            reply = tokio::time::timeout(timeout, connecting) => reply.unwrap_or_else(|_| {
                Err(err!("it did not answer its handshake within {} s", timeout.as_secs_f64())
                    .hint("if it is only slow, raise PURLIN_PLUGIN_START_TIMEOUT; otherwise reinstall it"))
            }),
            _ = process.exit() => Err(Error::new("it ended")),
        };
        let mut error = match reply {
            Ok(reply) => {
                relay.add(stdout, on_line);
                return Ok((Self::new(process, relay), reply));
            }
            Err(error) => error,
        };
        if let Ok(Ok(status)) = tokio::time::timeout(EXIT_WAIT, process.exit()).await {
            error = err!("it ended before its handshake, with {status}");
        }
        process.kill().await;
        relay.drain().await;
        Err(error)
    }

    /// Interrupts it and gives it time, as Pulumi does. What it has left in the background then lives on.
    pub async fn dismiss(&self) {
        self.process.stop(GRACE).await;
        self.process.release();
        self.shut_down().await;
    }

    /// Returns once the rest of its output has been passed on.
    pub async fn shut_down(&self) {
        self.process.kill().await;
        let relay = std::mem::take(&mut *lock(&self.relay));
        relay.drain().await;
    }
}

async fn read_address(stdout: &mut BufReader<ChildStdout>) -> Result<String> {
    let mut line = Vec::new();
    stdout.take(1024).read_until(b'\n', &mut line).await?;
    let line = String::from_utf8_lossy(&line);
    let port: u16 =
        line.trim().parse().map_err(|_| err!("it printed {:?} where its port should be", line.trim()))?;
    Ok(format!("127.0.0.1:{port}"))
}
