//! OpenAI's Responses API, used without its storage: every request carries the whole conversation.

pub(super) mod reply;
pub(super) mod request;
