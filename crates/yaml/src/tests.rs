//! Runs each project in `cases` against a fake engine, and compares what it asks for and reports with a snapshot.
//!
//! In a case, `x-stack-values` has the stack's config, and `x-preview` makes the run a preview.

use std::path::Path;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use purlin_config::Project;
use purlin_core::config::ConfigValue;
use purlin_core::hook::NamedHook;
use purlin_core::identity::{Facts, Location};
use purlin_core::json::{self, Secrets};
use purlin_core::program::{
    Certainty, Fault, Invocation, InvokeTransform, Monitor, Options, Program, ProgramContext, Registered,
    Registration, Role, Transform,
};
use purlin_core::provider::{Host, PluginSpec, Provider, Seed};
use purlin_core::schema::Schema;
use purlin_core::value::properties;
use purlin_core::{Diagnostic, Event, Events, Kind, Properties, Record, Result, StackRef, Urn, Value, lock};
use purlin_launch::{Codebase, Machine};

use crate::Yaml;

#[tokio::test]
async fn each_case_matches_its_snapshot() {
    let cases = Path::new(env!("CARGO_MANIFEST_DIR")).join("cases");
    let mut settings = insta::Settings::clone_current();
    settings.set_snapshot_path(&cases);
    settings.set_prepend_module_to_snapshot(false);
    settings.set_omit_expression(true);
    let _bound = settings.bind_to_scope();
    for entry in cases.read_dir().unwrap() {
        let path = entry.unwrap().path();
        let file = if path.is_dir() { path.join("Pulumi.yaml") } else { path.clone() };
        if file.extension().is_some_and(|extension| extension == "yaml") {
            let transcript = check(&file).await.replace(cases.to_str().unwrap(), "cases");
            insta::assert_snapshot!(path.file_stem().unwrap().to_str().unwrap(), transcript);
        }
    }
}

/// Returns the program's requests and diagnostics, in order.
async fn check(file: &Path) -> String {
    let project = Project::load(file).unwrap();
    let engine = Arc::new(FakeEngine { context: context(&project), lines: Mutex::default() });
    let listener = engine.clone();
    let events = Events::new(move |event| {
        if let Event::Diagnostic(diagnostic) = event {
            listener.report(diagnostic);
        }
    });
    let machine = Machine {
        plugin_verbosity: 0,
        debugged: Vec::new(),
        plugins: Default::default(),
        ambient: Vec::new(),
        scratch: Default::default(),
        start_timeout: Default::default(),
        exported: Vec::new(),
    };
    let codebase = Codebase::of_project(&project, machine).unwrap();
    match (Yaml { codebase, host: engine.clone(), events: events.clone() }).run(engine.clone()).await {
        Ok(()) => {}
        Err(Fault::Error(error)) => events.error(error),
        Err(Fault::Stopped) => engine.write("stopped".into()),
    }
    lock(&engine.lines).join("\n").replace("urn:pulumi:dev::demo::", "")
}

fn context(Project { document, .. }: &Project) -> ProgramContext {
    let config = document.entries_of(&document.root, "x-stack-values").unwrap().iter().map(|entry| {
        let text = entry.value.text().unwrap().into();
        (format!("demo:{}", entry.key), ConfigValue { text, ..ConfigValue::default() })
    });
    ProgramContext {
        stack: StackRef::new("demo", "dev").unwrap(),
        config: config.collect(),
        parallel: 1,
        preview: document.root.get("x-preview").is_some(),
        debug: false,
        defaults: Arc::default(),
        looks_ahead: false,
        is_shared_stack: false,
    }
}

/// Its resources echo their inputs and add an `arn`. Its one function, `lab:shout`, puts `text` into capitals.
struct FakeEngine {
    context: ProgramContext,
    lines: Mutex<Vec<String>>,
}

impl FakeEngine {
    fn write(&self, line: String) {
        lock(&self.lines).push(line);
    }

    fn report(&self, Diagnostic { severity, message, site, hint, .. }: Diagnostic) {
        self.write(format!("{severity:?}: {message}"));
        if let Some(site) = site {
            let (line, column) = site.line_and_column();
            let quoted = if site.quotable { site.line().trim() } else { "(not shown)" };
            self.write(format!("  {line}:{column}  {quoted}"));
        }
        if let Some(hint) = hint {
            self.write(format!("  hint: {hint}"));
        }
    }

    fn write_values(&self, values: &Properties) {
        for (key, value) in values {
            let dependencies = value.all_dependencies();
            let from = String::from_iter(dependencies.iter().map(|urn| format!(" <- {}", urn.name())));
            self.write(format!("  {key} = {}{from}", show(value)));
        }
    }

