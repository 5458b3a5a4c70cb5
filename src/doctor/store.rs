//! Checks of the database, and of the clock against what it holds.

use jiff::{SignedDuration, Timestamp};
use rota_api::Result;
use rota_api::ops::{Check, DeliveryErrors, Finding, HealthReply};
use rota_config::Config;
use rota_config::host::Host;
use rota_core::base::{ON_TIME, later};
use rota_core::plan::PlanState;
use rota_core::ports::Clock;
use rota_store::{Location, Store, Tx};

use crate::process::SystemClock;

/// Clocks that are kept in step differ by far less.
const MAX_SKEW: SignedDuration = SignedDuration::from_secs(5);

pub async fn examine(
    host: &Host,
    config: &Config,
    status: Option<&HealthReply>,
) -> (Vec<Check>, DeliveryErrors) {
    let location = config.location(host);
    let store_error = status.and_then(|status| status.store_error.clone());
    let look = async {
        let store = Store::open_read_only(location.clone()).await?;
        let query = move |tx: &mut Tx| {
            let mut checks = vec![database(tx, &location, store_error)?.about("database")];
            checks.push(clock(tx, &location)?.about("clock"));
            checks.extend(plans(tx)?.map(|it| it.about("plans")));
            let stuck = tx.stuck_channels()?.into_iter();
            Ok((checks, stuck.map(|it| (it.channel, it.error)).collect()))
        };
        store.read(query).await
    };
    look.await.unwrap_or_else(|error| {
        let fix = "check `database` in config.toml, and its server";
        (vec![Finding::of_error(&error.message, fix).about("database")], DeliveryErrors::new())
    })
}

fn database(tx: &mut Tx, location: &Location, store_error: Option<String>) -> Result<Finding> {
    Ok(match (store_error, location) {
        (Some(error), _) => Finding::of_error(&error, "see daemon.log in rota's home"),
        (None, Location::Postgres(_)) => Finding::ok("PostgreSQL answers"),
        (None, Location::Sqlite(path)) if !path.exists() => Finding::ok("none yet"),
        (None, Location::Sqlite(path)) if tx.is_sqlite_sound()? => {
            Finding::ok(format_args!("{} is intact", path.display()))
        }
        (None, Location::Sqlite(path)) => {
            let message = format!("{} is damaged", path.display());
            Finding::failed(message, "run `rota restore FILE --replace` with your latest backup")
        }
    })
}

fn clock(tx: &mut Tx, location: &Location) -> Result<Finding> {
    let server = matches!(location, Location::Postgres(_)).then(|| tx.postgres_clock());
    let server = server.transpose()?.flatten();
    let now = SystemClock.now();
    Ok(check_clock(now, server, tx.last_armed()?, tx.count_ahead_of_clock()?))
}

fn check_clock(
    now: Timestamp,
    server: Option<Timestamp>,
    written: Option<Timestamp>,
    ahead_of_clock: u64,
) -> Finding {
    let skew = server.map(|server| now.duration_since(server).abs()).filter(|it| *it > MAX_SKEW);
    if let Some(skew) = skew {
        let message = format!("it is {} s from PostgreSQL's", skew.as_secs());
        Finding::failed(message, "keep both machines' clocks in step with NTP")
    } else if let Some(written) = written.filter(|at| *at > later(now, ON_TIME)) {
        let message = format!("it says {now:.0}, and a plan was last looked at at {written:.0}");
        Finding::failed(message, "set the clock, or if it is right, `rota start` and `rota rearm`")
    } else if ahead_of_clock > 0 {
        let message = format!("it went back, and plans that are ahead of it: {ahead_of_clock}");
        Finding::failed(message, "set the clock, or if it is right, run `rota rearm`")
    } else {
        Finding::ok(format_args!("{now:.0}, and not behind the database"))
    }
}

fn plans(tx: &mut Tx) -> Result<Option<Finding>> {
    let damaged = tx.damaged_plans()?;
    if let Some(first) = damaged.first() {
        let message = format!("{} cannot be read, such as {first}", damaged.len());
        let fix = "restore a backup, or `rota rm` each by its full id and add it again";
        return Ok(Some(Finding::failed(message, fix)));
    }
    let suspended = tx.plans_in(PlanState::Suspended)?;
    let fix = "find them in `rota list`; `rota show PLAN` says why, and `rota resume PLAN` goes on";
    Ok((suspended > 0).then(|| Finding::warning(format_args!("{suspended} suspended"), fix)))
}

#[cfg(test)]
mod tests {
    use rota_api::ops::Severity;

    use super::*;

    #[test]
    fn a_clock_fails_when_it_is_behind_the_store_or_apart_from_its_server() {
        let at = |second| Some(Timestamp::from_second(second).unwrap());
        for (server, written, ahead_of_clock, verdict) in [
            (at(1003), at(1030), 0, Severity::Ok),
            (at(990), None, 0, Severity::Failed),
            (None, at(2000), 0, Severity::Failed),
            (None, at(900), 1, Severity::Failed),
        ] {
            assert_eq!(
                check_clock(at(1000).unwrap(), server, written, ahead_of_clock).status,
                verdict
            );
        }
    }
}
