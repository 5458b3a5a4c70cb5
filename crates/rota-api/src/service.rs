//! The one service behind every interface.

use async_trait::async_trait;
use serde_json::{Value, json};

use crate::{Caller, Operation, Reply, Request, Result};

#[async_trait]
pub trait Service: Send + Sync {
    /// Carries out a request of any operation. [`ask`] is for a caller that knows which.
    async fn call(&self, caller: Caller, request: Request) -> Result<Reply>;
}

pub async fn ask<O: Operation>(service: &dyn Service, caller: Caller, op: O) -> Result<O::Reply> {
    service.call(caller, op.into()).await?.into_typed()
}

/// An outcome as every interface shows it: the reply's fields, or the error, after `ok`.
pub fn envelope(outcome: Result<Value>) -> Value {
    match outcome {
        Ok(Value::Object(reply)) => {
            [("ok".to_owned(), Value::Bool(true))].into_iter().chain(reply).collect()
        }
        Ok(_) => json!({"ok": true}),
        Err(error) => json!({"ok": false, "error": error}),
    }
}
