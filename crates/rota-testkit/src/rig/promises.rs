//! The promises of `docs/architecture.md` that can be read off the store.

use rota_core::base::{Result, Usd};
use rota_core::conversation::markup;
use rota_core::run::journal::{Decision, Event};
use rota_core::run::{Reason, WaitCause};
use rota_store::{INSTANCE, Tx, params};

/// Each query finds the ids of what breaks its promise.
const QUERIES: &[(&str, &str)] = &[
    (
        "a slot has two runs",
        "SELECT plan_id FROM runs WHERE triggered_by IN ('scheduled', 'backfill') AND status <> 'skipped'
         GROUP BY plan_id, due_at HAVING COUNT(*) > 1",
    ),
    ("a skip has no reason", "SELECT run_id FROM runs WHERE status = 'skipped' AND reason IS NULL"),
    (
        "a run's status and its end disagree",
        "SELECT run_id FROM runs
         WHERE (finished_at IS NULL) <> (status IN ('queued', 'running', 'waiting'))",
    ),
    (
        "a run ended and the inbox was not told",
        "SELECT run_id FROM runs WHERE rehearsal = 0 AND COALESCE(disposition, '') <> 'steered'
           AND (status IN ('failed', 'uncertain') OR status = 'succeeded' AND reason IS NULL)
           AND run_id NOT IN (SELECT run_id FROM notices WHERE run_id IS NOT NULL)",
    ),
    (
        "an event that its plan accepted was dropped",
        r#"SELECT r.run_id FROM runs r
           JOIN plan_revisions p ON p.plan_id = r.plan_id AND p.revision = r.plan_revision
           WHERE r.trigger_key LIKE 'event:%' AND p.spec LIKE '%"overlap":"all"%' AND r.status = 'skipped'
             AND r.reason IN ('overlap', 'paused', 'suspended', 'budget', 'replaced', 'rate_limit')"#,
    ),
    (
        "an event started before the one ahead of it had ended",
        r#"SELECT r.run_id FROM (
             SELECT run_id, plan_id, plan_revision, started_at, steers,
               COUNT(*) OVER ahead - COUNT(finished_at) OVER ahead AS unfinished
             FROM runs WHERE trigger_key LIKE 'event:%'
             WINDOW ahead AS (PARTITION BY plan_id, plan_revision ORDER BY seq
               ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)) r
           JOIN plan_revisions p ON p.plan_id = r.plan_id AND p.revision = r.plan_revision
           WHERE r.started_at IS NOT NULL AND r.steers = 0 AND r.unfinished > 0
             AND p.spec LIKE '%"overlap":"all"%'"#,
    ),
    (
        "a run that has ended still holds money",
        "SELECT run_id FROM runs WHERE finished_at IS NOT NULL AND hold IS NOT NULL",
    ),
    (
        "a failure does not say why",
        "SELECT run_id FROM runs WHERE status IN ('failed', 'uncertain') AND COALESCE(error, '') = ''",
    ),
    (
        "a pending delivery has no next attempt",
        "SELECT delivery_id FROM deliveries WHERE (status = 'pending') <> (next_at IS NOT NULL)",
    ),
    (
        "an unfinished run has no owner, no deadline and nothing to be behind",
        "SELECT r.run_id FROM runs r WHERE r.finished_at IS NULL AND r.status <> 'running'
           AND NOT (r.status = 'waiting' AND r.hold IS NOT NULL)
           AND r.wake_at IS NULL AND NOT EXISTS (
             SELECT 1 FROM runs o WHERE o.finished_at IS NULL AND o.seq <> r.seq
               AND (o.plan_id = r.plan_id OR o.thread_id = r.thread_id)
               AND (o.seq < r.seq OR o.status IN ('running', 'waiting') OR o.wake_at IS NOT NULL))",
    ),
    (
        "a thread has an active run that it does not name",
        "SELECT r.run_id FROM runs r JOIN threads t ON t.thread_id = r.thread_id
         WHERE r.turn IS NOT NULL AND r.finished_at IS NULL
           AND COALESCE(t.active_run_id, '') <> r.run_id",
    ),
    (
        "a thread is held by a run that has ended",
        "SELECT t.thread_id FROM threads t JOIN runs r ON r.run_id = t.active_run_id
         WHERE r.finished_at IS NOT NULL",
    ),
    (
        "a tally is not the number of its rows",
        "SELECT name FROM (SELECT name, total FROM tallies UNION ALL SELECT state, -1 FROM plans
           UNION ALL SELECT 'made by ' || author, -1 FROM plan_revisions r
             JOIN plans p ON p.plan_id = r.plan_id WHERE r.revision = 1
           UNION ALL SELECT 'unread', -1 FROM notices WHERE is_read = 0) AS counted
         GROUP BY name HAVING SUM(total) <> 0",
    ),
    ( "a run's journal has a hole",
        "SELECT r.run_id FROM runs r
         WHERE r.events <> (SELECT COUNT(*) FROM events e WHERE e.run_seq = r.seq)",
    ),
];

