//! The providers that the stack's config describes, for resources that name none.

use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use purlin_core::program::{PluginChoice, Registration, Role};
use purlin_core::{Result, TypeToken, Urn, err, lock};

use super::Registrar;
use crate::plugin_choice;
use crate::state::RunResult;

const DISABLE_DEFAULTS: &str = "pulumi:disable-default-providers";

impl Registrar {
    /// Registers the provider that the stack's configuration describes, once for each package and version.
    pub(super) fn default_provider<'a>(
        self: &'a Arc<Self>,
        package: &'a str,
        choice: &'a PluginChoice,
    ) -> BoxFuture<'a, RunResult<Urn>> {
        async move {
            self.allow_default(package)?;
            let mut choice = choice.clone();
            self.fill_in_required(package, &mut choice).await?;
            let name = plugin_choice::default_name(&choice);
            let once =
                lock(&self.extras.default_providers).entry(format!("{package} {name}")).or_default().clone();
            let register = || async {
                let mut registration = Registration::new(TypeToken::provider(package)?, name, Role::Managed);
                registration.inputs = self.providers.package_config(package);
                registration.options.plugin = choice.clone();
                Ok(self.register(registration).await?.urn)
            };
            once.get_or_init(register).await.clone()
        }
        .boxed()
    }

    /// A request that names no version gets the plugin of the SDK that the program has installed.
    pub(super) async fn fill_in_required(&self, package: &str, choice: &mut PluginChoice) -> RunResult {
        if choice.version.is_none() && choice.parameters.is_none() {
            choice.fill_from(&self.run.unless_halted(self.run.host.required(package)).await?);
        }
        Ok(())
    }

    fn allow_default(&self, package: &str) -> Result<()> {
        let Some(setting) = self.run.config.get(DISABLE_DEFAULTS).filter(|_| package != "pulumi") else {
            return Ok(());
        };
        let disabled: Vec<String> = serde_json::from_str(&setting.text).map_err(|_| {
            err!("{DISABLE_DEFAULTS} must be a list of package names").hint(r#"for example ["aws"] or ["*"]"#)
        })?;
        if disabled.iter().any(|name| name == package || name == "*") {
            return Err(err!("the default provider for `{package}` is disabled by {DISABLE_DEFAULTS}")
                .hint("give each of its resources and functions a provider with the `provider` option"));
        }
        Ok(())
    }
}
