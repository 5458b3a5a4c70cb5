//! A flag is applied or refused, never accepted and ignored.

use serde_json::json;

use crate::home;

#[tokio::test]
async fn a_zero_or_empty_limit_is_refused_and_a_jitter_of_zero_is_none() {
    let home = home();
    let add = ["add", "daily at 09:00", "true", "--script", "--name", "job"];
    for (flag, field) in [
        ("--max-runs=0", "policy.max_runs"),
        ("--max-runs-per-day=0", "policy.max_runs_per_day"),
        ("--timeout=0s", "policy.timeout"),
        ("--max-late=0", "policy.max_late"),
        ("--policy=suspend_after_failures=0", "policy.suspend_after_failures"),
        ("--max-runs=", "policy.max_runs"),
        ("--day-usd=null", "policy.day_usd"),
        ("--permission=undefined", "permission"),
        ("--verify=", "policy.verify"),
        ("--tz=", "timezone"),
        ("--tz=EST", "timezone"),
        ("--until=", "schedule.end_at"),
    ] {
        let refusal = home.json(&[&add[..], &[flag]].concat()).await;
        assert_eq!(refusal["error"]["fields"][0]["field"], field, "{flag}: {refusal:#}");
    }
    let twice = home.json(&[&add[..], &["--max-runs=3", "--policy=max_runs=5"]].concat()).await;
    assert_eq!(twice["error"]["fields"][0]["field"], "policy.max_runs", "{twice:#}");
    home.ok(&[&add[..], &["--jitter=5m"]].concat()).await;
    assert_eq!(
        home.ok(&["edit", "job", "--jitter=0"]).await["plan"]["policy"]["jitter"],
        json!(null)
    );
}

#[tokio::test]
async fn a_command_with_an_end_can_be_repeated_under_its_request_id() {
    let home = home();
    let add = ["add", "every 90m", "Hi", "--notify", "--until=2999-01-01T00:00Z", "--request-id=a"];
    let edit = ["edit", "Hi", "--until=2998-01-01T00:00Z", "--request-id=b"];
    let added = home.ok(&add).await;
    let edited = home.ok(&edit).await;
    let mut schedule = added["plan"]["schedule"].clone();
    assert_eq!(schedule["end_at"], "2999-01-01T00:00:00Z");
    schedule["end_at"] = "2998-01-01T00:00:00Z".into();
    assert_eq!(edited["plan"]["schedule"], schedule);
    for command in [&add[..], &edit] {
        assert_eq!(home.ok(command).await["replayed"], true);
    }

    for when in ["daily at 9 until 2900-01-01", "in 2 hours"] {
        let refusal = home.json(&["edit", "Hi", "--when", when, "--until=2999-01-01"]).await;
        assert_eq!(refusal["error"]["fields"][0]["field"], "schedule.end_at", "{refusal:#}");
    }
}
