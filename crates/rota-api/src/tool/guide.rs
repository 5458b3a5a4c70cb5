//! What results teach a model, because the schema has no room for it.

use serde_json::{Value, json};

use super::mode::Mode;

/// A valid call, given ids that exist.
pub fn example(mode: Mode) -> Value {
    let (plan_id, run_id, request_id) = ("<plan_id>", "<run_id>", "<a new unique text>");
    match mode {
        Mode::Options | Mode::List => json!({"mode": mode}),
        Mode::View | Mode::Runs => json!({"mode": mode, "plan_id": plan_id}),
        Mode::Create => json!({
            "mode": mode,
            "request_id": request_id,
            "name": "Morning digest",
            "instructions": "Summarise yesterday's commits in this repository.",
            "schedule": {"kind": "daily", "at": "09:00"},
        }),
        Mode::Update => json!({
            "mode": mode,
            "request_id": request_id,
            "plan_id": plan_id,
            "expected_revision": 1,
            "schedule": {"kind": "weekly", "weekdays": [0, 4], "at": "17:30"},
        }),
        Mode::Delete | Mode::RunNow => json!({
            "mode": mode,
            "request_id": request_id,
            "plan_id": plan_id,
            "expected_revision": 1,
        }),
        Mode::ViewRun | Mode::Cancel => json!({"mode": mode, "run_id": run_id}),
        Mode::Preview => json!({"mode": mode, "schedule": {"kind": "cron", "expr": "0 9 * * 1-5"}}),
    }
}

/// The settings that create and update accept beyond those in the schema.
pub fn settings() -> Value {
    json!({
        "policy": {
            "overlap": "while a run is unfinished, a slot or event is: skip, queue (one waits), all (each waits), allow, replace",
            "missed": "after downtime run: latest, all, skip",
            "max_late": "an older slot is skipped; a period such as 90s, 30m or 24h",
            "max_runs": "the plan ends after this many",
            "jitter": "a period; the most that a start is delayed at random",
            "active_hours": "such as 08:00-22:00, in the plan's zone",
            "max_runs_per_day": "a number",
            "timeout": "a period, for the whole run",
            "retries": "further tries after a fault that passes; unset, an agent run waits it out",
            "fallbacks": "provider/model names to try next",
            "suspend_after_failures": "failures in a row",
            "max_rounds": "model calls in a run",
            "max_tool_calls": "in a run",
            "max_result_bytes": "of tool results in a run",
            "run_usd": "hard cap for a run",
            "day_usd": "hard cap for a day",
            "approval_timeout": "a period; then the answer is no",
            "precheck": "shell text; exit 0 goes on with its output as context, 1 skips the run",
            "verify": "shell text given the output on stdin; non-zero fails the run",
            "network": "true allows the network in the sandbox; needs permission auto",
            "worktree": "true gives each run a fresh git worktree",
            "deliver_on": "always, failure, never",
        },
        "session_settings": {
            "turn_settings": "{model_id, effort_id, service_tier_id}, the same as the model fields; null unpins the model",
            "progress_card_enabled": "true or false",
            "reaction_pulse_enabled": "true or false",
            "completion_mention_enabled": "true or false",
            "message_context_mode": "current-only, catch-up",
        },
        "schedule": {
            "every_seconds": "for an interval, instead of every_minutes",
            "anchor": "epoch seconds that an interval counts from; by default its creation",
        },
        "chat_id": "one of a chat channel's configured chats",
        "clear": "on update, names to reset to their defaults, such as model or policy.max_runs",
    })
}
