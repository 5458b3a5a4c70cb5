//! Knowing whether a thinking block is still good.
//!
//! Anthropic ties each block to the system prompt, tools and messages before it, and refuses a
//! request in which any of them has changed. In a thread that lasts they do change: a plan is
//! edited, or a server is down. So a reply is stored with a digest of itself and all before it, and
//! goes back without its thinking once that no longer matches.

use serde_json::{Value, json};
use sha2::{Digest as _, Sha256};

use crate::model::names::hex;

/// A digest of a request so far, without its cache marks.
#[derive(Default)]
pub struct Prefix(Sha256);

impl Prefix {
    pub fn extend(&mut self, part: &Value) {
        self.0.update(part.to_string());
    }

    /// The form in which to store `content`, written after this prefix.
    pub fn seal(&self, content: Value) -> Value {
        json!({"seal": self.digest_with(&content), "content": content})
    }

    /// The content of `sealed`, if it was written after this prefix and is unchanged.
    pub fn unseal<'a>(&self, sealed: &'a Value) -> Option<&'a Vec<Value>> {
        let content = &sealed["content"];
        content.as_array().filter(|_| sealed["seal"] == self.digest_with(content))
    }

    fn digest_with(&self, content: &Value) -> String {
        hex(&self.0.clone().chain_update(content.to_string()).finalize())
    }
}
