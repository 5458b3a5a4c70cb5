//! Times as people read them: on their own clock, and from now.

use jiff::{SignedDuration, Timestamp};
use rota_schedule::Zone;

pub struct Times {
    pub zone: Zone,
    pub now: Timestamp,
}

impl Times {
    /// In another zone, if it is known.
    pub fn in_zone(&self, name: &str) -> Self {
        Self { zone: Zone::named(name).unwrap_or_else(|_| self.zone.clone()), now: self.now }
    }

    /// `Mon 4 Jan 09:00`, with the year unless it is this one, and any seconds.
    pub fn local(&self, at: Timestamp) -> String {
        let local = self.zone.tz().to_datetime(at);
        let this_year = local.year() == self.zone.tz().to_datetime(self.now).year();
        let year = if this_year { "" } else { " %Y" };
        let seconds = if local.second() == 0 { "" } else { ":%S" };
        local.strftime(&format!("%a %-d %b{year} %H:%M{seconds}")).to_string()
    }

    /// `09:00:05`.
    pub fn clock(&self, at: Timestamp) -> String {
        self.zone.tz().to_datetime(at).strftime("%H:%M:%S").to_string()
    }

    /// `in 3h 5m`, `2d ago` or `now`.
    pub fn relative(&self, at: Timestamp) -> String {
        let ahead = self.now.duration_until(at);
        match (ahead.as_millis() + 500).div_euclid(1000) {
            0 => "now".into(),
            seconds @ 1.. => format!("in {}", rough(seconds.unsigned_abs())),
            seconds => format!("{} ago", rough(seconds.unsigned_abs())),
        }
    }

    /// `Mon 4 Jan 09:00 CET`.
    pub fn zoned(&self, at: Timestamp) -> String {
        format!("{} {}", self.local(at), self.zone.tz().to_offset_info(at).abbreviation())
    }
}

/// How long something took.
pub fn length(length: SignedDuration) -> String {
    match length.as_millis().unsigned_abs() {
        millis @ ..1000 => format!("{millis}ms"),
        millis @ ..10_000 => format!("{}.{}s", millis / 1000, millis % 1000 / 100),
        millis => rough(millis / 1000),
    }
}

/// The largest unit, and the next while it still matters.
fn rough(seconds: u128) -> String {
    let (minutes, hours, days) = (seconds / 60, seconds / 3600, seconds / 86_400);
    let (large, small) = match seconds {
        ..60 => ((seconds, 's'), (0, 's')),
        60..3600 => ((minutes, 'm'), (seconds % 60, 's')),
        3600..86_400 => ((hours, 'h'), (minutes % 60, 'm')),
        _ => ((days, 'd'), (hours % 24, 'h')),
    };
    match (large, small) {
        ((count @ 10.., unit), _) | ((count, unit), (0, _)) => format!("{count}{unit}"),
        ((count, unit), (rest, small)) => format!("{count}{unit} {rest}{small}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn berlin() -> Times {
        let now = "2027-01-04T08:00:00Z".parse().unwrap();
        Times { zone: Zone::named("Europe/Berlin").unwrap(), now }
    }

    #[test]
    fn a_local_time_has_the_year_and_seconds_only_where_they_say_something() {
        let local = |at: &str| berlin().local(at.parse().unwrap());
        assert_eq!(local("2027-07-05T07:00:00Z"), "Mon 5 Jul 09:00");
        assert_eq!(local("2027-12-31T23:00:30Z"), "Sat 1 Jan 2028 00:00:30");
    }

    #[test]
    fn a_relative_time_has_two_units_at_most() {
        for (millis, shown) in [
            (-300, "now"),
            (4_990, "in 5s"),
            (7_199_900, "in 2h"),
            (11_100_000, "in 3h 5m"),
            (-90_000, "1m 30s ago"),
            (-1_000_000_000, "11d ago"),
        ] {
            let at = berlin().now.checked_add(SignedDuration::from_millis(millis)).unwrap();
            assert_eq!(berlin().relative(at), shown);
        }
    }
}
