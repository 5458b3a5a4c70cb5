//! The tools `cron_manage` and `cron_view`, apart from any transport.
//!
//! The MCP server offers them to agents, and the engine offers `cron_manage` to runs.

mod guide;
mod mode;
mod request;
mod spec;
#[cfg(test)]
mod tests;

use rota_core::fields::Object;
use rota_core::words;
use serde_json::Value;
pub use spec::{INSTRUCTIONS, manage_spec, view_spec};

use self::mode::Mode;
use crate::{Caller, Code, Service, envelope};

words! {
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
    let outcome = match mode.and_then(|mode| request::read(mode, arguments)) {
        Ok(request) => service.call(caller, request).await,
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
