//! Slots in batches, so that counting them costs by the day and not by the slot.

use std::ops::ControlFlow;

use crate::Zone;
use crate::calendar::YEAR;

/// How far a search looks. The rarest date, 29 February on a given weekday, can be 40 years apart.
pub(crate) const HORIZON: i64 = 50 * YEAR;

/// The most times that a rule may pick for one day alone. A longer batch is cut from a table that
/// serves many days, so its first offset and its length identify it.
pub(crate) const MAX_PICKED: usize = 32;

/// Is given batches in order, never an empty one, and may stop the walk.
pub(crate) type Visit<'a> = &'a mut dyn FnMut(Batch<'_>) -> ControlFlow<()>;

/// The seconds `base + offset`, for ascending offsets.
#[derive(Clone, Copy)]
pub(crate) struct Batch<'a> {
    pub base: i64,
    pub offsets: &'a [u32],
}

impl Batch<'_> {
    pub fn single(second: i64) -> Self {
        Self { base: second, offsets: &[0] }
    }

    pub fn get(&self, index: usize) -> Option<i64> {
        self.offsets.get(index).map(|&offset| self.base + i64::from(offset))
    }

    pub fn first(&self) -> Option<i64> {
        self.get(0)
    }

    pub fn last(&self) -> Option<i64> {
        self.offsets.last().map(|&offset| self.base + i64::from(offset))
    }

    /// The slots before `second`, and the rest.
    pub fn split(self, second: i64) -> (Self, Self) {
        let index = self.offsets.partition_point(|&offset| self.base + i64::from(offset) < second);
        let (before, rest) = self.offsets.split_at(index);
        (Self { offsets: before, ..self }, Self { offsets: rest, ..self })
    }
}

/// A rule that follows the calendar.
pub(crate) trait Slots: Send + Sync {
    /// Visits the slots in `from..=through`, in epoch seconds, for at most [`HORIZON`].
    fn walk(&self, from: i64, through: i64, visit: Visit<'_>) -> ControlFlow<()>;

    /// The zone of the times in [`Slots::text`].
    fn zone(&self) -> &Zone;

    fn text(&self) -> String;
}

/// The first slot that `walk` comes to.
pub(crate) fn first_of(walk: impl FnOnce(Visit<'_>) -> ControlFlow<()>) -> Option<i64> {
    let mut first = None;
    let _ = walk(&mut |batch| {
        first = batch.first();
        ControlFlow::Break(())
    });
    first
}
