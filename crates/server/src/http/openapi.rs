//! The route table as an OpenAPI document.

use purlin_core::version::VERSION;
use serde_json::{Map, Value as Json, json};
use utoipa::openapi::path::ParameterIn;
use utoipa::{IntoParams, ToSchema};

use super::{Access, Interface, routes};
use crate::refusal::Refusal;

/// One operation, and the schemas of all so far.
#[derive(Default)]
pub struct Description {
    operation: Json,
    parameters: Vec<Json>,
    schemas: Map<String, Json>,
}

impl Description {
    /// Returns a reference to it.
    pub fn schema<T: ToSchema>(&mut self) -> Json {
        let mut schemas = vec![(T::name().into_owned(), T::schema())];
        T::schemas(&mut schemas);
        self.schemas.extend(schemas.into_iter().map(|(name, schema)| (name, json!(schema))));
        json!({ "$ref": format!("#/components/schemas/{}", T::name()) })
    }

    pub fn query<T: IntoParams>(&mut self) {
        self.parameters
            .extend(T::into_params(|| Some(ParameterIn::Query)).iter().map(|parameter| json!(parameter)));
    }

    pub fn takes(&mut self, content_type: &str, schema: Json) {
        self.operation["requestBody"] = json!({ "content": { content_type: { "schema": schema } } });
    }

    pub fn gives(&mut self, status: u16, content: Option<(&str, Json)>) {
        self.operation["responses"][status.to_string()] = answer("Done", content);
    }
}

fn answer(description: &str, content: Option<(&str, Json)>) -> Json {
    let mut answer = json!({ "description": description });
    if let Some((content_type, schema)) = content {
        answer["content"] = json!({ content_type: { "schema": schema } });
    }
    answer
}

/// The console's pages are only listed, under `x-pages`.
pub fn document() -> Json {
    let (mut description, mut paths, mut pages) = (Description::default(), json!({}), Vec::new());
    let refusal = answer("Refused", Some(("application/json", description.schema::<Refusal>())));
    for route in routes() {
        let (path, method) = (route.path.replace("{*", "{"), route.method.as_str().to_lowercase());
        if route.face != Interface::Api {
            pages.push(json!({ "method": method, "path": path, "access": route.access.to_string() }));
            continue;
        }
        let names = path.split('/').filter_map(|part| part.strip_prefix('{')?.strip_suffix('}'));
        description.parameters =
            names.map(|name| json!({ "name": name, "in": "path", "required": true, "schema": { "type": "string" } })).collect();
        description.operation = json!({ "summary": route.summary, "x-access": route.access.to_string(), "responses": { "default": refusal } });
        (route.describe)(&mut description);
        description.operation["parameters"] = std::mem::take(&mut description.parameters).into();
        if route.access == Access::Public {
            description.operation["security"] = json!([]);
        }
        paths[path][method] = description.operation.take();
    }
    // Answers may gain fields, and some extend a request's type.
    let mut schemas = json!(description.schemas);
    let all = schemas.as_object_mut().into_iter().flat_map(|all| all.values_mut());
    for schema in all.filter_map(Json::as_object_mut) {
        schema.retain(|keyword, value| keyword != "additionalProperties" || *value != false);
    }
    json!({
        "openapi": "3.1.0",
        "info": { "title": "purlin", "version": VERSION },
        "security": [{ "token": [] }],
        "paths": paths,
        "components": {
            "schemas": schemas,
            "securitySchemes": { "token": { "type": "http", "scheme": "bearer" } },
        },
        "x-pages": pages,
    })
}
