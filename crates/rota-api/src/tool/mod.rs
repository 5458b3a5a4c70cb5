//! The tools `cron_manage` and `cron_view`, apart from any transport.
//!
//! The MCP server offers them to agents, and the engine offers `cron_manage` to runs.

mod arguments;
mod guide;
mod mode;
mod request;
mod spec;
#[cfg(test)]
mod tests;

use rota_core::base::Object;
use rota_core::string_enum;
use serde_json::Value;
pub use spec::{INSTRUCTIONS, manage_spec, view_spec};

use self::mode::Mode;
use crate::{Caller, Code, Error, Reply, Service, envelope};

/// Far enough below the JSON parser's own limit for a request to be wrapped and sent on.
const MAX_DEPTH: usize = 32;

string_enum! {
    pub enum Tool {
        Manage = "cron_manage",
        View = "cron_view",
    }
}

/// Carries out one call. A failure is a result too, with what a model needs to correct it.
pub async fn call(
    service: &dyn Service,
    caller: Caller,
    tool: Tool,
    mut arguments: Object,
) -> Value {
    let mode = Mode::take(tool, &mut arguments);
    let example_mode = match (&mode, tool) {
        (Ok(mode), _) => *mode,
        (Err(_), Tool::Manage) => Mode::Create,
        (Err(_), Tool::View) => Mode::List,
    };
    let request = mode.and_then(|mode| {
        if arguments.values().any(|value| is_deeper(value, MAX_DEPTH - 1)) {
            return Err(Error::invalid(
                "arguments",
                format!("nest at most {MAX_DEPTH} levels deep"),
            ));
        }
        request::read(mode, arguments)
    });
    let outcome = match request {
        Ok(request) => service.call(caller, request).await.and_then(Reply::into_json),
        Err(error) => Err(error),
    };
    let code = outcome.as_ref().err().map(|error| error.code);
    let mut result = envelope(outcome);
    match code {
        Some(Code::InvalidRequest) => result["error"]["example"] = guide::example(example_mode),
        None if example_mode == Mode::Options => result["settings"] = guide::settings(),
        _ => {}
    }
    result
}

fn is_deeper(value: &Value, levels: usize) -> bool {
    let is_too_deep = |inner| levels == 0 || is_deeper(inner, levels - 1);
    match value {
        Value::Array(items) => items.iter().any(is_too_deep),
        Value::Object(fields) => fields.values().any(is_too_deep),
        _ => false,
    }
}
