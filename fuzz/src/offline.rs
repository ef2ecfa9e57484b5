//! A backend with no environments, keys or stacks.

use std::sync::{Arc, LazyLock};

use purlin_config::StoredKey;
use purlin_core::json::Cipher;
use purlin_core::{Error, Properties, Result, StackRef};
use purlin_environments::{Catalog, EnvironmentHost, Environments, StackConsumer};
use purlin_platform::Variables;
use purlin_store::{Folder, Store};

pub static ENVIRONMENTS: LazyLock<Environments> = LazyLock::new(|| Environments {
    catalog: Catalog::new(Store::Folder(Folder::new(
        concat!(env!("CARGO_MANIFEST_DIR"), "/no-backend").into(),
    ))),
    surroundings: Box::new(Nothing),
    variables: Variables(Default::default()),
    user: "fuzzer".into(),
});

struct Nothing;

impl EnvironmentHost for Nothing {
    fn create_key(&self) -> Result<StoredKey> {
        Err(Error::new("there is no key"))
    }

    fn open_key(&self, _: &StoredKey) -> Result<Arc<dyn Cipher>> {
        Err(Error::new("there is no key"))
    }

    fn open_key_quietly(&self, _: &StoredKey) -> Option<Arc<dyn Cipher>> {
        None
    }

    fn stack_outputs(&self, _: &StackRef) -> Result<Properties> {
        Err(Error::new("there is no stack"))
    }

    fn stack_exists(&self, _: &StackRef) -> Result<bool> {
        Ok(false)
    }

    fn stack_consumers(&self) -> Result<Vec<StackConsumer>> {
        Ok(Vec::new())
    }
}
