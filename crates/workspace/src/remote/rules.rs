//! A stack's protection and schedule, which the server keeps by name, and which follow a rename.

use purlin_cloud::server::{Server, with_json};
use purlin_core::{Context, Result, StackRef};
use reqwest::Method;
use serde_json::Value as Json;

pub struct Rules<'a> {
    server: &'a Server,
    stack: Json,
}

impl<'a> Rules<'a> {
    pub fn of(server: &'a Server, stack: &StackRef) -> Result<Self> {
        Ok(Self { server, stack: server.get(&format!("stacks/{}", stack.label()), &[])? })
    }

    pub fn takes_deployments_only(&self) -> bool {
        self.stack["protection"]["deploymentsOnly"] == true
    }

    /// Adds this stack's protection to the new name's. That works before the new stack exists.
    pub fn protect(&self, successor: &StackRef) -> Result<()> {
        let mut demands = self.stack["protection"].as_object().cloned().unwrap_or_default();
        demands.retain(|_, is_set| *is_set == true);
        if demands.is_empty() { Ok(()) } else { self.put(successor, "protection", &demands.into()) }
    }

    pub fn schedule(&self, successor: &StackRef) -> Result<()> {
        self.put(successor, "schedule", &self.stack["schedule"])
    }

    fn put(&self, successor: &StackRef, part: &str, value: &Json) -> Result<()> {
        let request = self.server.request(Method::PUT, &format!("stacks/{}/{part}", successor.label()), &[]);
        let sent = self.server.send(with_json(request, value)?, true);
        sent.map(drop).with_context(|| format!("cannot give {} the stack's {part}", successor.label()))
    }
}
