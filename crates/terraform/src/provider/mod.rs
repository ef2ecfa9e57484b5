//! The `Provider` trait in terms of Terraform's calls.

mod apply;
mod assets;
mod autoname;
mod changes;
mod check;
mod config;
mod contract;
mod doubts;
mod ignore;
mod imported;
mod inputs;
mod order;
mod overwritten;
mod plan;
mod propose;
mod read;
mod stored;
mod timeouts;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock};

pub use assets::WriteAsset;
use async_trait::async_trait;
use prost::Message;
use purlin_core::identity::Location;
use purlin_core::provider::{
    CHECKSUMS, Check, Diff, Failure, Intent, Lookup, Object, Plan, Proposal, Provider,
};
use purlin_core::schema::short_token;
use purlin_core::value::properties;
use purlin_core::{Error, Events, Properties, PropertyPath, ProviderRef, Record, Result, Urn, Value, err};
use purlin_proto::terraform::{ClientCapabilities, DynamicValue, Empty};

use self::assets::Assets;
pub use self::stored::{has_terraform_state, stored_identity};
use crate::aws;
use crate::cty::Cty;
use crate::memo::Question;
use crate::package::{Definition, Package, Sort};
use crate::plugin::{Call, Plugin};
use crate::runner::Starter;
use crate::shape::Type;
use crate::values::{self, Inward, Outward};

/// Marks the provider records of a stack that runs on Terraform providers.
pub const PROVENANCE: &str = "terraform";

/// Pulumi's plugins cannot read what is stored here. Pulumi stops at a checksum that is no text, and quotes its key.
const NOT_FOR_PULUMI: &str = "this stack runs on Terraform's providers, so deploy it with purlin";

const CAPABILITIES: Option<ClientCapabilities> =
    Some(ClientCapabilities { write_only_attributes_allowed: true });

pub struct Adapter {
    package: Arc<Package>,
    starter: Starter,
    assets: Assets,
    events: Events,
    /// Set when the provider is configured.
    configured_with: OnceLock<Properties>,
    scope: OnceLock<Question>,
    /// Digests of the settings: today's, and those of the last update.
    settings: OnceLock<String>,
    earlier_settings: OnceLock<String>,
    /// What `check` took out of each resource's inputs, so that only the provider gets it.
    write_only: Mutex<HashMap<Urn, Vec<(PropertyPath, Value)>>>,
}

/// What says which of an object's outputs are secret, and which stand for assets.
#[derive(Clone, Copy)]
struct Origin<'a> {
    inputs: &'a Properties,
    old_outputs: Option<&'a Properties>,
}

impl<'a> Origin<'a> {
    fn of(Proposal { prior, wanted }: Proposal<'a>) -> Self {
        Self { inputs: &wanted.inputs, old_outputs: prior.map(|prior| &prior.outputs) }
    }
}

#[async_trait]
impl Provider for Adapter {
    fn provenance(&self) -> Properties {
        let namespace = self.package.installed.namespace.as_deref();
        let fields = Properties::from_iter(namespace.map(|name| ("namespace".to_owned(), Value::from(name))));
        properties([(PROVENANCE, fields.into())])
    }

    async fn check_config(&self, check: Check<'_>) -> Result<Properties> {
        if let Some(old) = check.old_inputs {
            _ = self.earlier_settings.set(config::digest(old));
        }
        let mut config = self.complete_config(check.inputs)?;
        config.insert(CHECKSUMS.into(), properties([(NOT_FOR_PULUMI, true.into())]).into());
        Ok(config)
    }

    async fn diff_config(&self, Proposal { prior, wanted }: Proposal<'_>) -> Result<Diff> {
        Ok(prior.map(|prior| self.compare_config(&prior.inputs, &wanted.inputs)).unwrap_or_default())
    }

    fn moves_with_config(&self, wanted: &Record) -> Result<bool> {
        self.follows_config(wanted)
    }

