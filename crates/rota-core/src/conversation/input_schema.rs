//! The JSON Schema of a tool's arguments.

use std::ops::Deref;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// Every model call measures and compares the schemas on offer, so clones share one tree and know
/// its size.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "Value", into = "Value")]
pub struct InputSchema {
    bytes: usize,
    tree: Arc<Value>,
}

impl InputSchema {
    /// The length of its JSON text.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn edit(&mut self, change: impl FnOnce(&mut Value)) {
        let tree = Arc::make_mut(&mut self.tree);
        change(tree);
        self.bytes = tree.to_string().len();
    }
}

impl From<Value> for InputSchema {
    fn from(tree: Value) -> Self {
        Self { bytes: tree.to_string().len(), tree: Arc::new(tree) }
    }
}

impl From<InputSchema> for Value {
    fn from(schema: InputSchema) -> Self {
        Arc::unwrap_or_clone(schema.tree)
    }
}

impl Deref for InputSchema {
    type Target = Value;

    fn deref(&self) -> &Value {
        &self.tree
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_edit_changes_one_clone_and_its_size() {
        let shared = InputSchema::from(json!({}));
        let mut edited = shared.clone();
        edited.edit(|tree| tree["type"] = "object".into());
        assert_eq!((json!(shared), shared.bytes()), (json!({}), 2));
        assert_eq!((json!(edited), edited.bytes()), (json!({"type": "object"}), 17));
    }
}
