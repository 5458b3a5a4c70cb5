//! A call that needs input takes several rounds. This is what passes from each to the next.

use std::collections::BTreeMap;

use rmcp::model::CallToolRequestParams;
use rota_core::conversation::ToolOutput;
use rota_core::ports::{Answer, CallOutcome, InputRequest, InputRequests, ServerCall};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::fault::Fault;
use super::{content, input_requests};

/// A legacy server's requests have no keys, and are put to the engine one by one.
const SOLE_KEY: &str = "request";

/// Stored in the journal as [`InputRequests::state`]: a change to its JSON needs a migration.
#[derive(Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum State {
    /// The call is open in this process.
    Parked { handle: String },
    /// The call is over, and any process can send it again with the answers.
    InputRequired {
        request_state: Option<String>,
        /// The keys of the requests for sampling.
        samples: Vec<String>,
    },
}

pub(super) enum Next {
    Send(Box<CallToolRequestParams>),
    Unpark { handle: String, answer: Answer },
    End(ToolOutput),
}

pub(super) fn next(call: ServerCall<'_>) -> Result<Next, Fault> {
    let mut params = CallToolRequestParams::new(call.tool.to_owned());
    params.arguments = Some(call.arguments.as_object().ok_or(Fault::Arguments)?.clone());
    let Some(given) = call.answers else { return Ok(Next::Send(Box::new(params))) };
    let answer = |key: &str| given.answers.get(key).unwrap_or(&Answer::Declined);
    match State::deserialize(&given.state).map_err(|_| Fault::CallExpired)? {
        State::Parked { handle } => Ok(Next::Unpark { handle, answer: answer(SOLE_KEY).clone() }),
        State::InputRequired { request_state, samples } => {
            // The protocol has no way to decline sampling but to leave the call unfinished.
            if samples.iter().any(|key| *answer(key) == Answer::Declined) {
                return Ok(Next::End(unfinished("its request for sampling was declined")));
            }
            let responses =
                given.answers.iter().map(|(key, to)| (key.clone(), input_requests::write(to)));
            params.input_responses = (!given.answers.is_empty()).then(|| responses.collect());
            params.request_state = request_state;
            Ok(Next::Send(Box::new(params)))
        }
    }
}

/// What a server's result for a call comes to.
pub(super) fn outcome(result: Value, may_sample: bool) -> Result<CallOutcome, Fault> {
    let Value::Object(fields) = &result else { return Err(Fault::Unreadable) };
    match fields.get("resultType").and_then(Value::as_str) {
        None | Some("complete") => Ok(CallOutcome::Done(content::output(&result))),
        Some("input_required") => Ok(input_required(&result, may_sample)),
        Some(_) => Err(Fault::Unreadable),
    }
}

fn input_required(result: &Value, may_sample: bool) -> CallOutcome {
    let mut requests = BTreeMap::new();
    for (key, request) in result["inputRequests"].as_object().into_iter().flatten() {
        match input_requests::read(request, may_sample) {
            Ok(input) => requests.insert(key.clone(), input),
            Err(unsupported) => return CallOutcome::Done(unfinished(&unsupported.to_string())),
        };
    }
    let request_state = result["requestState"].as_str().map(str::to_owned);
    // With nothing to hand back, another round would be the same call sent twice.
    if requests.is_empty() && request_state.is_none() {
        return CallOutcome::Done(unfinished("it needs input, and did not say what"));
    }
    let samples = requests.iter().filter(|(_, input)| matches!(input, InputRequest::Sample { .. }));
    let samples = samples.map(|(key, _)| key.clone()).collect();
    let state = json!(State::InputRequired { request_state, samples });
    CallOutcome::Needs(InputRequests { requests, state })
}

pub(super) fn parked_requests(handle: String, input: InputRequest) -> InputRequests {
    InputRequests {
        requests: [(SOLE_KEY.into(), input)].into(),
        state: json!(State::Parked { handle }),
    }
}

fn unfinished(why: &str) -> ToolOutput {
    ToolOutput::error(format!("The tool did not finish: {why}."))
}
