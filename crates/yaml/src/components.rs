//! The `components` section as a package, which runs in this process.

use std::sync::Arc;

use async_trait::async_trait;
use purlin_config::declaration::{ConfigType, Declaration};
use purlin_core::program::{Fault, Monitor, Registration, Role};
use purlin_core::provider::{Check, Failure, Host, Intent, Lookup, Object, Plan, Proposal, Provider};
use purlin_core::schema::{ResourceSpec, Schema, Table, TypeSpec};
use purlin_core::{Error, Events, Properties, Record, Result, Urn, Value, err, json, suggest};
use purlin_launch::Codebase;

use crate::ast::Component;
use crate::config::{self, Scope};
use crate::evaluate::{self, Frame};
use crate::{Yaml, read};

pub struct Components(Yaml);

impl Components {
    pub fn new(codebase: Codebase, host: Arc<dyn Host>, events: Events) -> Self {
        Self(Yaml { codebase: Codebase { is_plugin: true, ..codebase }, host, events })
    }

    pub async fn schema(&self, package: &str) -> Result<Schema> {
        let (_, template, problems) = read(&self.0.codebase, None, &self.0.events).await?;
        Error::gather(problems)?;
        let token_of = |component: &Component| format!("{package}:index:{}", component.name);
        let specs: Vec<_> =
            template.components.iter().map(|component| (token_of(component), describe(component))).collect();
        let tokens = specs.iter().map(|(token, _)| token.clone()).collect();
        let load = move |token: &str| {
            Ok(specs.iter().find(|(known, _)| known == token).map(|(_, spec)| spec.clone()))
        };
        Ok(Schema { resources: Table::new(tokens, load), ..Schema::default() })
    }
}

#[async_trait]
impl Provider for Components {
    async fn construct(
        &self,
        mut registration: Registration,
        monitor: Arc<dyn Monitor>,
    ) -> Result<(Urn, Properties), Fault> {
        let Yaml { codebase, events, .. } = &self.0;
        let (document, template, mut problems) = read(codebase, None, events).await?;
        let name = registration.type_token.as_str().rsplit(':').next().unwrap_or_default();
        let hint =
            suggest::near_or_all(name, template.components.iter().map(|component| component.name.as_str()));
        let missing = || err!("{} has no component `{name}`", document.file.name).maybe_hint(hint);
        let Component { template, .. } =
            template.components.into_iter().find(|component| component.name == name).ok_or_else(missing)?;

        let mut scope = bind(&template.config, &registration.inputs, &mut problems);
        events.learn_secrets(scope.values());
        scope.extend(config::builtin_scope(codebase, &monitor.context()));
        let program =
            self.0.prepare(document, template, &scope, &monitor.context().defaults, problems).await?;
        for input in program.template.config.iter().filter(|input| input.secret) {
            if let Some(value) = registration.inputs.get_mut(&input.name) {
                value.secret = true;
            }
        }
        registration.role = Role::Component;
        registration.transforms.clear();
        let owner = monitor.register(registration).await?.urn;
        let frame = Frame { scope, owner: owner.clone(), folder: &codebase.folder };
        Ok((owner, evaluate::run(&program, frame, monitor.as_ref(), events).await?))
    }

    async fn check(&self, _: Check<'_>) -> Result<Properties> {
        Err(only_components())
    }

    async fn plan(&self, _: Proposal<'_>) -> Result<Plan> {
        Err(only_components())
    }

    async fn predict(&self, _: Proposal<'_>, _: &Plan) -> Result<Object> {
        Err(only_components())
    }

    async fn apply(&self, _: Proposal<'_>, _: &Plan, _: &Intent) -> Result<Object, Failure> {
        Err(only_components().into())
    }

    async fn delete(&self, _: &Record, _: &Intent) -> Result<(), Failure> {
        Err(only_components().into())
    }

    async fn read(&self, _: Lookup<'_>) -> Result<Option<Object>> {
        Err(only_components())
    }

    async fn invoke(&self, _: &str, _: &Properties, _: bool) -> Result<Properties> {
        Err(only_components())
    }
}

fn only_components() -> Error {
    Error::new("a package that is written in YAML has nothing but components")
        .hint("register it as a remote component")
}

/// Gives each declared input its value or its default.
fn bind(declared: &[Declaration], given: &Properties, problems: &mut Vec<Error>) -> Scope {
    let names = || declared.iter().map(|input| input.name.as_str());
    for (key, value) in given {
        if !value.is_null() && names().all(|name| name != key) {
            let error = err!("the component has no input `{key}`");
            problems.push(error.maybe_hint(suggest::near_or_all(key, names())).property(key));
        }
    }
    let value_of = |input: &Declaration| {
        let value = given.get(&input.name).filter(|value| !value.is_null()).cloned();
        let value = value.or_else(|| json::decode(default_of(input)?).ok());
        let value = value.unwrap_or_else(|| {
            problems.push(err!("the component's required input `{}` is missing", input.name));
            Value::unknown()
        });
        (input.name.clone(), value.secret_if(input.secret))
    };
    declared.iter().map(value_of).collect()
}

fn default_of(input: &Declaration) -> Option<serde_json::Value> {
    serde_json::from_str(&input.default_as_typed()?.to_json()).ok()
}

fn describe(Component { template, .. }: &Component) -> ResourceSpec {
    let input = |input: &Declaration| {
        let spec = type_of(input.expected.as_ref());
        (input.name.clone(), TypeSpec { secret: input.secret, default: default_of(input), ..spec })
    };
    let required = template.config.iter().filter(|input| input.default.is_none());
    ResourceSpec {
        is_component: true,
        input_properties: template.config.iter().map(input).collect(),
        required_inputs: required.map(|input| input.name.clone()).collect(),
        properties: template.outputs.iter().map(|(name, _)| (name.clone(), TypeSpec::default())).collect(),
        ..ResourceSpec::default()
    }
}

fn type_of(declared: Option<&ConfigType>) -> TypeSpec {
    let named = |name: &str| TypeSpec { r#type: Some(name.into()), ..TypeSpec::default() };
    match declared {
        None => TypeSpec::default(),
        Some(ConfigType::String) => named("string"),
        Some(ConfigType::Integer | ConfigType::Number) => named("number"),
        Some(ConfigType::Boolean) => named("boolean"),
        Some(ConfigType::Object) => named("object"),
        Some(ConfigType::List(item)) => {
            TypeSpec { items: Some(Box::new(type_of(item.as_deref()))), ..named("array") }
        }
    }
}
