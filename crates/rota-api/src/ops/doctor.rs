//! The checks of `rota doctor`.

use std::collections::BTreeMap;
use std::fmt::Display;

use rota_core::settings::mask::Secrets;
use rota_core::string_enum;
use serde::{Deserialize, Serialize};

use crate::{Access, operations};

operations! {
    /// Tries the sandbox, providers, MCP servers and channels from the daemon's own process.
    Examine -> ChecksReply: read(Access::Owner).needs_daemon() {
        delivery_errors: DeliveryErrors,
    }
}

/// For each channel that has deliveries that went wrong and are still unsent, the latest error.
pub type DeliveryErrors = BTreeMap<String, String>;

#[derive(Default, Serialize, Deserialize)]
pub struct ChecksReply {
    pub checks: Vec<Check>,
}

string_enum! {
    pub enum Severity {
        Ok = "ok",
        Warning = "warning",
        Failed = "failed",
    }
}

#[derive(Serialize, Deserialize)]
pub struct Check {
    /// Such as `clock` or `provider local`.
    pub name: String,
    #[serde(flatten)]
    pub finding: Finding,
}

#[derive(Serialize, Deserialize)]
pub struct Finding {
    pub status: Severity,
    pub message: String,
    /// Null exactly when all is well.
    pub fix: Option<String>,
}

impl Finding {
    pub fn ok(message: impl Display) -> Self {
        Self { status: Severity::Ok, message: message.to_string(), fix: None }
    }

    pub fn warning(message: impl Display, fix: impl Display) -> Self {
        Self { status: Severity::Warning, fix: Some(fix.to_string()), ..Self::ok(message) }
    }

    pub fn failed(message: impl Display, fix: impl Display) -> Self {
        Self { status: Severity::Failed, ..Self::warning(message, fix) }
    }

    /// rota's errors are mostly worded `CAUSE; REMEDY`. One that is not gets the usual `fix`.
    pub fn of_error(error: &str, fix: &str) -> Self {
        let (cause, fix) = error.rsplit_once("; ").unwrap_or((error, fix));
        Self::failed(cause, fix)
    }

    pub fn mask(&mut self, secrets: &Secrets) {
        self.fix.iter_mut().chain([&mut self.message]).for_each(|text| secrets.mask(text));
    }

    pub fn about(self, name: &str) -> Check {
        Check { name: name.into(), finding: self }
    }
}
