//! Plans that are written in files.
//!
//! A file in a watched folder *declares* its plan, and owns the definition for as long as it is
//! there. A file given to `rota apply` only defines one, which is an ordinary plan from then on.

mod declaration;
mod folder;

use std::collections::BTreeMap;

pub use declaration::{Declaration, Fault, Source};
pub use folder::{Declared, Folder, Found, Plugin};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::base::{Error, FieldError, Object, digest};
use crate::define::PlanPatch;

/// One plan as a file gives it: read, but not yet validated.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PlanFile {
    pub path: String,
    /// The plan's name if `fields` has none.
    pub stem: String,
    /// The plan that `rota apply` is to change, where a name would not say.
    pub plan_id: Option<String>,
    pub fields: Object,
    /// The line of each key, by its path. The empty path is the plan's first line. A plan that
    /// came in a request's body has none.
    pub lines: BTreeMap<String, usize>,
    /// The file that its instructions were read from. Only the process that read it needs this.
    #[serde(skip)]
    pub instructions_file: Option<String>,
}

impl PlanFile {
    pub fn name(&self) -> &str {
        let given = self.fields.get("name").and_then(Value::as_str).map(str::trim);
        given.filter(|name| !name.is_empty()).unwrap_or(&self.stem)
    }

    pub fn patch(&self) -> PlanPatch {
        let mut fields = self.fields.clone();
        if fields.get("name").is_none_or(Value::is_string) {
            fields.insert("name".into(), self.name().into());
        }
        PlanPatch::read(fields)
    }

    /// The same for files that differ only in name, layout or comments.
    pub fn digest(&self) -> String {
        digest::of_json(self.fields.clone().into())
    }

    /// The same for files that say when in the same words.
    pub fn timing_digest(&self) -> String {
        digest::of_json(json!(["when", "schedule", "timezone"].map(|key| self.fields.get(key))))
    }

    /// Gives each of an error's faults its file and line.
    pub fn place(&self, error: Error) -> Error {
        let at = |field: &str| match self.lines.is_empty() {
            true => self.path.clone(),
            false => format!("{}, line {}", self.path, self.line_of(field)),
        };
        let placed = |FieldError { field, message }: &FieldError| {
            format!("{}: {field}: {message}", at(field))
        };
        let message = match error.fields.as_slice() {
            [] => format!("{}: {}", at(""), error.message),
            fields => fields.iter().map(placed).collect::<Vec<_>>().join("\n"),
        };
        Error { message, ..error }
    }

    /// The line of this field, or else of the nearest thing that stands for it.
    fn line_of(&self, field: &str) -> usize {
        let parent = field.split('.').next().unwrap_or_default();
        let other_spelling = match parent {
            "schedule" => "when",
            "instructions" => "instructions_file",
            "timezone" => "schedule.timezone",
            _ => "",
        };
        let lines = [field, parent, other_spelling, ""].map(|key| self.lines.get(key));
        lines.into_iter().flatten().next().copied().unwrap_or(1)
    }
}
