//! What a client says about itself. A model writes a call's arguments, but never its `_meta`.

use std::path::{Path, PathBuf};

use rota_api::{Caller, CallerFolder, Code, Conversation, Error, Identity, Result};
use rota_core::base::{Object, unquoted};
use rota_core::plan::Permission;
use serde_json::Value;

use super::{Local, claude_hook};

const CODEX_TURN: &str = "x-codex-turn-metadata";
const CLAUDE_SESSION: &str = "CLAUDE_CODE_SESSION_ID";
const CLAUDE_CALL: &str = "claudecode/toolUseId";
/// Gemini CLI sets this for its servers, and names no conversation.
const GEMINI_MARK: &str = "GEMINI_CLI";
const MAX_WORD_BYTES: usize = 200;

pub struct Reported {
    conversation: Option<Conversation>,
    sandbox: Option<Permission>,
    workspaces: Vec<PathBuf>,
    claude_call: Option<String>,
}

impl Reported {
    pub fn read(meta: &Object) -> Result<Self> {
        let turn = match meta.get(CODEX_TURN).cloned().map(unquoted) {
            None | Some(Value::Null) => Object::new(),
            Some(Value::Object(turn)) => turn,
            Some(_) => return Err(invalid_context(&format!("{CODEX_TURN} is not a JSON object"))),
        };
        let id = match (word(meta, "threadId")?, word(&turn, "thread_id")?) {
            (Some(outer), Some(inner)) if outer != inner => {
                return Err(invalid_context(&format!(
                    "threadId and {CODEX_TURN} name different threads"
                )));
            }
            (outer, inner) => outer.or(inner),
        };
        let (model, effort) = (word(&turn, "model")?, word(&turn, "reasoning_effort")?);
        Ok(Self {
            conversation: id.map(|id| Conversation { client: "codex".into(), id, model, effort }),
            sandbox: word(&turn, "sandbox_mode")?.as_deref().map(max_permission),
            workspaces: workspaces(&turn),
            claude_call: word(meta, CLAUDE_CALL)?,
        })
    }

    pub fn caller(self, identity: Identity) -> Caller {
        Caller { conversation: self.conversation, sandbox: self.sandbox, ..identity.into() }
    }

    pub fn local_caller(mut self, local: &Local) -> Caller {
        let folder = self.folder(local);
        // `rota connect` gives the hook and this server the same home.
        let from_hook = || {
            claude_hook::take_conversation(
                Path::new(local.env.get("ROTA_HOME")?),
                self.claude_call.as_ref()?,
            )
        };
        self.conversation = self.conversation.or_else(from_hook).or_else(|| {
            let (client, id) = match local.env.get(CLAUDE_SESSION).filter(|id| is_word(id)) {
                Some(id) => ("claude-code", id.clone()),
                None => local.env.get(GEMINI_MARK).map(|_| ("gemini", String::new()))?,
            };
            Some(Conversation { client: client.into(), id, model: None, effort: None })
        });
        Caller { folder, ..self.caller(Identity::LocalAgent) }
    }

    /// A host may start its servers outside the workspace, so the workspace that it names wins.
    fn folder(&self, local: &Local) -> Option<CallerFolder> {
        let named: Vec<_> =
            self.workspaces.iter().filter_map(|dir| CallerFolder::of(dir).ok()).collect();
        match &local.folder {
            Some(own) if named.iter().any(|named| own.dir.starts_with(&named.dir)) => {
                Some(own.clone())
            }
            own => named.into_iter().next().or_else(|| own.clone()),
        }
    }
}

/// A mode that rota does not know may be a strict one.
fn max_permission(sandbox_mode: &str) -> Permission {
    match sandbox_mode {
        "danger-full-access" => Permission::Full,
        "workspace-write" | "external-sandbox" => Permission::Auto,
        _ => Permission::ReadOnly,
    }
}

fn workspaces(turn: &Object) -> Vec<PathBuf> {
    let dirs: Vec<&str> = match turn.get("workspaces") {
        Some(Value::Object(by_dir)) => by_dir.keys().map(String::as_str).collect(),
        Some(Value::Array(dirs)) => dirs.iter().filter_map(Value::as_str).collect(),
        _ => Vec::new(),
    };
    dirs.into_iter().map(PathBuf::from).filter(|dir| dir.is_absolute()).take(16).collect()
}

fn word(object: &Object, key: &str) -> Result<Option<String>> {
    match object.get(key) {
        None | Some(Value::Null) => Ok(None),
        Some(Value::String(text)) if text.is_empty() => Ok(None),
        Some(Value::String(text)) if is_word(text) => Ok(Some(text.clone())),
        Some(_) => Err(invalid_context(&format!("{key} is not a short text"))),
    }
}

pub(super) fn is_word(text: &str) -> bool {
    !text.trim().is_empty() && text.len() <= MAX_WORD_BYTES && !text.contains(char::is_control)
}

fn invalid_context(fault: &str) -> Error {
    let advice = "no argument can fix this; restart the client, or use the `rota` command";
    Error::new(Code::InvalidCallContext, format!("in the client's _meta, {fault}; {advice}"))
}
