//! How plans share a node's workers.
//!
//! A plan has one run in the queue at a time and the rest behind it, so plans take turns. Besides,
//! some workers are kept for plans that have no run going, so that one plan's burst delays no other.
//! The very last are kept from agent runs, so that a slow or silent provider stops no script.

/// Which of the queued runs may have the next workers.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Eligible {
    /// Runs that a person or an agent started by hand.
    Manual,
    Any,
    /// Runs of plans that have no run going.
    IdlePlans,
    /// The same, less agent runs.
    IdleScripts,
}

/// Who is next when `free` of `total` workers are free, and how many they may take. Manual runs go
/// before these.
pub fn next_eligible(free: usize, total: usize) -> (Eligible, usize) {
    match free.saturating_sub(kept(total)) {
        // One at a time, since a plan stops being idle with its first.
        0 if free <= kept_from_agents(total) => (Eligible::IdleScripts, free.min(1)),
        0 => (Eligible::IdlePlans, free.min(1)),
        spare => (Eligible::Any, spare),
    }
}

/// About an eighth. Keeping one of two would leave `overlap: allow` with no effect.
fn kept(total: usize) -> usize {
    total.saturating_add(5) / 8
}

fn kept_from_agents(total: usize) -> usize {
    (total / 16).min(2)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_workers_are_kept_for_idle_plans() {
        for (free, total, wanted) in [
            (32, 32, (Eligible::Any, 28)),
            (5, 32, (Eligible::Any, 1)),
            (4, 32, (Eligible::IdlePlans, 1)),
            (2, 32, (Eligible::IdleScripts, 1)),
            (0, 32, (Eligible::IdleScripts, 0)),
            (1, 3, (Eligible::IdlePlans, 1)),
            (2, 2, (Eligible::Any, 2)),
            (1, 1, (Eligible::Any, 1)),
        ] {
            assert_eq!(next_eligible(free, total), wanted, "{free} of {total}");
        }
    }
}
