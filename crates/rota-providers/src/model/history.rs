//! The conversation so far, within one API's rules but in no dialect yet.
//!
//! Any provider may have written it, with any tools. A turn's form depends only on the turns before
//! it, so that a request starts with the one before and the provider's prompt cache holds.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use rota_core::conversation::{Content, Message, ToolOutput};
use serde_json::Value;

use super::endpoint::Api;
use super::names::NameRules;
use super::quirks::Quirks;
use super::tool_set::WireTools;

const IMAGE_TYPES: &[&str] = &["image/png", "image/jpeg", "image/gif", "image/webp"];

pub(super) enum PastTurn<'a> {
    User(Parts<'a>),
    /// Has text, calls or both.
    Assistant(PastReply<'a>),
    /// The results of all the calls of the reply before.
    Results(Vec<PastResult<'a>>),
}

pub(super) struct PastReply<'a> {
    pub(super) text: Option<&'a str>,
    pub(super) calls: Vec<PastCall<'a>>,
    /// The reply in the provider's own form, if this provider and model wrote it.
    pub(super) native: Option<&'a Value>,
}

pub(super) struct PastCall<'a> {
    /// Unique in the whole conversation.
    pub(super) id: String,
    pub(super) name: String,
    /// Always an object.
    pub(super) arguments: Cow<'a, Value>,
}

pub(super) struct PastResult<'a> {
    pub(super) call_id: String,
    pub(super) parts: Parts<'a>,
    pub(super) is_error: bool,
}

/// At least one part, and no blank text: providers refuse both.
pub(super) struct Parts<'a>(pub(super) Vec<Part<'a>>);

pub(super) enum Part<'a> {
    Text(Cow<'a, str>),
    Image { media_type: &'a str, data: &'a str },
}

pub(super) fn turns<'a>(
    (api, quirks): (Api, &Quirks),
    messages: &'a [Message],
    tools: &WireTools,
    origin: &str,
) -> Vec<PastTurn<'a>> {
    let id_rules = match api {
        Api::OpenaiChat => quirks.call_ids,
        Api::OpenaiResponses => NameRules::RESPONSES_CALL_ID,
        Api::Anthropic => NameRules::ANTHROPIC_CALL_ID,
    };
    let mut taken_ids = HashSet::new();
    let mut latest_ids: HashMap<&str, String> = HashMap::new();
    let mut turns = Vec::new();
    for message in messages {
        match message {
            Message::User { content } => turns.push(PastTurn::User(Parts::new(content, None))),
            Message::Assistant(reply) => {
                let mut native = reply.native.as_ref().filter(|native| native.origin == origin);
                let mut calls = Vec::new();
                for call in &reply.calls {
                    let id = id_rules.conform_among(&call.id, &taken_ids);
                    // Native blocks hold the old id, which would no longer match its result.
                    native = native.filter(|_| id == call.id || !api.native_holds_call_ids());
                    taken_ids.insert(id.clone());
                    latest_ids.insert(&call.id, id.clone());
                    let (name, arguments) = tools.to_wire(&call.tool, &call.arguments);
                    calls.push(PastCall { id, name, arguments });
                }
                let text = Some(reply.text.as_str()).filter(|text| !text.trim().is_empty());
                if text.is_some() || !calls.is_empty() {
                    let native = native.map(|native| &native.blocks);
                    turns.push(PastTurn::Assistant(PastReply { text, calls, native }));
                }
            }
            Message::Tool { call_id, output } => {
                let call_id = latest_ids.get(call_id.as_str()).unwrap_or(call_id).clone();
                let result = PastResult::new(api, call_id, output);
                match turns.last_mut() {
                    Some(PastTurn::Results(results)) => results.push(result),
                    _ => turns.push(PastTurn::Results(vec![result])),
                }
            }
        }
    }
    turns
}

impl PastTurn<'_> {
    pub(super) fn has_images(&self) -> bool {
        match self {
            Self::User(parts) => parts.images().next().is_some(),
            Self::Results(results) => results.iter().any(|it| it.parts.images().next().is_some()),
            Self::Assistant(_) => false,
        }
    }
}

/// Puts a note in the place of each image.
pub(super) fn leave_out_images(turns: &mut [PastTurn]) {
    let parts = turns.iter_mut().flat_map(|turn| match turn {
        PastTurn::User(parts) => vec![parts],
        PastTurn::Results(results) => results.iter_mut().map(|it| &mut it.parts).collect(),
        PastTurn::Assistant(_) => Vec::new(),
    });
    for part in parts.flat_map(|parts| &mut parts.0) {
        if matches!(part, Part::Image { .. }) {
            *part = Part::Text("[An image is left out here, because it could not be sent.]".into());
        }
    }
}

impl<'a> PastResult<'a> {
    fn new(api: Api, call_id: String, output: &'a ToolOutput) -> Self {
        let mut parts = Parts::new(&output.content, output.unrepeated_structured());
        // Only Anthropic has a flag for it.
        if output.is_error && api != Api::Anthropic {
            parts.0.insert(0, Part::Text("The tool reported an error.".into()));
        }
        Self { call_id, parts, is_error: output.is_error }
    }
}

impl<'a> Parts<'a> {
    fn new(content: &'a [Content], structured: Option<&Value>) -> Self {
        let mut parts: Vec<Part> = content.iter().filter_map(Part::new).collect();
        parts.extend(structured.map(|value| Part::Text(value.to_string().into())));
        if parts.is_empty() {
            parts.push(Part::Text("(empty)".into()));
        }
        Self(parts)
    }

    /// The text, with a mark where each image is.
    pub(super) fn text(&self) -> Cow<'_, str> {
        if let [Part::Text(text)] = &self.0[..] {
            return Cow::Borrowed(text);
        }
        let texts = self.0.iter().map(|part| match part {
            Part::Text(text) => text,
            Part::Image { .. } => "[image]",
        });
        texts.collect::<Vec<_>>().join("\n").into()
    }

    pub(super) fn images(&self) -> impl Iterator<Item = &Part<'a>> {
        self.0.iter().filter(|part| matches!(part, Part::Image { .. }))
    }

    /// A plain string, which every server takes, unless there is an image.
    pub(super) fn string_or(&self, write: impl Fn(&Part) -> Value) -> Value {
        match self.images().next() {
            None => self.text().into(),
            Some(_) => self.0.iter().map(write).collect(),
        }
    }
}

impl<'a> Part<'a> {
    fn new(content: &'a Content) -> Option<Self> {
        match content {
            Content::Text { text } => (!text.trim().is_empty()).then(|| Self::Text(text.into())),
            Content::Image { media_type, data } if IMAGE_TYPES.contains(&media_type.as_str()) => {
                Some(Self::Image { media_type, data })
            }
            Content::Image { media_type, .. } => {
                Some(Self::Text(format!("[{media_type}, which cannot be shown]").into()))
            }
        }
    }
}

pub(super) fn data_url(media_type: &str, data: &str) -> String {
    format!("data:{media_type};base64,{data}")
}
