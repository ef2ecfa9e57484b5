//! What the stack's config says of a package today.

use purlin_core::{Properties, Record, Value};
use purlin_planner::credentials;

use super::Providers;

impl Providers {
    pub fn package_config(&self, package: &str) -> Properties {
        // Dynamic providers run the user's own code, which may read any config value.
        let is_dynamic = matches!(package, "pulumi-python" | "pulumi-nodejs");
        let config = self.run.config.iter().filter_map(|(key, setting)| {
            let name = if is_dynamic { key } else { key.strip_prefix(package)?.strip_prefix(':')? };
            Some((name.to_owned(), Value::from(setting.text.as_str()).secret_if(setting.secret)))
        });
        config.collect()
    }

    /// A stored default provider signs in as the config says today, since its own credentials may have been revoked.
    pub(super) fn with_todays_credentials(&self, stored: &Record) -> Record {
        let mut record = stored.clone();
        if stored.type_token.is_provider() && stored.urn.is_default_provider() {
            credentials::renew(&mut record.inputs, &self.package_config(stored.type_token.package()));
        }
        record
    }
}
