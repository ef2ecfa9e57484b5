//! `--attach-debugger`: starts a program or a plugin so that it waits for a debugger, and says where.

use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::time::Duration;

use purlin_core::{Diagnostic, Event, Events, Result};
use purlin_proto::process::Launch;
use serde_json::{Value as Json, json};

use crate::{Codebase, Language, Machine, node};

const POLL: Duration = Duration::from_millis(50);
const MOST_POLLS: usize = 1200;

impl Machine {
    /// `plugin` is `None` for the program.
    pub fn debugs(&self, plugin: Option<&str>) -> bool {
        self.debugged.iter().any(|target| match (target.as_str(), plugin) {
            ("all", _) | ("program", None) | ("plugins", Some(_)) => true,
            (target, name) => name.is_some() && target.strip_prefix("plugin:") == name,
        })
    }
}

impl Codebase {
    /// Returns `launch` as it is, unless the user has asked to debug this code.
    pub fn under_debugger(
        &self,
        plugin: Option<&str>,
        mut launch: Launch,
        events: &Events,
    ) -> Result<Launch> {
        if !self.machine.debugs(plugin) {
            return Ok(launch);
        }
        let address = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?;
        let (listen, host, port) = (address.to_string(), address.ip().to_string(), address.port());
        let mut config = match self.language() {
            Language::Python => {
                let debugpy =
                    ["-u", "-Xfrozen_modules=off", "-m", "debugpy", "--listen", &listen, "--wait-for-client"];
                // The first argument is `-u`, which must stay ahead of the module.
                launch.args.splice(..1, debugpy.map(Into::into));
                json!({"type": "python", "connect": {"host": host, "port": port}, "justMyCode": true})
            }
            Language::Node if node::takes_preloads(self) => {
                launch.args.insert(0, format!("--inspect-brk={listen}").into());
                json!({"type": "node", "port": port, "continueOnAttach": true, "skipFiles": ["<node_internals>/**"]})
            }
            Language::Go => {
                let delve = self.tool("dlv", "install Delve, Go's debugger")?.program;
                let program = std::mem::replace(&mut launch.program, delve).into_os_string();
                let options = ["exec", "--headless", "--api-version=2", "--log-dest=2", "--listen", &listen];
                launch.args.splice(..0, options.map(Into::into).into_iter().chain([program, "--".into()]));
                json!({"type": "go", "mode": "remote", "host": host, "port": port})
            }
            _ => {
                let message =
                    format!("no debugger can be attached to the runtime `{}`", self.project.runtime);
                events.say(Diagnostic::warning(message));
                return Ok(launch);
            }
        };
        let name = plugin.map_or("the program".into(), |name| format!("the `{name}` plugin"));
        (config["name"], config["request"]) = (format!("purlin: {name}").into(), "attach".into());
        tokio::spawn(announce(address, name, config, events.clone()));
        Ok(launch)
    }
}

/// An editor attaches as soon as it is told, so this waits until the port is open.
async fn announce(address: SocketAddr, name: String, config: Json, events: Events) {
    // A connection would count as the debugger's.
    for _ in 0..MOST_POLLS {
        tokio::time::sleep(POLL).await;
        if purlin_platform::sockets::is_listened_on(address) {
            events.send(Event::Debuggable(config));
            return events
                .say(Diagnostic::info(format!("Waiting for a debugger to attach to {name}, at {address}")));
        }
    }
}
