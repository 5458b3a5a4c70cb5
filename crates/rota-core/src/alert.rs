//! Which of a plan's endings are news. Repeats of one failure are one alert.

use crate::digest;
use crate::notice::{Notice, NoticeKind};
use crate::plan::PlanSpec;
use crate::run::{Reason, RunDetail, Status};

/// The same for two runs that failed in the same way. `None` unless the run failed: one that is
/// `uncertain` needs a person of its own each time.
pub fn failure_key(run: &RunDetail) -> Option<String> {
    (run.run.status == Status::Failed).then(|| key(run.run.reason, run.error.as_deref()))
}

fn key(reason: Option<Reason>, error: Option<&str>) -> String {
    // A model words the same obstacle differently each time.
    let error = error.filter(|_| reason != Some(Reason::Blocked)).unwrap_or_default();
    // So do times, counts and ids differ.
    let words = error.split_whitespace().filter(|word| !word.contains(|c: char| c.is_numeric()));
    let reason = reason.map(Reason::as_str).unwrap_or_default();
    digest::of_text(&words.fold(reason.to_owned(), |text, word| text + " " + word))
}

/// What the first success says after an alert.
pub fn recovery(spec: &PlanSpec, failures: u64) -> Notice {
    let runs = if failures == 1 { "run" } else { "runs" };
    let text = format!("\"{}\" works again, after {failures} failed {runs}.", spec.name);
    Notice::news(NoticeKind::PlanRecovered, spec, text)
}

#[cfg(test)]
mod tests {
    use super::*;
    use Reason::*;

    #[test]
    fn failures_are_the_same_whatever_their_numbers() {
        for ((first, second), (one, other), same) in [
            ((ExitStatus, ExitStatus), ("09:00:01 no route", "10:00:07  no route"), true),
            ((Provider, Provider), ("request req_8f2a failed", "request req_11c0 failed"), true),
            ((Blocked, Blocked), ("The site is down.", "I could not reach the site."), true),
            ((ExitStatus, ExitStatus), ("no route", "disk full"), false),
            ((ExitStatus, Verify), ("no route", "no route"), false),
        ] {
            let keys = (key(Some(first), Some(one)), key(Some(second), Some(other)));
            assert_eq!(keys.0 == keys.1, same, "{one} and {other}");
        }
    }
}