/// A line for each breach.
pub fn broken(tx: &mut Tx) -> Result<Vec<String>> {
    let mut broken = Vec::new();
    for (promise, sql) in QUERIES {
        let ids = tx.all::<String>(sql, &[])?;
        broken.extend(ids.into_iter().map(|id| format!("{promise}: {id}")));
    }

    broken.extend(untrue_notices(tx)?);

    let (mut held, mut steered) = (Usd::ZERO, Vec::new());
    for row in tx.runs_where("events > 0", &[])? {
        held = held
            + row.state.running().and_then(|it| it.reservation.as_ref()?.usd).unwrap_or_default();
        let (mut is_open, mut lacks_approval) = (false, false);
        for entry in tx.events(row.seq, 0, usize::MAX)? {
            lacks_approval = match &entry.event {
                Event::Waited { wait } if matches!(wait.cause, WaitCause::Approval { .. }) => true,
                Event::Decided { decision: Decision::Approve { .. }, by: Some(_) }
                | Event::ModelReplied { .. }
                | Event::Agent(_) => false,
                _ => lacks_approval,
            };
            match entry.event {
                Event::ToolCalled { .. } if lacks_approval => {
                    broken.push(format!("a call was made that nobody approved: {}", row.id));
                }
                Event::ToolCalled { .. } if is_open => {
                    broken.push(format!("an unsafe call was repeated: {}", row.id));
                }
                Event::ToolCalled { repeatable, .. } => is_open = !repeatable,
                Event::ToolReturned { .. }
                | Event::ToolNeeds { .. }
                | Event::Decided { decision: Decision::Retry, by: Some(_) } => is_open = false,
                // The call never reached its server.
                Event::Waited { wait } if wait.cause.status().1 == Reason::Outage => {
                    is_open = false
                }
                Event::Input { steered_by: Some(id), .. } if steered.contains(&id) => {
                    broken.push(format!("input was taken twice: {id}"));
                }
                Event::Input { steered_by, .. } => steered.extend(steered_by),
                _ => {}
            }
        }
    }
    let sql = "SELECT CAST(SUM(reserved) AS BIGINT) FROM accounts WHERE account = $1";
    let reserved: Usd = tx.value(sql, params![INSTANCE])?.unwrap_or_default();
    if reserved != held {
        broken.push(format!("{reserved} is reserved, and runs hold {held}"));
    }
    Ok(broken)
}

/// A failure's notice gives its cause, and a model's result holds none of its markup.
fn untrue_notices(tx: &mut Tx) -> Result<Vec<String>> {
    const ENDINGS: &str = "SELECT r.run_id, r.status, r.provider, r.error, n.text FROM runs r
        JOIN notices n ON n.run_id = r.run_id WHERE n.kind = 'run.finished'";
    type Ending = ((String, String), (Option<String>, Option<String>), String);
    let breaches = tx.all::<Ending>(ENDINGS, &[])?.into_iter().map(
        |((id, status), (provider, error), text)| {
            let cause = error.as_deref().and_then(|error| error.lines().next());
            let has_markup = || markup::has_call(&text) || markup::without_reasoning(&text) != text;
            match status.as_str() {
                "failed" if !cause.is_some_and(|cause| text.contains(cause)) => {
                    Some(format!("a failure was told without its cause: {id}"))
                }
                "succeeded" if provider.is_some() && has_markup() => {
                    Some(format!("a model's markup was told as a result: {id}"))
                }
                _ => None,
            }
        },
    );
    Ok(breaches.flatten().collect())
}
