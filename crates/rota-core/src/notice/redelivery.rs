//! Messages that have not got through to their channels.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::base::RunId;

/// However long a channel asks rota to wait.
pub const LONGEST_REDELIVERY_DELAY: Duration = Duration::from_secs(24 * 3600);

/// A channel with messages that have not got through.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct StuckChannel {
    pub channel: String,
    pub messages: u64,
    /// Why the newest of them did not.
    pub error: String,
}

/// What the inbox says of a message that was given up.
pub fn undelivered(plan: &str, run: Option<&RunId>, channel: &str, why: &str) -> String {
    let which = run.map_or("--all", RunId::short);
    format!(
        "A message about \"{plan}\" did not reach {channel}: {why}.\nIt is kept, and `rota \
         redeliver {which}` sends it again."
    )
}

/// How long after its `attempts`-th failure a delivery is tried again: three times in the first
/// half minute, and then ever more slowly. `None` once it is a day old.
pub fn redelivery_delay(attempts: u32, age: Duration, asked: Option<Duration>) -> Option<Duration> {
    const SECONDS: [u64; 9] = [1, 4, 15, 30, 60, 120, 300, 600, 1800];
    const DAY: Duration = Duration::from_secs(24 * 3600);
    let step = (attempts.saturating_sub(1) as usize).min(SECONDS.len() - 1);
    // Age alone would give up on a message that had one try before a weekend's sleep.
    let is_spent = age >= DAY && attempts as usize > SECONDS.len();
    (!is_spent).then(|| {
        Duration::from_secs(SECONDS[step])
            .max(asked.unwrap_or_default().min(LONGEST_REDELIVERY_DELAY))
    })
}
