//! A tool's input schema in the form that every provider takes.
//!
//! One schema that a provider refuses fails every request, whichever tool the model wants. The
//! result may allow more than the original, against which the engine checks each call.

use std::collections::HashSet;

use serde_json::{Map, Value, json};

use crate::json::{items, strings};

/// What providers refuse at the root.
const NOT_AT_ROOT: &[&str] =
    &["$schema", "$ref", "allOf", "anyOf", "oneOf", "not", "if", "then", "else", "enum", "const"];
/// Bounds the work on references that loop or fan out.
const MAX_BRANCHES: usize = 256;

/// The result is an object with `"type": "object"` and an object of `properties`.
pub(super) fn adapt(original: &Value) -> Value {
    let mut branches_left = MAX_BRANCHES;
    let Shape { properties, required } = Shape::of(original, original, &mut branches_left);
    let mut root = original.as_object().cloned().unwrap_or_default();
    root.retain(|key, _| !NOT_AT_ROOT.contains(&key.as_str()));
    root.insert("type".into(), "object".into());
    root.insert("properties".into(), properties.into());
    if required.is_empty() {
        root.shift_remove("required");
    } else {
        root.insert("required".into(), required.into());
    }
    let mut adapted = Value::Object(root);
    let flattened = adapted.clone();
    repair_schema(&mut adapted, &flattened);
    adapted
}

/// The parameters of a schema, gathered from all its branches.
#[derive(Default)]
struct Shape {
    properties: Map<String, Value>,
    required: Vec<String>,
}

impl Shape {
    fn of(schema: &Value, root: &Value, branches_left: &mut usize) -> Self {
        let Some(left) = branches_left.checked_sub(1) else { return Self::default() };
        *branches_left = left;
        let mut shape = Self {
            properties: schema["properties"].as_object().cloned().unwrap_or_default(),
            required: strings(&schema["required"]).map(Into::into).collect(),
        };
        for part in target(schema, root).into_iter().chain(items(&schema["allOf"])) {
            let part = Self::of(part, root, branches_left);
            shape.add(part.properties, "allOf");
            shape.required.extend(part.required);
        }
        let conditional = schema.get("if").map(|_| vec![&schema["then"], &schema["else"]]);
        let unions = ["anyOf", "oneOf"].map(|keyword| items(&schema[keyword]).iter().collect());
        for branches in unions.into_iter().chain(conditional) {
            let branches = branches.into_iter().map(|branch| Self::of(branch, root, branches_left));
            let mut either = branches.reduce(Self::or).unwrap_or_default();
            // A branch only narrows a parameter that the schema itself describes.
            either.properties.retain(|name, _| !shape.properties.contains_key(name));
            shape.properties.extend(either.properties);
            shape.required.extend(either.required);
        }
        let mut seen = HashSet::new();
        shape.required.retain(|name| seen.insert(name.clone()));
        shape
    }

    fn or(mut self, other: Self) -> Self {
        self.required.retain(|name| other.required.contains(name));
        self.add(other.properties, "anyOf");
        self
    }

    /// Two different schemas for one parameter are joined under `combinator`.
    fn add(&mut self, properties: Map<String, Value>, combinator: &str) {
        for (name, schema) in properties {
            let known = self.properties.entry(name).or_insert_with(|| schema.clone());
            if *known == schema {
                continue;
            }
            match known.get_mut(combinator).and_then(Value::as_array_mut) {
                Some(joined) if joined.contains(&schema) => {}
                Some(joined) => joined.push(schema),
                None => *known = json!({combinator: [known.take(), schema]}),
            }
        }
    }
}

