//! rota's own tools.

use std::sync::LazyLock;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::conversation::{ToolCall, ToolSpec};
use crate::string_enum;

/// The name under which rota's own tools are offered. No MCP server may take it.
pub const OWN_SERVER: &str = "rota";

pub const MAX_NOTES_CHARS: usize = 8000;

/// What one run may say with `rota__notify`. A model in a loop must not flood a channel.
pub const MAX_MESSAGES: u32 = 10;
const MAX_MESSAGE_CHARS: usize = 16_000;
const MAX_QUESTION_CHARS: usize = 1000;
const MAX_URL_CHARS: usize = 8000;

/// Brave's limit.
const MAX_QUERY_CHARS: usize = 400;

string_enum! {
    pub enum Builtin {
        Finish = "rota__finish",
        Remember = "rota__remember",
        Notify = "rota__notify",
        Ask = "rota__ask",
        Fetch = "rota__fetch",
        WebSearch = "rota__web_search",
        ReadFile = "rota__read_file",
        ListFiles = "rota__list_files",
        SearchFiles = "rota__search_files",
        WriteFile = "rota__write_file",
        EditFile = "rota__edit_file",
        AttachFile = "rota__attach_file",
        RunCommand = "rota__run_command",
        CronManage = "rota__cron_manage",
    }
}

string_enum! {
    pub enum FinishStatus {
        Done = "done",
        NothingNew = "nothing_new",
        Blocked = "blocked",
    }
}

/// The arguments of `rota__finish`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finish {
    pub status: FinishStatus,
    #[serde(default)]
    pub message: String,
    /// When the plan is to run next, in the model's words.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub next: Option<String>,
}

/// The URL that `call` would fetch, if it is to `rota__fetch`.
pub fn fetched_url(call: &ToolCall) -> Option<&str> {
    call.arguments["url"].as_str().filter(|_| call.tool == Builtin::Fetch.as_str())
}

/// The argument with which a command asks to change a folder of the user's.
pub const WRITE_ARGUMENT: &str = "write";

/// What a model is told after a command that only reads was denied something.
pub fn read_only_hint(may_ask: bool, stderr: &str) -> Option<&'static str> {
    const SIGNS: &[&str] = &["permission denied", "not permitted", "read-only", "eacces"];
    let stderr = stderr.to_lowercase();
    SIGNS.iter().any(|sign| stderr.contains(sign)).then_some(if may_ask {
        "This command saw the workspace and ~ read-only. If it has to change them, send it again \
         with \"write\": true, and a person will be asked. $TMPDIR can always be written."
    } else {
        "Commands of this plan see the workspace and ~ read-only, and can write only $TMPDIR."
    })
}

/// `rota__run_command` where commands only read. With `may_ask`, one can ask for more.
pub fn reading_command(mut spec: ToolSpec, may_ask: bool) -> ToolSpec {
    spec.description += " The workspace is read-only for it, and $TMPDIR can be written.";
    if may_ask {
        let write = json!({
            "type": "boolean",
            "description": "Set it only if the command must change the workspace. The run may then \
                            wait for a person's approval.",
        });
        spec.input_schema.edit(|schema| schema["properties"][WRITE_ARGUMENT] = write);
    }
    spec
}

impl Builtin {
    /// Whether it can change the files of the workspace.
    pub fn changes_files(self) -> bool {
        matches!(self, Self::WriteFile | Self::EditFile | Self::RunCommand)
    }

    /// `None` for `rota__cron_manage`, which the API describes.
    pub fn spec(self) -> Option<ToolSpec> {
        static SPECS: LazyLock<Vec<ToolSpec>> =
            LazyLock::new(|| Builtin::ALL.iter().filter_map(|tool| tool.describe()).collect());
        SPECS.iter().find(|spec| spec.name == self.as_str()).cloned()
    }

