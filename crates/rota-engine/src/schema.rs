//! Checking values against the JSON Schemas that tools declare.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use jsonschema::Validator;
use serde_json::Value;

/// How many compiled schemas are kept. Runs call the same few tools again and again.
const KEPT: usize = 32;

/// Says where `value` does not fit, without repeating it. A schema that cannot be compiled judges
/// nothing: the fault is its server's, and no model could correct it.
pub(crate) fn fits(schema: &Value, value: &Value) -> Result<(), String> {
    let Some(validator) = compiled(schema) else { return Ok(()) };
    let faults: Vec<_> = validator
        .iter_errors(value)
        .take(5)
        .map(|fault| match fault.instance_path().to_string() {
            root if root.is_empty() => fault.masked().to_string(),
            path => format!("{path}: {}", fault.masked()),
        })
        .collect();
    if faults.is_empty() { Ok(()) } else { Err(faults.join("; ")) }
}

fn compiled(schema: &Value) -> Option<Arc<Validator>> {
    static RECENT: LazyLock<Mutex<HashMap<Value, Arc<Validator>>>> = LazyLock::new(Mutex::default);
    let recent = || RECENT.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(validator) = recent().get(schema) {
        return Some(validator.clone());
    }
    let validator = Arc::new(jsonschema::validator_for(schema).ok()?);
    let mut recent = recent();
    if recent.len() >= KEPT {
        recent.clear();
    }
    recent.insert(schema.clone(), validator.clone());
    Some(validator)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_misfit_is_placed_and_not_repeated() {
        let schema = json!({"type": "object", "properties": {"n": {"type": "integer"}}});
        assert_eq!(fits(&schema, &json!({"n": 1})), Ok(()));
        let fault = fits(&schema, &json!({"n": "sk-SECRET"})).unwrap_err();
        assert!(fault.starts_with("/n: ") && !fault.contains("SECRET"), "{fault}");
    }

    #[test]
    fn a_schema_that_points_elsewhere_is_not_fetched() {
        assert_eq!(fits(&json!({"$ref": "file:///schema.json"}), &json!(1)), Ok(()));
    }
}
