//! A drain: a time during which no slot fires and no run starts.

use jiff::Timestamp;
use rota_schedule::{Period, TimestampSchema};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::base::{Code, Error, Result, later};

/// Long enough for an upgrade. A drain that somebody forgets costs no more than this.
const USUAL: Period = Period::from_secs(15 * 60);
const SHORTEST: Period = Period::from_secs(1);
const LONGEST: Period = Period::from_secs(24 * 3600);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Drain {
    /// Null for every node.
    pub node: Option<String>,
    #[schemars(with = "TimestampSchema")]
    pub since: Timestamp,
    /// When it ends by itself. Null for the pause after a restore, which only the owner ends.
    #[schemars(with = "Option<TimestampSchema>")]
    pub until: Option<Timestamp>,
}

impl Drain {
    pub fn lease(node: Option<String>, length: Option<Period>, now: Timestamp) -> Result<Self> {
        let length = length.unwrap_or(USUAL);
        if !(SHORTEST..=LONGEST).contains(&length) {
            let message = format!("must be from {SHORTEST} to {LONGEST}; drain again to renew it");
            return Err(Error::invalid("duration", message));
        }
        Ok(Self { node, since: now, until: Some(later(now, length.get())) })
    }

    pub fn after_restore(now: Timestamp) -> Self {
        Self { node: None, since: now, until: None }
    }

    /// What somebody who asks for a run is told.
    pub fn refusal(&self) -> Error {
        let message = match self.until {
            Some(until) => format!(
                "rota is draining, so no run starts before {until:.0}; try again then, or end the \
                 drain with `rota release`"
            ),
            None => "rota was restored from a backup, so no run starts until its owner runs \
                     `rota release`"
                .into(),
        };
        Error::new(Code::Draining, message)
    }
}
