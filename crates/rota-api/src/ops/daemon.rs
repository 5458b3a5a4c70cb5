//! What a daemon says of its own process, beside the engine's health.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// The variables that the configuration takes, each with a short digest of its value if it is set.
/// Two processes compare these without sending a key.
pub type VariableDigests = BTreeMap<String, Option<String>>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DaemonState {
    pub pid: u32,
    pub url: String,
    pub started_at: Timestamp,
    /// Started in the background by a command, rather than by `rota serve`.
    pub detached: bool,
    /// Started by the installed service.
    pub service: bool,
    /// Its user has said that something starts it after a reboot.
    pub supervised: bool,
    /// How often it has read its configuration again, whether or not that was sound.
    pub reloads: u64,
    /// What is configured and does not work, each with its remedy.
    pub problems: Vec<String>,
    pub variables: VariableDigests,
}

impl DaemonState {
    /// How to give it the variables of the present shell.
    pub fn renewal(&self) -> &'static str {
        match (self.service, self.detached) {
            (true, _) => "run `rota service install` again",
            (_, true) => "run `rota restart`",
            _ => "start `rota serve` again",
        }
    }
}
