//! Prints the table of costs in `docs/performance.md`.

use std::hint::black_box;
use std::time::Instant;

use jiff::{SignedDuration, Timestamp};
use rota_schedule::{Refusal, Schedule, Zone, parse_when};

const RULES: [&str; 8] = [
    "weekdays at 9",
    "* * * * * *",
    "FREQ=MINUTELY;INTERVAL=7",
    "DTSTART:20170101T000000 RRULE:FREQ=MINUTELY;INTERVAL=7",
    "DTSTART:20170101T090000 RRULE:FREQ=DAILY;COUNT=5000",
    "FREQ=MONTHLY;BYDAY=MO,TU,WE,TH,FR;BYSETPOS=-1",
    "0 0 30 2 *",
    "FREQ=SECONDLY;BYMONTH=2;BYMONTHDAY=30;COUNT=5",
];

fn main() -> Result<(), Refusal> {
    let (zone, now) = (Zone::named("America/New_York")?, Timestamp::constant(1_798_761_600, 0));
    println!(
        "| Rule | Accept or refuse | Compile and find the next slot | Count ten years |\n|---|---|---|---|"
    );
    for when in RULES {
        let read = best(|| parse_when(when, &zone, now, None));
        let Ok(rule) = parse_when(when, &zone, now, None) else {
            println!("| `{when}` | {read} | refused | |");
            continue;
        };
        let schedule = Schedule::new(&rule, &zone)?;
        let next = best(|| Schedule::new(&rule, &zone).map(|schedule| schedule.next_after(now)));
        let count = best(|| schedule.slots_in(now, now + SignedDuration::from_hours(87_660)));
        println!("| `{when}` | {read} | {next} | {count} |");
    }
    Ok(())
}

fn best<T>(work: impl Fn() -> T) -> String {
    let seconds = (0..20).map(|_| {
        let start = Instant::now();
        black_box(work());
        start.elapsed().as_secs_f64()
    });
    format!("{:.2} ms", seconds.fold(f64::MAX, f64::min) * 1000.0)
}
