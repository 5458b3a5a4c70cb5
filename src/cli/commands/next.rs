use clap::Args;
use rota_api::Result;
use rota_api::ops::Preview;
use rota_config::Config;
use rota_core::ports::Clock;
use rota_schedule::Zone;

use super::save::timing;
use crate::cli::show::{Times, bold, dim, plan};
use crate::cli::{Report, Session};
use crate::process::SystemClock;

/// Show when a schedule would run, without saving it
#[derive(Args)]
#[command(after_help = "\
Examples:
  rota next 'weekdays at 09:00'
  rota next '30 2 * * *' --tz America/New_York --after 2027-03-13T00:00 -n 3
  rota next 'FREQ=MONTHLY;BYDAY=-1FR;BYHOUR=17'")]
pub struct Next {
    /// A phrase, a cron line, an RRULE or a schedule object in JSON
    when: String,
    /// The schedule's time zone, such as Europe/Berlin
    #[arg(long = "tz", alias = "timezone", value_name = "ZONE")]
    timezone: Option<String>,
    /// A time that stands for now
    #[arg(long, value_name = "TIME")]
    after: Option<String>,
    /// How many times to show; 5 by default
    #[arg(short = 'n', long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    count: Option<u32>,
}

pub async fn next(args: Next, session: &Session) -> Result<Report> {
    let zone = match args.timezone {
        Some(_) => None,
        None => Config::load(&session.host)?.setup.settings.zone,
    };
    let (fields, now) = (timing(&args.when, args.timezone.as_deref())?, SystemClock.now());
    let preview = Preview { fields, after: args.after, count: args.count };
    let reply = rota_engine::preview(preview, zone.as_ref(), now)?;
    let times = Times { zone: Zone::utc(), now }.in_zone(&reply.timezone);
    let mut text = bold(&reply.schedule_text);
    text.line(plan::slots(&reply.preview, &times).or(dim("It has no more slots.")).indented(2));
    Ok(Report::new(&reply, text))
}
