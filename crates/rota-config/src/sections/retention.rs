//! `[retention]`.

use std::time::Duration;

use rota_api::Result;
use rota_core::settings::retention::{LEAST_FOR_RECEIPTS, LEAST_FOR_RUNS, Retention};
use rota_schedule::Period;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::file::Setting;

/// Below this, `0` would be taken for "never prune" and do the opposite.
const LEAST: Duration = Duration::from_secs(3600);

/// How long records are kept: each is "forever", or a length of time such as "90d".
#[derive(Default, Deserialize, JsonSchema)]
pub struct RetentionTable {
    /// How long the steps of a run are kept.
    transcripts: Option<String>,
    /// How long a run's record, result and notices are kept.
    runs: Option<String>,
    /// How long request ids and webhook event ids are kept.
    receipts: Option<String>,
    /// How long the audit trail is kept.
    audit: Option<String>,
}

impl RetentionTable {
    pub fn read(&self, at: &Setting) -> Result<Retention> {
        let default = Retention::default();
        let read = |key, text: &Option<String>, least, default| {
            text.as_deref().map_or(Ok(default), |text| period(&at.at(key), text, least))
        };
        Ok(Retention {
            transcripts: read("transcripts", &self.transcripts, LEAST, default.transcripts)?,
            runs: read("runs", &self.runs, LEAST_FOR_RUNS, default.runs)?,
            receipts: read("receipts", &self.receipts, LEAST_FOR_RECEIPTS, default.receipts)?,
            audit: read("audit", &self.audit, LEAST, default.audit)?,
        })
    }
}

fn period(setting: &Setting, text: &str, least: Duration) -> Result<Option<Duration>> {
    match text.parse().map(Period::get) {
        _ if text == "forever" => Ok(None),
        Ok(period) if period >= least => Ok(Some(period)),
        _ => Err(setting.fault(format_args!(
            "must be \"forever\", or a length of time from {} to ten years, such as \"90d\"",
            Period::from_secs(least.as_secs())
        ))),
    }
}
