//! Construct and Call, during which the plugin is a program too.

use std::sync::Arc;

use purlin_core::program::{Monitor, Registration};
use purlin_core::redact::Redactor;
use purlin_core::stack::ORGANIZATION;
use purlin_core::{Properties, Result, Urn, Value};
use purlin_monitor::MonitorServer;
use purlin_monitor::unopened::PlaceholderGuard;
use purlin_proto::transport::Port;
use purlin_proto::wire::{self, Accepts};
use purlin_proto::{options, rpc};

use super::{Plugin, replies};

impl Plugin {
    pub(super) async fn construct_remotely(
        &self,
        component: Registration,
        monitor: Arc<dyn Monitor>,
    ) -> Result<(Urn, Properties)> {
        let (context, accepts) = (monitor.context(), self.accepts_in_components());
        let given = options::to_wire(&component.options, accepts);
        let request = rpc::ConstructRequest {
            organization: ORGANIZATION.into(),
            project: context.stack.project.clone(),
            stack: context.stack.name.clone(),
            config: context.config_texts(),
            config_secret_keys: context.secret_keys(),
            dry_run: context.preview,
            parallel: context.parallel_as_i32(),
            monitor_endpoint: self.gateway_address(monitor).await?,
            accepts_output_values: true,
            r#type: component.type_token.to_string(),
            name: component.name,
            parent: options::text(&component.parent),
            inputs: Some(wire::encode(&component.inputs, accepts)),
            input_dependencies: options::dependencies_of(&component.inputs),
            protect: given.protect,
            providers: given.providers,
            dependencies: given.depends_on,
            additional_secret_outputs: given.additional_secret_outputs,
            custom_timeouts: given.custom_timeouts,
            deleted_with: given.deleted_with,
            delete_before_replace: given.delete_before_replace,
            ignore_changes: given.ignore_changes,
            replace_on_changes: given.replace_on_changes,
            retain_on_delete: given.retain_on_delete,
            resource_hooks: given.hooks,
            replace_with: given.replace_with,
            aliases: given.aliases,
            replacement_trigger: given.replacement_trigger,
        };
        let reply = self.call(self.client().construct(request)).await?;
        let mut outputs = wire::decode(reply.state)?;
        options::attach_dependencies(&mut outputs, reply.state_dependencies)?;
        Ok((Urn::parse(&reply.urn)?, outputs))
    }

    pub(super) async fn call_method(
        &self,
        token: &str,
        arguments: &Properties,
        monitor: Arc<dyn Monitor>,
    ) -> Result<Properties> {
        let context = monitor.context();
        let request = rpc::CallRequest {
            organization: ORGANIZATION.into(),
            project: context.stack.project.clone(),
            stack: context.stack.name.clone(),
            config: context.config_texts(),
            config_secret_keys: context.secret_keys(),
            dry_run: context.preview,
            parallel: context.parallel_as_i32(),
            monitor_endpoint: self.gateway_address(monitor).await?,
            accepts_output_values: true,
            tok: token.into(),
            args: Some(wire::encode(arguments, self.accepts_in_components())),
            arg_dependencies: options::dependencies_of(arguments),
        };
        let reply = self.call(self.client().call(request)).await?;
        replies::check_failures(reply.failures)?;
        let mut results = wire::decode(reply.r#return)?;
        options::attach_dependencies(&mut results, reply.return_dependencies)?;
        // Python's SDK returns a method's secrets unmarked, unless purlin has started it from source.
        let may_have_lost_marks =
            !self.abilities().runs_from_source && !results.values().any(Value::contains_secret);
        if may_have_lost_marks && arguments.values().any(Value::contains_secret) {
            for result in results.values_mut() {
                result.secret = true;
            }
        }
        let mut given = Redactor::default();
        for argument in arguments.values() {
            given.learn_from(argument);
        }
        for result in results.values_mut() {
            result.walk_mut(&mut |value| {
                value.secret |= value.as_str().is_some_and(|text| given.redact(text).is_some())
            });
        }
        Ok(results)
    }

    fn accepts_in_components(&self) -> Accepts {
        let abilities = self.abilities();
        Accepts { secrets: true, references: true, outputs: abilities.takes_outputs, ..abilities.accepts }
    }

    async fn gateway_address(&self, monitor: Arc<dyn Monitor>) -> Result<String> {
        Ok(match &mut *self.gateway.lock().await {
            Some(open) => open.address().to_owned(),
            closed => {
                let monitor = PlaceholderGuard::new(monitor, false);
                closed
                    .insert(MonitorServer::open(Port::bind()?, monitor, self.events.clone())?)
                    .address()
                    .to_owned()
            }
        })
    }
}