/// Repairs what providers refuse at any depth: `true` for a schema, an array without `items`, and a
/// reference that leads nowhere.
fn repair_schema(schema: &mut Value, root: &Value) {
    if *schema == true {
        *schema = json!({});
    }
    let is_dangling = schema["$ref"].is_string() && target(schema, root).is_none();
    let is_array = schema["type"] == "array" || strings(&schema["type"]).any(|it| it == "array");
    let Value::Object(keywords) = schema else { return };
    if is_dangling {
        keywords.shift_remove("$ref");
    }
    if is_array {
        keywords.entry("items").or_insert_with(|| json!({}));
    }
    for (keyword, value) in keywords {
        match (keyword.as_str(), value) {
            (
                "properties" | "patternProperties" | "$defs" | "definitions",
                Value::Object(named),
            ) => {
                named.values_mut().for_each(|schema| repair_schema(schema, root));
            }
            ("allOf" | "anyOf" | "oneOf" | "prefixItems" | "items", Value::Array(listed)) => {
                listed.iter_mut().for_each(|schema| repair_schema(schema, root));
            }
            ("additionalProperties", Value::Bool(_)) => {}
            ("items" | "additionalProperties", schema) => repair_schema(schema, root),
            _ => {}
        }
    }
}

/// What the schema's `$ref` points to, if that is inside `root`.
fn target<'a>(schema: &Value, root: &'a Value) -> Option<&'a Value> {
    root.pointer(schema["$ref"].as_str()?.strip_prefix('#')?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_ordinary_schema_is_unchanged() {
        let schema = json!({"type": "object", "additionalProperties": false, "required": ["enum"],
            "properties": {"enum": {"anyOf": [{"$ref": "#/$defs/a"}], "default": {"type": "array"}}},
            "$defs": {"a": {"type": "string"}}});
        assert_eq!(adapt(&schema).to_string(), schema.to_string());
    }

    #[test]
    fn a_root_that_is_no_object_schema_becomes_one() {
        let endless = json!({"$ref": "#", "allOf": [{"$ref": "#"}, {"$ref": "#"}]});
        let malformed = json!({"type": ["object", "null"], "properties": 1, "required": null});
        for schema in [json!(null), json!(true), json!({}), json!([]), malformed, endless] {
            assert_eq!(adapt(&schema), json!({"type": "object", "properties": {}}), "{schema}");
        }
    }

    #[test]
    fn alternatives_offer_every_parameter_and_require_the_shared_ones() {
        let branch = |mode: &str, own: &str| json!({"properties": {"mode": {"const": mode}, own: {}}, "required": ["mode", own]});
        let schema = json!({"oneOf": [branch("a", "x"), branch("b", "y"), branch("c", "x")]});
        let modes = json!({"anyOf": [{"const": "a"}, {"const": "b"}, {"const": "c"}]});
        let properties = json!({"mode": modes, "x": {}, "y": {}});
        assert_eq!(
            adapt(&schema),
            json!({"type": "object", "properties": properties, "required": ["mode"]})
        );
    }

    #[test]
    fn parts_are_merged_and_conditions_require_nothing() {
        let base = json!({"properties": {"a": {"type": "string"}}, "required": ["a"]});
        let condition = json!({"if": {"required": ["a"]}, "then": {"properties": {"b": {}}, "required": ["b"]}});
        let schema = json!({"$ref": "#/$defs/base", "$defs": {"base": base}, "allOf": [condition, {"required": ["a"]}]});
        let expected = json!({"type": "object", "$defs": {"base": base}, "required": ["a"],
            "properties": {"a": {"type": "string"}, "b": {}}});
        assert_eq!(adapt(&schema), expected);
    }

    #[test]
    fn faults_below_the_root_are_mended() {
        let schema = json!({"anyOf": [{"properties": {
            "any": true,
            "rows": {"type": "array", "items": {"type": ["array", "null"]}},
            "moved": {"$ref": "#/anyOf/0/properties/rows", "description": "d"}}}]});
        let expected = json!({
            "any": {},
            "rows": {"type": "array", "items": {"type": ["array", "null"], "items": {}}},
            "moved": {"description": "d"}});
        assert_eq!(adapt(&schema)["properties"], expected);
    }
}
