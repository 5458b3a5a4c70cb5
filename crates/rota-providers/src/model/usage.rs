//! What a provider says of a call's cost. A figure of the wrong type makes the whole unknown, so
//! that the call is charged its reservation and never less than it was billed.

use rota_core::base::Tokens;
use serde_json::Value;

use crate::json::{Mistyped, count, field};

/// Where the APIs' events and documents name the tier and the region that serve.
const SERVICE_TIER: &[&str] = &[
    "/service_tier",
    "/response/service_tier",
    "/usage/service_tier",
    "/message/usage/service_tier",
];
const REGION: &[&str] = &["/usage/inference_geo", "/message/usage/inference_geo"];

/// Who served a call.
#[derive(Default)]
pub(super) struct ServedBy {
    pub(super) tier: Option<String>,
    pub(super) region: Option<String>,
    pub(super) is_ollama: bool,
    pub(super) is_mistyped: bool,
}

impl ServedBy {
    pub(super) fn note(&mut self, event: &Value) {
        for (name, places) in [(&mut self.tier, SERVICE_TIER), (&mut self.region, REGION)] {
            match places.iter().filter_map(|place| event.pointer(place)).find(|it| !it.is_null()) {
                Some(Value::String(given)) => *name = Some(given.clone()),
                Some(_) => self.is_mistyped = true,
                None => {}
            }
        }
        self.is_ollama |= event["system_fingerprint"] == "fp_ollama";
    }
}

/// Usage in either OpenAI dialect, given the names of its two totals. `None` if it gives none.
pub(super) fn openai_tokens(
    usage: &Value,
    input: &str,
    output: &str,
) -> Result<Option<Tokens>, Mistyped> {
    let details = field(usage, &format!("{input}_details"))?;
    let has_output = !usage[output].is_null();
    let (input, output) = (count(&usage[input])?, count(&usage[output])?);
    // Some providers count reasoning in the total alone, and bill it as output.
    let output = output.max(count(&usage["total_tokens"])?.saturating_sub(input));
    let cached = count(field(details, "cached_tokens")?)?.min(input);
    let cache_write = count(field(details, "cache_write_tokens")?)?.min(input - cached);
    // No request is empty: zero is how some servers say that they did not count.
    Ok((input > 0 && has_output).then_some(Tokens { input, cached, cache_write, output }))
}

/// Anthropic counts what was read from or written to its cache apart from the input.
pub(super) fn anthropic_tokens(usage: &Value) -> Result<Option<Tokens>, Mistyped> {
    let total = |name| count(field(usage, name)?);
    let cached = total("cache_read_input_tokens")?;
    let cache_write = total("cache_creation_input_tokens")?;
    let input = total("input_tokens")?.saturating_add(cached).saturating_add(cache_write);
    let tokens = Tokens { input, cached, cache_write, output: total("output_tokens")? };
    let is_whole = !usage["input_tokens"].is_null() && !usage["output_tokens"].is_null();
    Ok((is_whole && input > 0).then_some(tokens))
}
