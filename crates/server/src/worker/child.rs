//! A run of purlin, with nothing of the worker's but what it is handed.
//!
//! It is interrupted through its standard input: once for each line, and once at the end, which is also what the
//! worker's death looks like. Unlike a signal, that gets through `sudo` and into a container.

use std::ffi::OsString;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use purlin_platform::processes::{Group, Orphans, merge_output};
use purlin_platform::sandbox::Sandbox;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::Command;
use tokio::sync::watch;

use super::transcript::Transcript;
use crate::app::blocking;
use crate::deployments::progress::KILLING_CANCELS;
use crate::refusal::{Refusal, Result};

const MAX_LINE: u64 = 64 << 10;
/// Something that it has started may keep the pipe open.
const LAST_WORDS: Duration = Duration::from_secs(2);

pub struct Ending {
    /// `None` after a signal.
    pub code: Option<i32>,
    pub reason: Option<String>,
}

impl Ending {
    pub fn succeeded(self) -> Result<()> {
        let reason = match self.code {
            Some(0) => return Ok(()),
            Some(code) => self.reason.unwrap_or_else(|| format!("purlin exited with {code}")),
            None => "purlin was killed".into(),
        };
        Err(Refusal::fault(reason))
    }
}

/// Returns the exit code. `stops` counts the requests to stop.
pub async fn run(
    words: &[OsString],
    folder: &Path,
    variables: Vec<(String, OsString)>,
    sandbox: Option<Sandbox>,
    transcript: &Transcript,
    mut stops: watch::Receiver<i64>,
) -> Result<Option<i32>> {
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]).current_dir(folder).env_clear().envs(variables).stdin(Stdio::piped());
    if let Some(sandbox) = sandbox {
        command = blocking(move || Ok(sandbox.confine(&mut command).map(|()| command)?)).await?;
    }
    let mut output = BufReader::new(merge_output(&mut command)?);
    let (mut child, group) = Group::spawn(&mut command, Orphans::LiveOn)
        .map_err(|error| Refusal::fault(format!("cannot run {}: {error}", words[0].display())))?;
    drop(command);
    let mut input = child.stdin.take();

    let listening = async {
        let mut line = Vec::new();
        while (&mut output).take(MAX_LINE).read_until(b'\n', &mut line).await.is_ok_and(|length| length > 0) {
            transcript.add(&String::from_utf8_lossy(&std::mem::take(&mut line)));
        }
    };
    let stopping = async {
        for count in 1..=KILLING_CANCELS {
            _ = stops.wait_for(|stops| *stops >= count).await.map(drop);
            if let Some(input) = input.as_mut()
                && count < KILLING_CANCELS
            {
                _ = input.write_all(b"\n").await;
            }
        }
        group.kill();
        std::future::pending().await
    };
    let status = {
        let mut listening = std::pin::pin!(futures_util::future::maybe_done(listening));
        let status = tokio::select! {
            status = child.wait() => status?,
            never = async { tokio::join!(&mut listening, stopping).1 } => never,
        };
        group.kill();
        _ = tokio::time::timeout(LAST_WORDS, listening).await;
        status
    };
    Ok(status.code())
}
