//! `[retention]`.

use std::time::Duration;

use rota_api::Result;
use rota_core::retention::{LEAST_FOR_RECEIPTS, LEAST_FOR_RUNS, Retention};
use rota_schedule::Period;

use super::setting::Setting;

/// Below this, `0` would be taken for "never prune" and do the opposite.
const LEAST: Duration = Duration::from_secs(3600);

pub fn read(table: &Setting) -> Result<Retention> {
    table.only(&["transcripts", "runs", "receipts", "audit"])?;
    let usual = Retention::default();
    let read = |key, least| table.read(key, |setting| life(setting, least));
    Ok(Retention {
        transcripts: read("transcripts", LEAST)?.unwrap_or(usual.transcripts),
        runs: read("runs", LEAST_FOR_RUNS)?.unwrap_or(usual.runs),
        receipts: read("receipts", LEAST_FOR_RECEIPTS)?.unwrap_or(usual.receipts),
        audit: read("audit", LEAST)?.unwrap_or(usual.audit),
    })
}

fn life(setting: &Setting, least: Duration) -> Result<Option<Duration>> {
    let text = setting.text()?;
    match text.parse().map(Period::get) {
        _ if text == "forever" => Ok(None),
        Ok(life) if life >= least => Ok(Some(life)),
        _ => Err(setting.fault(format_args!(
            "must be \"forever\", or a length of time from {} to ten years, such as \"90d\"",
            Period::from_secs(least.as_secs())
        ))),
    }
}
