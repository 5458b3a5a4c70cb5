//! Who is asking. A door fills this in from the connection: no argument bears on rights.

use std::fmt;
use std::path::PathBuf;

use rota_core::id::RunId;
use rota_core::plan::Permission;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Caller {
    pub identity: Identity,
    /// Known only for callers on this machine.
    pub place: Option<Place>,
    pub conversation: Option<Conversation>,
    /// The most that the client's own sandbox allows, where it says.
    pub sandbox: Option<Permission>,
    /// The process at the other end of the local socket. No client can set it.
    #[serde(skip)]
    pub process: Option<i32>,
    /// The caller's name for this request, where the operation has no field for one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub request_id: Option<String>,
}

impl From<Identity> for Caller {
    fn from(identity: Identity) -> Self {
        Self {
            identity,
            place: None,
            conversation: None,
            sandbox: None,
            process: None,
            request_id: None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Identity {
    /// The person whose home it is, at the command line.
    Owner,
    /// The same person, in a session of the web pages.
    Browser(BearerText),
    /// An agent on `rota mcp`.
    LocalAgent,
    /// A token's holder on a REST route.
    Bearer(BearerText),
    /// A token's holder on `/mcp`.
    RemoteAgent(BearerText),
    /// A run, through `rota__cron_manage`.
    Run(RunId),
    /// Whoever calls a webhook or brings a login code. It may do nothing else.
    Stranger,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct BearerText(pub String);

impl fmt::Debug for BearerText {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("BearerText(..)")
    }
}

/// Where a caller works, with links resolved.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Place {
    pub dir: PathBuf,
    /// The root of the git repository that holds `dir`.
    pub repository: Option<PathBuf>,
}

/// A coding agent's conversation, as the agent itself reports it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Conversation {
    /// `codex`, `claude-code` or `gemini`.
    pub client: String,
    /// Empty if the agent does not say.
    pub id: String,
    pub model: Option<String>,
    pub effort: Option<String>,
}
