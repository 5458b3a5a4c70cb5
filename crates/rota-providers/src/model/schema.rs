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
/// Keywords that old drafts gave a boolean.
const ONCE_BOOLEAN: &[&str] = &["required", "exclusiveMinimum", "exclusiveMaximum"];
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
    // The second pass finds the references that led into a tuple.
    for _ in 0..2 {
        let root = adapted.clone();
        repair_schema(&mut adapted, &root);
    }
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

/// Repairs what providers refuse at any depth: `true` for a schema, an array without `items`, a
/// reference that leads nowhere, and the forms of drafts before 2020-12.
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
    keywords.retain(|name, value| !(value.is_boolean() && ONCE_BOOLEAN.contains(&name.as_str())));
    rewrite_tuple(keywords);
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
            ("allOf" | "anyOf" | "oneOf" | "prefixItems", Value::Array(listed)) => {
                listed.iter_mut().for_each(|schema| repair_schema(schema, root));
            }
            ("additionalProperties", Value::Bool(_)) => {}
            (
                "items" | "additionalProperties" | "contains" | "not" | "if" | "then" | "else",
                schema,
            ) => repair_schema(schema, root),
            _ => {}
        }
    }
}

/// Makes a list of `items` one schema that allows each. Not every provider knows `prefixItems`.
fn rewrite_tuple(keywords: &mut Map<String, Value>) {
    let Some(Value::Array(places)) = keywords.get_mut("items") else { return };
    let mut choices = std::mem::take(places);
    choices.extend(keywords.shift_remove("additionalItems").filter(Value::is_object));
    choices.dedup();
    keywords["items"] = match &choices[..] {
        [] => json!({}),
        [only] => only.clone(),
        _ => json!({"description": "The items come in this order.", "anyOf": choices}),
    };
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

    /// The tuples are in the form that zod-to-json-schema writes for `z.tuple`.
    #[test]
    fn tuples_and_other_forms_of_old_drafts_are_rewritten() {
        let (number, text) = (json!({"type": "number"}), json!({"type": "string"}));
        let schema = json!({"properties": {
            "range": {"type": "array", "minItems": 2, "maxItems": 2, "items": [number, number]},
            "rows": {"type": "array", "items": {"type": "array", "items": [text], "additionalItems": number}},
            "same": {"$ref": "#/properties/range/items/0"},
            "required": {"minimum": 0, "exclusiveMinimum": true, "required": true}}});
        let row = json!({"description": "The items come in this order.", "anyOf": [text, number]});
        let expected = json!({
            "range": {"type": "array", "minItems": 2, "maxItems": 2, "items": number},
            "rows": {"type": "array", "items": {"type": "array", "items": row}},
            "same": {},
            "required": {"minimum": 0}});
        assert_eq!(adapt(&schema)["properties"], expected);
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
