//! Anthropic's Messages API.

mod prefix;
pub(super) mod reply;
pub(super) mod request;
