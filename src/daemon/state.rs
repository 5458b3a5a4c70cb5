//! What a daemon says of itself, beside the engine's health.

use jiff::Timestamp;
use rota_api::ops::{Health, HealthReply};
use rota_api::{Identity, Operation, Request, Result, Service, ask};
use serde::{Deserialize, Serialize};

use super::variables::Variables;

/// The reply to [`Health`] as the owner gets it.
#[derive(Serialize, Deserialize)]
pub struct Status {
    #[serde(flatten)]
    pub health: HealthReply,
    /// `None` when the store was read without a daemon.
    pub daemon: Option<DaemonState>,
}

#[derive(Clone, Serialize, Deserialize)]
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
    pub variables: Variables,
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

struct ViewStatus;

impl From<ViewStatus> for Request {
    fn from(_: ViewStatus) -> Self {
        Health {}.into()
    }
}

impl Operation for ViewStatus {
    type Reply = Status;
}

impl Status {
    pub async fn of(service: &dyn Service) -> Result<Self> {
        ask(service, Identity::Owner.into(), ViewStatus).await
    }
}
