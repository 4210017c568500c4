//! The OpenAPI 3.1 document.

use greenflag_events::Topic;
use serde_json::{Map, Value, json};

use crate::routes::{Content, Route};

/// Moves a schema's definitions to the document's components, where its references then point.
fn hoist(schema: &schemars::Schema, components: &mut Map<String, Value>) -> Value {
    let text = schema.as_value().to_string().replace("#/$defs/", "#/components/schemas/");
    let mut schema: Map<String, Value> = serde_json::from_str(&text).unwrap_or_default();
    schema.remove("$schema");
    if let Some(Value::Object(definitions)) = schema.remove("$defs") {
        components.extend(definitions);
    }
    schema.into()
}

fn reference(topic: Topic) -> Value {
    json!({"$ref": format!("#/components/schemas/topic.{topic}")})
}

fn content(content: &Content, route: &Route, components: &mut Map<String, Value>) -> Option<Value> {
    let any_event =
        || json!({"anyOf": route.topics.iter().copied().map(reference).collect::<Vec<_>>()});
    Some(match content {
        Content::Nothing => return None,
        Content::Event(topic) => json!({"application/json": {"schema": reference(*topic)}}),
        Content::EventLines => json!({"application/x-ndjson": {"schema": any_event()}}),
        Content::Json(schema) => json!({"application/json": {"schema": hoist(schema, components)}}),
        Content::Report => json!({"application/octet-stream": {}}),
    })
}

fn operation(route: &Route, components: &mut Map<String, Value>) -> Value {
    let names: Vec<&str> = route.topics.iter().map(|topic| topic.name()).collect();
    let mut parameters = Vec::from_iter((!names.is_empty()).then(
        || json!({"name": "topic", "in": "path", "required": true, "schema": {"enum": names}}),
    ));
    let query = route.query.as_ref().map(|schema| hoist(schema, components)).unwrap_or_default();
    for (name, schema) in query["properties"].as_object().into_iter().flatten() {
        let is_required =
            query["required"].as_array().is_some_and(|required| required.contains(&json!(name)));
        parameters
            .push(json!({"name": name, "in": "query", "required": is_required, "schema": schema}));
    }
    let refusal = json!({"application/json": {"schema": {"type": "object", "properties": {"error": {"type": "string"}}}}});
    let roles: Vec<String> = route.roles.iter().map(ToString::to_string).collect();
    let mut operation = json!({
        "summary": route.summary,
        "description": format!("Needs the role {}.", roles.join(" or ")),
        "parameters": parameters,
        "responses": {"default": {"description": "A refusal. After 408, 429, 503 or 504 the request may be repeated.", "content": refusal}},
    });
    match content(&route.gives, route, components) {
        Some(content) => {
            operation["responses"]["200"] = json!({"description": "Done.", "content": content})
        }
        None => operation["responses"]["204"] = json!({"description": "Done."}),
    }
    if let Some(content) = content(&route.takes, route, components) {
        operation["requestBody"] = json!({"required": true, "description": format!("At most {} bytes.", route.max_bytes), "content": content});
    }
    operation
}

pub fn document(routes: &[Route]) -> Value {
    let (mut paths, mut schemas) = (json!({}), Map::new());
    for topic in Topic::ALL {
        let schema = hoist(&topic.schema(), &mut schemas);
        schemas.insert(format!("topic.{topic}"), schema);
    }
    for route in routes {
        paths[route.path][route.method] = operation(route, &mut schemas);
    }
    json!({
        "openapi": "3.1.0",
        "info": {"title": "greenflag", "version": env!("CARGO_PKG_VERSION")},
        "security": [{"token": []}],
        "paths": paths,
        "components": {"schemas": schemas, "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
    })
}
