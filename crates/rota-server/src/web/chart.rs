//! Spending as a bar for each day, stacked by plan. Places and sizes are percentages.

use jiff::ToSpan;
use jiff::civil::Date;
use rota_api::ops::{Trend, UsageReply};
use rota_core::base::Usd;
use rota_core::display::count;

/// The most expensive plans have a colour each, and the rest share one.
pub const NAMED_PLANS: usize = 5;

const MOST_LEVELS: i64 = 6;
const MOST_DATES: usize = 5;
const BAR_SHARE: f64 = 0.7;

pub struct Chart {
    /// With no prices, calls are all that there is to draw.
    pub is_cost: bool,
    pub names: Vec<String>,
    pub blocks: Vec<Block>,
    /// A place and its label, down and across.
    pub levels: Vec<(f64, String)>,
    pub dates: Vec<(f64, String)>,
}

pub struct Block {
    /// An index into `names`.
    pub series: usize,
    pub x: f64,
    pub y: f64,
    pub width: f64,
    pub height: f64,
    pub title: String,
}

impl Chart {
    /// `trends` are those of the first plans in `usage.by_plan`.
    pub fn new(usage: &UsageReply, trends: &[Trend]) -> Self {
        let is_cost = usage.total.cost_usd > Usd::ZERO;
        let measure =
            |cost: Usd, calls: u64| if is_cost { cost.nanos() } else { calls.cast_signed() };
        let spell = |amount: i64| match is_cost {
            true => Usd::from_nanos(amount).to_string(),
            false => count(amount.unsigned_abs(), "call"),
        };
        let named = usage.by_plan.iter().take(trends.len());
        let mut names: Vec<_> =
            named.map(|it| it.name.as_ref().unwrap_or(&it.key).clone()).collect();
        names.extend((usage.by_plan.len() > trends.len()).then(|| "Other plans".to_owned()));

        let highest = usage.by_day.iter().map(|day| measure(day.cost_usd, day.calls)).max();
        let (step, levels) = grid(highest.unwrap_or(0));
        let scale = 100.0 / (step as f64 * levels as f64);
        let days: Vec<Date> =
            usage.from.series(1.day()).take_while(|day| *day <= usage.today.day).collect();
        let column = 100.0 / days.len() as f64;

        let mut blocks = Vec::new();
        for (place, day) in days.iter().enumerate() {
            let key = day.to_string();
            let Some(total) = usage.by_day.iter().find(|line| line.key == key) else { continue };
            let spent = trends.iter().map(|trend| trend.days.iter().find(|it| it.day == *day));
            let mut amounts: Vec<_> =
                spent.map(|it| it.map_or(0, |it| measure(it.cost_usd, it.calls))).collect();
            amounts.push(measure(total.cost_usd, total.calls) - amounts.iter().sum::<i64>());
            let mut y = 100.0;
            for (series, (name, amount)) in names.iter().zip(amounts).enumerate() {
                let height = amount as f64 * scale;
                y -= height;
                blocks.extend((amount > 0).then(|| Block {
                    series,
                    x: column * (place as f64 + (1.0 - BAR_SHARE) / 2.0),
                    y,
                    width: column * BAR_SHARE,
                    height,
                    title: format!("{}, {name}: {}", short(*day), spell(amount)),
                }));
            }
        }

        let level = |line: i64| {
            let amount = step.saturating_mul(line);
            (100.0 - amount as f64 * scale, spell(amount))
        };
        let stride = days.len().div_ceil(MOST_DATES).max(1);
        let dates = days.iter().enumerate().skip(stride / 2).step_by(stride);
        Self {
            is_cost,
            names,
            blocks,
            levels: (0..=levels).map(level).collect(),
            dates: dates.map(|(place, day)| (column * (place as f64 + 0.5), short(*day))).collect(),
        }
    }
}

fn short(day: Date) -> String {
    day.strftime("%-d %b").to_string()
}

/// A step of 1, 2, 5, 10, 20…, and how many of them reach `highest`.
fn grid(highest: i64) -> (i64, i64) {
    let highest = highest.max(1);
    let mut steps = (0..18).flat_map(|power| [1, 2, 5].map(|lead| lead * 10_i64.pow(power)));
    let step = steps.find(|step| step * MOST_LEVELS >= highest).unwrap_or(highest);
    (step, (highest - 1) / step + 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_grid_ends_at_the_first_round_level_that_holds_the_highest_bar() {
        let grids = [0, 6, 7, 440, i64::MAX].map(grid);
        assert_eq!(grids, [(1, 1), (1, 6), (2, 4), (100, 5), (i64::MAX, 1)]);
    }
}
