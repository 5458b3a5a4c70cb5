//! Zones, times, periods and active hours.

use std::time::Duration;

use rota_schedule::{ActiveHours, Period, Zone, parse_time};

use crate::{at, new_york, zone};

#[test]
fn zones_keep_their_canonical_spelling() {
    assert_eq!(zone("europe/BERLIN").name(), "Europe/Berlin");
    assert_eq!(zone("utc"), Zone::utc());
    assert_eq!(zone("Europe/Berlin").local(at("2027-01-04T08:00Z")), "2027-01-04T09:00:00+01:00");
    assert_eq!(Zone::utc().local(at("2027-01-04T08:00Z")), "2027-01-04T08:00:00+00:00");
}

#[test]
fn an_unknown_zone_is_refused_with_the_nearest_name() {
    for (name, hint) in [
        ("Asia/Tokio", "is Asia/Tokyo"),
        ("los angeles", "is America/Los_Angeles"),
        ("Mars/Olympus", "such as"),
        ("+02:00", "such as"),
        ("../../etc/passwd", "such as"),
        ("", "such as"),
    ] {
        let refusal = Zone::named(name).unwrap_err();
        assert_eq!(refusal.field, "timezone");
        assert!(refusal.message.contains(hint), "{name}: {refusal}");
    }
}

#[test]
fn a_local_day_follows_the_clock_changes() {
    for (name, inside, start, end) in [
        ("America/New_York", "2024-11-03T12:00Z", "2024-11-03T04:00Z", "2024-11-04T05:00Z"),
        ("America/Santiago", "2024-09-08T04:00Z", "2024-09-08T04:00Z", "2024-09-09T03:00Z"),
        ("America/St_Johns", "2010-11-07T03:00Z", "2010-11-07T02:30Z", "2010-11-08T03:30Z"),
    ] {
        assert_eq!(zone(name).day(at(inside)), at(start)..at(end), "{name}");
    }
}

#[test]
fn times_are_in_the_zone_unless_they_have_an_offset() {
    for (text, utc) in [
        ("2024-07-01", "2024-07-01T04:00Z"),
        ("2024-07-01 08:00", "2024-07-01T12:00Z"),
        ("2024-07-01T08:00+02:00", "2024-07-01T06:00Z"),
        ("2024-11-03T01:30", "2024-11-03T05:30Z"),
    ] {
        assert_eq!(parse_time(text, &new_york()), Ok(at(utc)));
    }
    assert!(parse_time("07/01/2024", &new_york()).is_err());
}

#[test]
fn periods_are_read_generously_and_written_short() {
    for (text, millis, short) in [
        ("90s", 90_000, "1m30s"),
        ("1h30m", 5_400_000, "1h30m"),
        ("1.5 H", 5_400_000, "1h30m"),
        ("2 hours", 7_200_000, "2h"),
        ("1d", 86_400_000, "24h"),
        ("2d", 172_800_000, "2d"),
        ("500ms", 500, "500ms"),
        ("0s", 0, "0s"),
    ] {
        let period: Period = text.parse().unwrap();
        assert_eq!(
            (period.get(), period.to_string()),
            (Duration::from_millis(millis), short.into())
        );
    }
    for text in ["", "30", "-5m", "h", "1h30", "0.5ms", "3700d", "18446744073709551615w"] {
        assert!(text.parse::<Period>().is_err(), "{text}");
    }
}

#[test]
fn active_hours_are_local_and_exclude_their_end() {
    let los_angeles = zone("America/Los_Angeles");
    for (text, inside, outside) in [
        ("08:00-22:00", &["08:00", "21:59:59"][..], &["07:59:59", "22:00"][..]),
        ("22:00-06:00", &["22:00", "00:00", "05:59"], &["06:00", "21:59"]),
        ("18:00-24:00", &["23:59:59"], &["00:00"]),
        ("00:00-24:00", &["00:00", "23:59:59"], &[]),
    ] {
        let hours: ActiveHours = text.parse().unwrap();
        let contains =
            |time: &&str| hours.contains(at(&format!("2024-06-12T{time}-07:00")), &los_angeles);
        assert!(inside.iter().all(contains) && !outside.iter().any(contains), "{text}");
        assert_eq!(serde_json::json!(hours), text);
    }
    for text in ["08:00", "8-22", "08:00-08:00", "24:00-06:00", "08:00-25:00"] {
        assert!(text.parse::<ActiveHours>().is_err(), "{text}");
    }
}
