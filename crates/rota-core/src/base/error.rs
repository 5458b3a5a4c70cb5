//! The one error that every interface returns.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::string_enum;

pub type Result<T, E = Error> = std::result::Result<T, E>;

string_enum! {
    pub enum Code {
        InvalidRequest = "invalid_request",
        NotFound = "not_found",
        RevisionConflict = "revision_conflict",
        RequestConflict = "request_conflict",
        RunInProgress = "run_in_progress",
        NotWaiting = "not_waiting",
        TargetInactive = "target_inactive",
        Unauthorized = "unauthorized",
        PermissionDenied = "permission_denied",
        Draining = "draining",
        RateLimited = "rate_limited",
        InvalidCallContext = "invalid_call_context",
        Unavailable = "unavailable",
        Timeout = "timeout",
        InternalError = "internal_error",
    }
}

/// Says what happened and what to do next. It never repeats a submitted value or an unknown
/// field's name, since either may hold a secret.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub code: Code,
    pub message: String,
    #[serde(default)]
    pub fields: Vec<FieldError>,
    /// Only with `revision_conflict`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "u64")]
    pub current_revision: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct FieldError {
    /// A path such as `schedule.at`. An unknown field is filed under the one that it resembles, or
    /// else under its parent.
    pub field: String,
    pub message: String,
}

impl FieldError {
    pub fn new(field: impl Into<String>, message: impl Into<String>) -> Self {
        Self { field: field.into(), message: message.into() }
    }
}

impl Error {
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), fields: Vec::new(), current_revision: None }
    }

    /// An error whose message is made of its fields' messages.
    pub fn of_fields(code: Code, fields: Vec<FieldError>) -> Self {
        let lines: Vec<_> = fields.iter().map(|f| format!("{}: {}", f.field, f.message)).collect();
        Self { fields, ..Self::new(code, lines.join("\n")) }
    }

    /// Fails if there are any such fields.
    pub fn check(code: Code, fields: Vec<FieldError>) -> Result<()> {
        if fields.is_empty() { Ok(()) } else { Err(Self::of_fields(code, fields)) }
    }

    pub fn invalid(field: &str, message: impl Into<String>) -> Self {
        Self::of_fields(Code::InvalidRequest, vec![FieldError::new(field, message)])
    }

    pub fn denied(field: &str, message: impl Into<String>) -> Self {
        Self::of_fields(Code::PermissionDenied, vec![FieldError::new(field, message)])
    }

    pub fn revision_conflict(current: u64) -> Self {
        let message = format!(
            "the plan has changed and is now at revision {current}; view it, then send that as \
             expected_revision"
        );
        Self { current_revision: Some(current), ..Self::new(Code::RevisionConflict, message) }
    }
}
