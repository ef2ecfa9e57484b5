//! One run of a program, from its first declaration to its last word.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::process::ExitCode;
use std::rc::Rc;

use crate::bindings::Package;
use crate::context::Scope;
use crate::protocol::messages::{Log, Parameterization, RegisterPackage, Severity};
use crate::protocol::{Engine, Remote};
use crate::{Config, Context, Error, Output, Resource, Result, tasks};

/// Tells purlin that the error has been logged.
const REPORTED: u8 = 32;

pub(crate) struct Session {
    pub engine: Rc<dyn Engine>,
    pub stack: String,
    pub is_preview: bool,
    pub config: Config,
    pub scopes: RefCell<Vec<Rc<Scope>>>,
    /// The URNs of resources that have no object yet.
    pub unborn: RefCell<BTreeSet<String>>,
    /// A resource has failed, and the run has gone on under `--continue-on-error`.
    pub has_failure: Cell<bool>,
    package_references: RefCell<BTreeMap<&'static str, Output<String>>>,
}

/// Runs the program, and waits for all that it has declared. Return its result from `main`.
///
/// Nothing is sent before `program` has returned, so if it fails nothing changes.
#[must_use = "return this from `main`"]
pub fn run(program: impl FnOnce(&Context) -> Result) -> ExitCode {
    let ended = tasks::block_on(async {
        let (monitor, config) = (variable("PULUMI_MONITOR")?, config()?);
        let engine = Rc::new(Remote::connect(&monitor, &variable("PULUMI_ENGINE")?).await?);
        let session = Session::new(
            engine.clone(),
            variable("PULUMI_STACK")?,
            variable("PULUMI_DRY_RUN")? == "true",
            config,
        );
        let Err(error) = session.play(program).await else { return Ok(ExitCode::SUCCESS) };
        let last_word =
            Log { severity: Severity::Error as i32, message: with_causes(&error), urn: String::new() };
        engine.log(last_word).await.map(|()| REPORTED.into()).map_err(|_| error)
    });
    ended.unwrap_or_else(|error| {
        eprintln!("error: {}", with_causes(&error));
        ExitCode::FAILURE
    })
}

fn variable(name: &str) -> Result<String> {
    std::env::var(name).map_err(|_| format!("{name} is not set: run this program with `purlin up`").into())
}

fn config() -> Result<Config> {
    Ok(Config {
        project: variable("PULUMI_PROJECT")?,
        texts: serde_json::from_str(&variable("PULUMI_CONFIG")?)?,
        secret_keys: serde_json::from_str(&variable("PULUMI_CONFIG_SECRET_KEYS")?)?,
    })
}

fn with_causes(error: &Error) -> String {
    let chain = std::iter::successors(Some(&**error), |error| error.source());
    chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}

impl Session {
    pub fn new(engine: Rc<dyn Engine>, stack: String, is_preview: bool, config: Config) -> Rc<Self> {
        let (scopes, unborn, has_failure, package_references) = Default::default();
        Rc::new(Self { engine, stack, is_preview, config, scopes, unborn, has_failure, package_references })
    }

    /// purlin deletes what was not declared only if this reaches its end.
    pub async fn play<T>(self: &Rc<Self>, program: impl FnOnce(&Context) -> Result<T>) -> Result<T> {
        let returned = program(&Context::within(self, Resource::root(self)))?;
        tasks::settled().await?;
        for scope in self.scopes.take().iter().rev() {
            self.engine.register_outputs(scope.outputs().await?).await?;
        }
        if self.has_failure.get() {
            return Err(
                "nothing is deleted, since a `map` on a failed resource may have others to declare".into()
            );
        }
        self.engine.finish().await.map(|()| returned)
    }

    /// Empty unless a plugin makes the package from parameters.
    pub async fn package_reference(&self, package: &'static Package) -> String {
        let Some((plugin, plugin_version, parameter)) = package.parameterization else {
            return String::new();
        };
        let register = || {
            let own = Parameterization {
                name: package.name.into(),
                version: package.version.into(),
                value: parameter.into(),
            };
            let (engine, request) = (
                self.engine.clone(),
                RegisterPackage {
                    name: plugin.into(),
                    version: plugin_version.into(),
                    download_url: package.download_url.into(),
                    parameterization: Some(own),
                },
            );
            Output::new(()).map_async(async move |()| engine.register_package(request).await)
        };
        let reference =
            self.package_references.borrow_mut().entry(package.name).or_insert_with(register).clone();
        reference.state().await.value.clone().unwrap_or_default()
    }
}
