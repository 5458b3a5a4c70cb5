//! Checks of this machine: its disk, its worktrees and its zone data.

use rota_api::ops::Finding;
use rota_config::Config;
use rota_config::host::Host;
use rota_core::access::workspace::MAX_KEPT_WORKTREES;
use rota_core::ports::Clock;
use rota_schedule::Zone;

use crate::process::SystemClock;

const TOO_FULL_MB: u64 = 50;
const NEARLY_FULL_MB: u64 = 500;

/// Some country changes its clocks' rules nearly every year.
const ZONE_DATA_YEARS: i16 = 2;

pub fn disk(host: &Host) -> Finding {
    let home = host.home.dir();
    // The home need not exist yet.
    let Some(disk) = home.ancestors().find_map(|dir| rustix::fs::statvfs(dir).ok()) else {
        return Finding::failed("the home cannot be reached", "set ROTA_HOME to another folder");
    };
    let free_mb = disk.f_bavail.saturating_mul(disk.f_frsize) >> 20;
    let message = format!("{free_mb} MB free for {}", home.display());
    let fix = "free some space; on a full disk rota takes no new work";
    match free_mb {
        ..TOO_FULL_MB => Finding::failed(message, fix),
        TOO_FULL_MB..NEARLY_FULL_MB => Finding::warning(message, fix),
        _ => Finding::ok(message),
    }
}

/// Nothing is said where there are none.
pub fn worktrees(config: &Config) -> Option<Finding> {
    let folder = config.setup.settings.worktrees();
    let count = std::fs::read_dir(&folder).ok()?.count();
    let message = format!("{count} in {}", folder.display());
    let most = MAX_KEPT_WORKTREES + config.setup.settings.max_concurrent_runs;
    let fix = "take what you want of their work, and remove each with `git worktree remove`";
    match count {
        0 => None,
        _ if count > most => Some(Finding::warning(message, fix)),
        _ => Some(Finding::ok(message)),
    }
}

pub fn zones(config: &Config) -> Finding {
    let year = Zone::utc().tz().to_datetime(SystemClock.now()).year();
    check_zones(config.setup.settings.zone.as_ref(), &Zone::data_release(), year)
}

fn check_zones(zone: Option<&Zone>, release: &str, year: i16) -> Finding {
    let Some(zone) = zone else {
        return Finding::failed("this machine's zone has no name", "set `timezone` in config.toml");
    };
    match release.get(..4).and_then(|year| year.parse::<i16>().ok()) {
        Some(made) if year < made => {
            let message = format!("the clock says {year}, which is before release {release}");
            Finding::failed(message, "set the clock")
        }
        Some(made) if year - made >= ZONE_DATA_YEARS => {
            let fix = "update the system's tzdata, or rota; the newer of the two is used";
            Finding::warning(format_args!("release {release} is old"), fix)
        }
        _ => Finding::ok(format_args!("release {release}; plans default to {zone}")),
    }
}

#[cfg(test)]
mod tests {
    use rota_api::ops::Severity;

    use super::*;

    #[test]
    fn zone_data_is_judged_by_its_age() {
        let verdict = |year| check_zones(Some(&Zone::utc()), "2026b", year).status;
        let verdicts = [1970, 2026, 2027, 2028].map(verdict);
        assert_eq!(verdicts, [Severity::Failed, Severity::Ok, Severity::Ok, Severity::Warning]);
        assert_eq!(check_zones(None, "2026b", 2026).status, Severity::Failed);
    }
}
