//! Whether a package runs on Pulumi's plugin or on Terraform's provider. Neither reads the other's state.

use std::collections::{BTreeMap, HashMap};

use purlin_core::program::PluginChoice;
use purlin_core::provider::{INTERNAL, PluginKind, PluginSpec};
use purlin_core::urn::package_of;
use purlin_core::{Diagnostic, Error, Record, Result, Snapshot, Value, err};
use purlin_terraform::{Installed, Lock, PROVENANCE, PluginPin, has_terraform_state};

use crate::discovery::{Download, Found, Search};

/// Pulumi's plugin of this name is not built on Terraform's provider, and has other types.
const KUBERNETES: &str = "kubernetes";

#[derive(Clone)]
pub enum Choice {
    Pulumi(Found),
    Terraform(Installed),
}

/// What made a stack's resources, by package.
#[derive(Clone, Default)]
pub struct RecordedPlugins(BTreeMap<String, RecordedPlugin>);

#[derive(Clone)]
enum RecordedPlugin {
    Pulumi,
    Terraform { namespace: Option<String> },
    Both,
}

impl RecordedPlugins {
    /// A provider without resources binds the stack to nothing.
    pub fn of(snapshot: &Snapshot) -> Self {
        let providers = snapshot.records.iter().filter(|record| record.type_token.is_provider());
        let makers: HashMap<_, _> =
            providers.map(|record| (record.as_provider(), maker_of(record))).collect();
        let pending = snapshot.pending.iter().map(|operation| &operation.record);
        let mut recorded_plugins = BTreeMap::new();
        for record in snapshot.records.iter().chain(pending).filter(|record| record.has_object()) {
            let maker = record.provider.as_ref().and_then(|provider| makers.get_key_value(provider));
            let Some((provider, maker)) = maker else { continue };
            // An update by Pulumi rewrites the provider's record, and leaves those of unchanged objects.
            let unmarked = RecordedPlugin::Terraform { namespace: None };
            let is_unmarked = matches!(maker, RecordedPlugin::Pulumi) && has_terraform_state(&record.outputs);
            let maker = if is_unmarked { &unmarked } else { maker };
            let package = package_of(provider.urn.type_name()).to_owned();
            let known = recorded_plugins.entry(package).or_insert_with(|| maker.clone());
            if std::mem::discriminant(known) != std::mem::discriminant(maker) {
                *known = RecordedPlugin::Both;
            }
        }
        Self(recorded_plugins)
    }

    pub fn has(&self, package: &str) -> bool {
        self.0.contains_key(package)
    }

    /// A provider may move to another namespace, so this is allowed. It may also be a stranger's of the same name.
    pub(crate) fn notice_other_source(&self, package: &str, installed: &Installed) -> Option<Diagnostic> {
        let Some(RecordedPlugin::Terraform { namespace: Some(old) }) = self.0.get(package) else {
            return None;
        };
        let new = installed.namespace.as_ref().filter(|new| *new != old)?;
        let message = format!(
            "this stack's `{package}` resources were made by the provider from {old}, and now go to the one from {new}"
        );
        let hint = "if that is not meant, correct the source in Purlin.yaml or Purlin.lock";
        Some(Diagnostic::warning(message).hint(hint))
    }
}

fn maker_of(provider: &Record) -> RecordedPlugin {
    let internal = provider.inputs.get(INTERNAL).and_then(Value::as_object);
    let Some(provenance) = internal.and_then(|internal| internal.get(PROVENANCE)) else {
        return RecordedPlugin::Pulumi;
    };
    let namespace = provenance.as_object().and_then(|fields| fields.get("namespace")?.scalar_text());
    RecordedPlugin::Terraform { namespace }
}

