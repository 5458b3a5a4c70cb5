//! OpenAI's Chat Completions API, which most other servers also speak.

pub(super) mod reply;
pub(super) mod request;