    /// Leaves out the options that have their defaults.
    fn write_options(&self, options: &Options) {
        macro_rules! write_fields {
            ($($field:ident)*) => {$(
                let shown = format!("{:?}", options.$field);
                if shown != format!("{:?}", Options::default().$field) {
                    self.write(format!("  option {}: {shown}", stringify!($field)));
                }
            )*};
        }
        write_fields!(depends_on provider providers plugin env_var_mappings aliases import_id protect);
        write_fields!(retain_on_delete deleted_with delete_before_replace ignore_changes replace_on_changes);
        write_fields!(replace_with replacement_trigger hide_diffs additional_secret_outputs timeouts);
    }
}

fn show(value: &Value) -> String {
    let shown = match &value.kind {
        Kind::Unknown => "unknown".into(),
        Kind::Array(items) => format!("[{}]", Vec::from_iter(items.iter().map(show)).join(", ")),
        Kind::Object(fields) => {
            let fields = fields.iter().map(|(key, field)| format!("{key}: {}", show(field)));
            format!("{{{}}}", Vec::from_iter(fields).join(", "))
        }
        _ => json::encode(value, Secrets::Shown).unwrap().to_string(),
    };
    if value.secret { format!("secret({shown})") } else { shown }
}

#[async_trait]
impl Monitor for FakeEngine {
    fn context(&self) -> ProgramContext {
        self.context.clone()
    }

    async fn register(&self, registration: Registration) -> Result<Registered, Fault> {
        let Registration { type_token, name, role, parent, inputs, options, .. } = registration;
        let urn = Urn::new(&self.context.stack, parent.as_ref(), type_token.as_str(), &name);
        self.write(format!("register {urn} as {role:?}"));
        self.write_values(&inputs);
        self.write_options(&options);
        let mut outputs = inputs;
        if self.context.preview && role == Role::Managed {
            return Ok(Registered { urn, id: None, outputs, certainty: Certainty::Predicted });
        }
        outputs.insert("arn".into(), format!("lab:{name}").into());
        if type_token.as_str() == "pulumi:pulumi:StackReference" {
            let key = Value::from("s3cr3t").secret_if(true);
            outputs.insert("outputs".into(), properties([("key", key)]).into());
        }
        Ok(Registered { urn, id: Some(format!("{name}-1")), outputs, certainty: Certainty::Actual })
    }

    async fn register_outputs(&self, _: Urn, outputs: Properties) -> Result<(), Fault> {
        self.write("outputs".into());
        self.write_values(&outputs);
        Ok(())
    }

    async fn invoke(&self, invocation: Invocation) -> Result<Option<Properties>, Fault> {
        let Invocation { token, arguments, provider, plugin, .. } = invocation;
        if token == "pulumi:pulumi:getResource" {
            return Ok(None);
        }
        self.write(format!("invoke {token}"));
        self.write_values(&arguments);
        self.write_options(&Options { provider, plugin, ..Options::default() });
        Ok(Some(properties([("text", arguments["text"].as_str().unwrap().to_uppercase().into())])))
    }

    async fn halted(&self) {
        std::future::pending().await
    }

    async fn call(&self, _: Invocation) -> Result<Option<Properties>, Fault> {
        unreachable!()
    }

    async fn exists(&self, _: Invocation, _: Option<String>) -> Result<Option<bool>, Fault> {
        unreachable!()
    }

    fn add_stack_transform(&self, _: Arc<dyn Transform>) {
        unreachable!()
    }

    fn add_invoke_transform(&self, _: Arc<dyn InvokeTransform>) {
        unreachable!()
    }

    fn add_hook(&self, _: NamedHook) -> Result<()> {
        unreachable!()
    }

    fn note_logged_error(&self) {
        unreachable!()
    }
}

#[async_trait]
impl Host for FakeEngine {
    fn new_id(&self) -> String {
        unreachable!("only the engine asks")
    }

    fn now(&self) -> std::time::SystemTime {
        unreachable!("only the engine asks")
    }

    async fn schema(&self, spec: &PluginSpec) -> Result<Option<Arc<Schema>>> {
        let lab = Schema::parse(include_str!("../cases/lab.json"))?;
        Ok((spec.package == "lab").then(|| Arc::new(lab)))
    }

    async fn launch(&self, _: &PluginSpec) -> Result<Arc<dyn Provider>> {
        unreachable!()
    }

    async fn hash_assets(&self, _: &mut Properties) -> Result<()> {
        unreachable!()
    }

    fn seed(&self) -> Result<Seed> {
        unreachable!()
    }

    fn identify(&self, _: &Record) -> Facts {
        unreachable!()
    }

    fn locate(&self, _: &Record) -> Location {
        unreachable!()
    }
}
