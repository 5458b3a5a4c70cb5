//! What went wrong with a request, and whether it can have reached the server.
//!
//! The words are rota's own. A library's or a server's may repeat a URL or an argument.

use rmcp::service::ServiceError;
use rmcp::transport::DynamicTransportError;
use rmcp::transport::streamable_http_client::StreamableHttpError;
use rota_core::ports::ToolFault;

use super::MAX_MESSAGE_BYTES;

/// Each message goes on from "MCP server NAME".
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(super) enum Fault {
    #[error("is not configured")]
    Unknown,
    #[error("was removed or changed in the configuration")]
    Removed,
    #[error("has a bad setting: {0}")]
    Setting(String),
    #[error("did not start: {0}")]
    Start(String),
    #[error("did not start: {0}")]
    Exited(String),
    #[error("cannot be reached; check its url, its certificate and that it is running")]
    Unreachable,
    #[error("wants a login; run `rota login {0}`")]
    Login(String),
    #[error("has a login that cannot be used now: {0}")]
    LoginUnusable(&'static str),
    #[error("refused a token that has since been renewed; try again")]
    TokenRenewed,
    #[error("refused the configured Authorization header")]
    HeaderRefused,
    #[error("is limiting requests (HTTP 429); try again later")]
    RateLimited,
    #[error("has ended its session; try again")]
    SessionEnded,
    #[error("closed its connection before the request was sent; try again")]
    Closed,
    #[error("takes only an object as a tool's arguments")]
    Arguments,

    #[error("answered with HTTP {0}")]
    Status(u16),
    #[error("answered with HTTP {0}; check that its url is the exact Streamable HTTP endpoint")]
    WrongEndpoint(u16),
    #[error(
        "speaks the deprecated HTTP+SSE transport at this url; use its Streamable HTTP url, which \
         often ends in /mcp, or a bridge: command = \"npx\", args = [\"-y\", \"mcp-remote\", \"URL\"]"
    )]
    DeprecatedTransport,
    #[error("answered with JSON-RPC error {0}")]
    Rpc(i32),
    #[error("closed its connection without an answer")]
    Disconnected,
    #[error("did not answer within {0} s")]
    TimedOut(u64),
    #[error("sent a message of over {} MiB", MAX_MESSAGE_BYTES >> 20)]
    TooLarge,
    #[error("lists too many tools")]
    TooManyTools,
    #[error("sent an answer that is not valid MCP")]
    Unreadable,
    #[error("speaks no version of MCP that rota knows")]
    Version,
    #[error("no longer has the call that asked for input")]
    CallExpired,
}

impl Fault {
    /// Whether a call that ended so certainly never reached its tool.
    pub fn never_reached_tool(&self) -> bool {
        matches!(
            self,
            Self::Unknown
                | Self::Removed
                | Self::Setting(_)
                | Self::Start(_)
                | Self::Exited(_)
                | Self::Unreachable
                | Self::Login(_)
                | Self::LoginUnusable(_)
                | Self::TokenRenewed
                | Self::HeaderRefused
                | Self::RateLimited
                | Self::SessionEnded
                | Self::Closed
                | Self::Arguments
        )
    }

    /// Whether the server should come back with no change to the configuration.
    fn passes(&self) -> bool {
        matches!(
            self,
            Self::Exited(_)
                | Self::Unreachable
                | Self::TokenRenewed
                | Self::RateLimited
                | Self::SessionEnded
                | Self::Closed
                | Self::Status(408 | 500..)
                | Self::Disconnected
                | Self::TimedOut(_)
        )
    }

    /// For a fault that came before any call was made.
    pub fn not_sent(&self, server: &str) -> ToolFault {
        let message = format!("MCP server {server} {self}");
        if self.passes() { ToolFault::Away(message) } else { ToolFault::NotSent(message) }
    }

    /// For the fault of a call itself.
    pub fn of_call(&self, server: &str) -> ToolFault {
        if self.never_reached_tool() {
            self.not_sent(server)
        } else if matches!(self, Self::Disconnected | Self::Status(502..=504)) {
            ToolFault::Dropped(format!("MCP server {server} {self}"))
        } else {
            ToolFault::Lost(format!("MCP server {server} {self}"))
        }
    }
}

impl From<&DynamicTransportError> for Fault {
    fn from(error: &DynamicTransportError) -> Self {
        match error.error.downcast_ref::<StreamableHttpError<Self>>() {
            Some(StreamableHttpError::Client(fault)) => fault.clone(),
            _ => Self::Disconnected,
        }
    }
}

impl From<ServiceError> for Fault {
    fn from(error: ServiceError) -> Self {
        match error {
            ServiceError::McpError(error) => Self::Rpc(error.code.0),
            ServiceError::TransportSend(error) => Self::from(&error),
            ServiceError::ResponseTooLarge { .. } => Self::TooLarge,
            ServiceError::UnexpectedResponse | ServiceError::ResponseDecode { .. } => {
                Self::Unreadable
            }
            _ => Self::Disconnected,
        }
    }
}