    fn conceal(&self, urn: &Urn, inputs: &mut Properties) {
        if let Ok(definition) = self.resource(urn) {
            values::mark_sensitive(&definition.r#type, inputs);
            self.events.learn_secrets(inputs.values());
            self.set_aside_write_only(urn, &definition, inputs);
        }
    }

    async fn configure(&self, reference: &ProviderRef, config: &Properties) -> Result<()> {
        self.send_config(&reference.urn, config).await
    }

    async fn check(&self, check: Check<'_>) -> Result<Properties> {
        self.check_inputs(check).await
    }

    async fn plan(&self, proposal: Proposal<'_>) -> Result<Plan> {
        self.plan_change(proposal).await
    }

    async fn predict(&self, proposal: Proposal<'_>, plan: &Plan) -> Result<Object> {
        let planned = plan::Planned::of(plan)?;
        let outputs = self.outputs(&planned.definition, &planned.after.state, Origin::of(proposal));
        // An id, even one that is known ahead, would tell the program that the object can be looked up.
        Ok(Object::new(None, outputs))
    }

    async fn apply(&self, proposal: Proposal<'_>, plan: &Plan, _: &Intent) -> Result<Object, Failure> {
        self.carry_out(proposal, plan::Planned::of(plan)?).await
    }

    async fn delete(&self, record: &Record, _: &Intent) -> Result<(), Failure> {
        self.remove(record).await
    }

    async fn read(&self, lookup: Lookup<'_>) -> Result<Option<Object>> {
        self.look_up(lookup).await
    }

    async fn locate_account(&self) -> Result<Location> {
        match self.configured_with.get() {
            Some(config) if self.package.name == aws::PACKAGE => aws::locate_account(self, config).await,
            _ => Ok(Location::default()),
        }
    }

    async fn invoke(&self, token: &str, arguments: &Properties, _: bool) -> Result<Properties> {
        self.read_data_source(token, arguments).await
    }

    async fn cancel(&self) {
        if let Some(plugin) = self.starter.running() {
            // A provider that cannot stop is simply given up on.
            _ = plugin.call::<_, Empty>(Call::Stop, Empty {}).await;
        }
    }
}

impl Adapter {
    pub fn new(package: Arc<Package>, starter: Starter, write_asset: WriteAsset, events: Events) -> Self {
        Self {
            package,
            starter,
            assets: Assets::new(write_asset),
            events,
            configured_with: OnceLock::new(),
            scope: OnceLock::new(),
            settings: OnceLock::new(),
            earlier_settings: OnceLock::new(),
            write_only: Mutex::default(),
        }
    }

    async fn plugin(&self) -> Result<&Plugin> {
        self.starter.plugin().await.map(Arc::as_ref)
    }

    /// Reuses an earlier reply to the same request, if there is one. The returned closure keeps this reply for reuse.
    async fn consult<Q, R>(&self, call: Call, request: Q) -> Result<(R, impl FnOnce())>
    where
        Q: Message + 'static,
        R: Message + Default + 'static,
    {
        let (memo, question) =
            (self.starter.memo(), self.scope.get().map(|scope| Question::within(scope, call, &request)));
        let (reply, fresh) = match question.and_then(|question| memo.recall(&question)) {
            Some(reply) => (reply, None),
            None => {
                let reply: R = self.plugin().await?.call(call, request).await?;
                let fresh = question.map(|question| (question, reply.encode_to_vec()));
                (reply, fresh)
            }
        };
        let keep = move || {
            if let Some((question, reply)) = fresh {
                memo.keep(question, reply);
            }
        };
        Ok((reply, keep))
    }

    fn resource(&self, urn: &Urn) -> Result<Arc<Definition>> {
        self.package.require(Sort::Resource, urn.type_name())
    }

    fn config(&self, token: &str, definition: &Definition, inputs: &Properties) -> Result<Cty> {
        let mut place_asset = |asset: &Value, secret| self.assets.place(asset, secret);
        Inward::new(&short_token(token), &self.package.label, &mut place_asset)
            .convert(&definition.r#type, inputs)
    }

    fn outputs(&self, definition: &Definition, state: &Cty, origin: Origin<'_>) -> Properties {
        let recall_asset = |path: &str| self.assets.recall(path, origin.inputs);
        let mut outputs = Outward { recall_asset: &recall_asset }.convert(&definition.r#type, state);
        values::mark_derived(&definition.r#type, origin.inputs, &mut outputs);
        if let Some(config) = self.configured_with.get() {
            values::mark_from_config(config, &mut outputs);
        }
        if let Some(old) = origin.old_outputs {
            values::mark_unchanged(old, &mut outputs);
        }
        outputs
    }

    fn decode(&self, wire: Option<&DynamicValue>, expected: &Type) -> Result<Cty> {
        Cty::from_wire(wire, expected)
            .map_err(|error| self.fault(&format!("sent a value that does not fit its schema: {error}")))
    }

    fn fault(&self, what: &str) -> Error {
        err!("{} {what}", self.package.label)
            .hint("this is a fault in the provider: try another version, and report it to its makers")
    }
}
