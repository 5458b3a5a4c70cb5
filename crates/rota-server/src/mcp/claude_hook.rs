//! Which conversation a call from Claude Code belongs to.
//!
//! The id in an MCP server's environment is stale after `/clear`. A `PreToolUse` hook is told the
//! true one just before each call, and leaves it in a file that is named after the call.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use rota_api::Conversation;
use rota_core::base::digest;
use rota_core::ports::AgentKind;
use serde_json::Value;

/// The folder of notes, in rota's home.
const NOTES: &str = "calls";

/// A call that the user refused never comes for its note.
const KEPT: Duration = Duration::from_secs(24 * 3600);

/// Keeps the hook's input, until the call comes.
pub fn save_conversation(home: &Path, input: &Value) -> io::Result<()> {
    let word =
        |value: &Value| value.as_str().filter(|it| super::context::is_word(it)).map(String::from);
    let (Some(call), Some(id)) = (word(&input["tool_use_id"]), word(&input["session_id"])) else {
        return Err(io::Error::other("the input has no tool_use_id or session_id"));
    };
    let conversation = Conversation {
        client: AgentKind::ClaudeCode.to_string(),
        id,
        // A subagent's model is not the conversation's.
        model: word(&input["model"]).filter(|_| input["agent_id"].is_null()),
        effort: word(&input["effort"]["level"]).filter(|_| input["agent_id"].is_null()),
    };
    fs::create_dir_all(home.join(NOTES))?;
    let note = path(home, &call);
    fs::write(&note, serde_json::to_vec(&conversation)?)?;
    let now = note.metadata()?.modified()?;
    for other in fs::read_dir(home.join(NOTES))?.flatten() {
        if other.metadata().and_then(|it| it.modified()).is_ok_and(|at| at + KEPT < now) {
            _ = fs::remove_file(other.path());
        }
    }
    Ok(())
}

pub(super) fn take_conversation(home: &Path, call: &str) -> Option<Conversation> {
    let note = path(home, call);
    let written = fs::read(&note).ok()?;
    _ = fs::remove_file(note);
    serde_json::from_slice(&written).ok()
}

fn path(home: &Path, call: &str) -> PathBuf {
    home.join(NOTES).join(digest::of_text(call))
}