    fn describe(self) -> Option<ToolSpec> {
        let path =
            json!({"type": "string", "description": "Relative to the workspace, or absolute"});
        let offset = json!({"type": "integer", "minimum": 0, "description": "In bytes"});
        let (description, properties, required): (&str, Value, &[&str]) = match self {
            Self::Finish => (
                "End this run. done: the work is done, and message is the report. nothing_new: \
                 there is nothing worth telling, and nobody is disturbed. blocked: the work \
                 could not be done, and message says why.",
                json!({
                    "status": {"type": "string", "enum": FinishStatus::ALL},
                    "message": {"type": "string"},
                    "next": {
                        "type": "string",
                        "description": "Only to leave the schedule: when to run next, such as \
                                        `in 20 minutes`, or `never` to end the plan.",
                    },
                }),
                &["status"],
            ),
            Self::Remember => (
                "Replace the notes that later runs of this plan will see. Send all that should \
                 be kept.",
                json!({"notes": {"type": "string", "maxLength": MAX_NOTES_CHARS}}),
                &["notes"],
            ),
            Self::Notify => (
                "Send a message, in Markdown, to the people that this plan tells, now and without \
                 ending the run. Your final reply is sent too, unless it is empty or the same.",
                json!({"message": {"type": "string", "maxLength": MAX_MESSAGE_CHARS}}),
                &["message"],
            ),
            Self::Ask => (
                "Ask a person, and wait for the answer, which may take hours.",
                json!({
                    "question": {"type": "string", "maxLength": MAX_QUESTION_CHARS},
                    "choices": {"type": "array", "items": {"type": "string", "maxLength": 75}, "maxItems": 10},
                }),
                &["question"],
            ),
            Self::Fetch => (
                "Get a web page, feed, JSON or PDF as text with its links. A host that is not \
                 this plan's makes the run wait for a person.",
                json!({"url": {"type": "string", "maxLength": MAX_URL_CHARS}, "offset": offset}),
                &["url"],
            ),
            Self::WebSearch => (
                "Search the web, and get titles, links and excerpts.",
                json!({"query": {"type": "string", "minLength": 1, "maxLength": MAX_QUERY_CHARS}}),
                &["query"],
            ),
            Self::ReadFile => (
                "Read a text file or an image.",
                json!({"path": path, "offset": offset}),
                &["path"],
            ),
            Self::SearchFiles => (
                "Find the lines that match a regular expression, below a folder and apart from \
                 what git ignores. Without pattern, list the files that match glob.",
                json!({
                    "pattern": {"type": "string", "maxLength": 1000},
                    "glob": {"type": "string", "maxLength": 200, "description": "Such as *.rs"},
                    "path": path,
                }),
                &[],
            ),
            Self::EditFile => (
                "Replace old_text with new_text in a file. old_text must occur exactly once, \
                 unless all is true.",
                json!({
                    "path": path,
                    "old_text": {"type": "string", "minLength": 1},
                    "new_text": {"type": "string"},
                    "all": {"type": "boolean"},
                }),
                &["path", "old_text", "new_text"],
            ),
            Self::AttachFile => (
                "Deliver a file with the result: the one at path, or with content a new one of \
                 that name. Files that commands leave in $ROTA_OUT are delivered too.",
                json!({"path": path, "content": {"type": "string"}}),
                &["path"],
            ),
            Self::ListFiles => ("List a folder.", json!({"path": path}), &[]),
            Self::WriteFile => (
                "Create or replace a text file.",
                json!({"path": path, "content": {"type": "string"}}),
                &["path", "content"],
            ),
            Self::RunCommand => (
                "Run a shell command in the workspace, and get its output and exit status.",
                json!({"command": {"type": "string"}}),
                &["command"],
            ),
            Self::CronManage => return None,
        };
        Some(ToolSpec {
            name: self.as_str().into(),
            description: description.into(),
            input_schema: json!({
                "type": "object",
                "properties": properties,
                "required": required,
                "additionalProperties": false,
            })
            .into(),
        })
    }
}
