//! The names of the variables that purlin reads.

pub const ACCESS_TOKEN: &str = "PULUMI_ACCESS_TOKEN";
pub const ALLOW_HTTP: &str = "PURLIN_ALLOW_HTTP";
pub const BACKEND_URL: &str = "PULUMI_BACKEND_URL";
pub const CONTINUE_ON_ERROR: &str = "PULUMI_CONTINUE_ON_ERROR";
pub const CREDENTIALS_PATH: &str = "PULUMI_CREDENTIALS_PATH";
pub const DATABASE: &str = "PURLIN_DATABASE";
/// From a worker: a JSON map for the history.
pub const FACTS: &str = "PURLIN_FACTS";
pub const GZIP: [&str; 2] = ["PULUMI_DIY_BACKEND_GZIP", "PULUMI_SELF_MANAGED_STATE_GZIP"];
pub const IGNORE_AMBIENT_PLUGINS: &str = "PULUMI_IGNORE_AMBIENT_PLUGINS";
pub const LEASE_SECONDS: &str = "PURLIN_LEASE_SECONDS";
pub const MASTER_KEY: &str = "PURLIN_MASTER_KEY";
pub const OIDC_CLIENT_SECRET: &str = "PURLIN_OIDC_CLIENT_SECRET";
/// Followed by the name of any flag, in capitals and with underscores.
pub const OPTION_PREFIX: &str = "PULUMI_OPTION_";
pub const OWN_ACCESS_TOKEN: &str = "PURLIN_ACCESS_TOKEN";
pub const PARALLEL: &str = "PULUMI_PARALLEL";
pub const PASSPHRASE: &str = "PULUMI_CONFIG_PASSPHRASE";
pub const PASSPHRASE_FILE: &str = "PULUMI_CONFIG_PASSPHRASE_FILE";
pub const PLUGIN_PATH: &str = "PURLIN_PLUGIN_PATH";
pub const PLUGIN_START_TIMEOUT: &str = "PURLIN_PLUGIN_START_TIMEOUT";
pub const PULUMI_HOME: &str = "PULUMI_HOME";
pub const REGISTRY: &str = "PURLIN_REGISTRY";
/// From a worker: where to say why the run has failed.
pub const RESULT_FILE: &str = "PURLIN_RESULT_FILE";
pub const RUN_PROGRAM: &str = "PULUMI_RUN_PROGRAM";
/// From a worker: what this run has to guard in its sandbox.
pub const SANDBOX: &str = "PURLIN_SANDBOX";
pub const SECRETS_PROVIDER: &str = "PURLIN_SECRETS_PROVIDER";
pub const SIGNING_KEY: &str = "PURLIN_SIGNING_KEY";
pub const SKIP_CONFIRMATIONS: &str = "PULUMI_SKIP_CONFIRMATIONS";
pub const STACK: &str = "PULUMI_STACK";
pub const TF_CLI_CONFIG_FILE: &str = "TF_CLI_CONFIG_FILE";
pub const TF_PLUGIN_CACHE_DIR: &str = "TF_PLUGIN_CACHE_DIR";
pub const ZSTD: &str = "PULUMI_DIY_BACKEND_ZSTD";