/// The stack decides, then the project and its lock, and then what is installed. Only then is Pulumi's plugin downloaded. It blocks.
pub fn choose(
    spec: &PluginSpec,
    recorded_plugins: &RecordedPlugins,
    pulumi: &Search,
    terraform: &purlin_terraform::Search,
    download: Option<Download<'_>>,
) -> Result<Choice> {
    let package = &spec.package;
    crate::discovery::check_package_name(package)?;
    crate::discovery::check_package_name(spec.plugin())?;
    let (mut pinned, plugin_pin) = (spec.clone(), terraform.lock.plugins.get(package));
    if let Some(PluginPin { source, version }) = plugin_pin.filter(|_| spec.choice.version.is_none()).cloned()
    {
        pinned.choice.fill_from(&PluginChoice { version, download_url: source, ..PluginChoice::default() });
    }
    let obtain = || pulumi.obtain(&pinned, download).map(Choice::Pulumi);
    let (bound, namespace) = match recorded_plugins.0.get(package) {
        None => (None, None),
        Some(RecordedPlugin::Pulumi) => (Some(PluginKind::Pulumi), None),
        Some(RecordedPlugin::Terraform { namespace }) => (Some(PluginKind::Terraform), namespace.as_deref()),
        Some(RecordedPlugin::Both) => {
            return Err(err!(
                "the stack has `{package}` resources from both Pulumi's plugin and Terraform's provider"
            )
            .hint("remove those of one kind with `purlin state delete`, and import them again"));
        }
    };
    let setting = terraform.settings.get(package);
    if let Some((bound, setting)) = bound.zip(setting).filter(|(bound, setting)| *bound != setting.kind) {
        return Err(err!("Purlin.yaml asks for {} for `{package}`, but this stack's resources were made by {bound}", setting.kind)
            .at(setting.site.clone())
            .hint("a stack keeps its kind of provider: remove the setting, or import the resources into a new stack"));
    }
    let why = |error: Error| match bound {
        Some(kind) => error.context(format!("this stack's `{package}` resources were made by {kind}")),
        None => error,
    };
    let find_terraform = || terraform.find(package, namespace, spec.choice.version.as_deref());
    let install = format!("`purlin plugin install terraform NAMESPACE/{package}`");
    let locked = terraform.is_locked(package).then_some(PluginKind::Terraform);
    let locked =
        locked.or(plugin_pin.map(|_| PluginKind::Pulumi)).filter(|_| !pulumi.requires_pulumi_plugin(spec));
    // The SDK of Pulumi's plugin always names its version.
    let is_for_pulumis = |installed: &Installed| {
        let own = installed.version.as_ref().map(ToString::to_string);
        let named = spec.choice.version.as_deref().filter(|_| package == KUBERNETES && bound.is_none());
        named.is_some_and(|named| Some(named.trim_start_matches('v')) != own.as_deref())
    };
    match bound.or(setting.map(|setting| setting.kind)).or(locked) {
        Some(PluginKind::Pulumi) => obtain().map_err(why),
        Some(PluginKind::Terraform) => match (find_terraform().map_err(why)?, setting) {
            (Some(installed), _) if !is_for_pulumis(&installed) => Ok(Choice::Terraform(installed)),
            (Some(_), None) => obtain(),
            (Some(_), Some(setting)) => Err(err!(
                "the program is written for Pulumi's `{package}` plugin, whose types Terraform's provider does not have"
            )
            .at(setting.site.clone())
            .hint("remove this setting; if Terraform's is meant, name no version in the program")),
            (None, _) => {
                let is_declared = setting.is_some_and(|setting| setting.source.is_some()) || locked.is_some();
                let command = if is_declared { "`purlin plugin install`" } else { &install };
                Err(why(err!("terraform-provider-{package} is missing")
                    .hint(format!("run {command}, or add its folder to PURLIN_PLUGIN_PATH"))))
            }
        },
        None if pulumi.requires_pulumi_plugin(spec) => obtain(),
        // The kind must not depend on the version, of which one program can ask for several.
        None if pulumi.has(package) => obtain().map_err(|error| {
            let choose = format!("choose Terraform's provider with `providers.{package}` in Purlin.yaml");
            with_alternative(error, &choose)
        }),
        None => match terraform.find_unasked(package, spec.choice.version.as_deref())? {
            Some(installed) if is_for_pulumis(&installed) => obtain(),
            Some(installed) => Ok(Choice::Terraform(installed)),
            None => obtain().map_err(|missing| match find_terraform() {
                Ok(Some(installed)) if is_for_pulumis(&installed) => missing,
                Ok(Some(installed)) => {
                    let (label, setting) = (installed.label(), format!("`providers: {{{package}: terraform}}`"));
                    with_alternative(missing, &format!("use Terraform's copy of {label}, with {setting} in Purlin.yaml"))
                }
                _ => {
                    let neither = missing.each(|diagnostic| {
                        diagnostic.message += &format!(", and there is no terraform-provider-{package}")
                    });
                    with_alternative(neither, &format!("get Terraform's with {install}"))
                }
            }),
        },
    }
}

impl Choice {
    /// Records it for the other machines. False for what is no release, such as a plugin on `PATH`.
    pub(crate) fn pin(&self, spec: &PluginSpec, lock: &mut Lock) -> bool {
        match self {
            Self::Terraform(installed) => lock.pin(&spec.package, installed),
            Self::Pulumi(Found { version: Some(version), .. }) if spec.choice.parameters.is_none() => {
                let release = PluginPin {
                    source: spec.choice.download_url.clone(),
                    version: Some(version.to_string()),
                };
                let pin = if spec.choice.version.is_none() { release } else { PluginPin::default() };
                lock.plugins.insert(spec.package.clone(), pin);
                true
            }
            Self::Pulumi(_) => false,
        }
    }
}

fn with_alternative(error: Error, alternative: &str) -> Error {
    error.each(|diagnostic| {
        let both = diagnostic.hint.take().map(|hint| format!("{hint}; or {alternative}"));
        diagnostic.hint = Some(both.unwrap_or_else(|| alternative.to_owned()));
    })
}
