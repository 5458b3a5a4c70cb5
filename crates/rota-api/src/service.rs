//! The one service behind every door.

use async_trait::async_trait;
use serde_json::{Value, json};

use crate::{Caller, Code, Error, Operation, Request, Result};

#[async_trait]
pub trait Service: Send + Sync {
    /// Carries out a request, and returns its operation's reply as a JSON object.
    async fn call(&self, caller: Caller, request: Request) -> Result<Value>;
}

/// [`Service::call`], with the reply as its own type.
pub async fn ask<O: Operation>(service: &dyn Service, caller: Caller, op: O) -> Result<O::Reply> {
    serde_json::from_value(service.call(caller, op.into()).await?).map_err(|_| {
        let advice = "the daemon is of another version; run `rota stop`, then `rota start`";
        Error::new(Code::InternalError, advice)
    })
}

/// An outcome as every door shows it: the reply's fields, or the error, after `ok`.
pub fn envelope(outcome: Result<Value>) -> Value {
    match outcome {
        Ok(Value::Object(reply)) => {
            [("ok".to_owned(), Value::Bool(true))].into_iter().chain(reply).collect()
        }
        Ok(_) => json!({"ok": true}),
        Err(error) => json!({"ok": false, "error": error}),
    }
}
