//! The providers that the stack's config describes, for resources that name none.

use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use purlin_core::program::{PluginChoice, Registration, Role};
use purlin_core::{Properties, Result, TypeToken, Urn, Value, err, lock};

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
            let name = plugin_choice::default_name(choice);
            let once =
                lock(&self.extras.default_providers).entry(format!("{package} {name}")).or_default().clone();
            let register = || async {
                let mut registration = Registration::new(TypeToken::provider(package)?, name, Role::Managed);
                registration.inputs = self.package_config(package);
                registration.options.plugin = choice.clone();
                Ok(self.register(registration).await?.urn)
            };
            once.get_or_init(register).await.clone()
        }
        .boxed()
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

    fn package_config(&self, package: &str) -> Properties {
        // Dynamic providers run the user's own code, which may read any config value.
        let is_dynamic = matches!(package, "pulumi-python" | "pulumi-nodejs");
        let config = self.run.config.iter().filter_map(|(key, setting)| {
            let name = if is_dynamic { key } else { key.strip_prefix(package)?.strip_prefix(':')? };
            Some((name.to_owned(), Value::from(setting.text.as_str()).secret_if(setting.secret)))
        });
        config.collect()
    }
}
