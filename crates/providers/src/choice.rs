//! Whether a package runs on Pulumi's plugin or on Terraform's provider. Neither reads the other's state.

use std::collections::{BTreeMap, HashMap};

use purlin_core::provider::{INTERNAL, PluginKind, PluginSpec};
use purlin_core::{Diagnostic, Error, Record, Result, Snapshot, Value, err};
use purlin_terraform::{Installed, PROVENANCE};

use crate::discovery::{Download, Found, Search};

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
            let maker = record.provider.as_ref().and_then(|provider| makers.get(provider));
            let Some(maker) = maker else { continue };
            let package = record.type_token.package().to_owned();
            let known = recorded_plugins.entry(package).or_insert_with(|| maker.clone());
            if std::mem::discriminant(known) != std::mem::discriminant(maker) {
                *known = RecordedPlugin::Both;
            }
        }
        Self(recorded_plugins)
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

/// The stack decides, then the project, and then what is installed. Only then is Pulumi's plugin downloaded. It blocks.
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
    let obtain = || pulumi.obtain(spec, download).map(Choice::Pulumi);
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
    match bound.or(setting.map(|setting| setting.kind)) {
        Some(PluginKind::Pulumi) => obtain().map_err(why),
        Some(PluginKind::Terraform) => {
            find_terraform().map_err(why)?.map(Choice::Terraform).ok_or_else(|| {
                let has_source = setting.is_some_and(|setting| setting.source.is_some());
                let is_declared = has_source || terraform.is_locked(package);
                let command = if is_declared { "`purlin plugin install`" } else { &install };
                why(err!("terraform-provider-{package} is missing")
                    .hint(format!("run {command}, or add its folder to PURLIN_PLUGIN_PATH")))
            })
        }
        None if pulumi.requires_pulumi_plugin(spec) => obtain(),
        // The kind must not depend on the version, of which one program can ask for several.
        None if pulumi.has(package) => obtain().map_err(|error| {
            let choose = format!("choose Terraform's provider with `providers.{package}` in Purlin.yaml");
            with_alternative(error, &choose)
        }),
        None => match find_terraform()? {
            Some(installed) => Ok(Choice::Terraform(installed)),
            None => obtain().map_err(|missing| {
                let neither = missing.each(|diagnostic| {
                    diagnostic.message += &format!(", and there is no terraform-provider-{package}")
                });
                with_alternative(neither, &format!("get Terraform's with {install}"))
            }),
        },
    }
}

fn with_alternative(error: Error, alternative: &str) -> Error {
    error.each(|diagnostic| {
        let both = diagnostic.hint.take().map(|hint| format!("{hint}; or {alternative}"));
        diagnostic.hint = Some(both.unwrap_or_else(|| alternative.to_owned()));
    })
}
