//! How a person's decision is tied to what they were shown.

use serde::{Serialize, Serializer};
use serde_json::json;

use crate::base::RunId;
use crate::run::Wait;

/// How much of a digest a command has. That is 64 bits, and it need only tell one run's waits apart.
const DIGITS: usize = 16;

/// The command that decides `wait` and no later one. `verb` is `approve`, `deny` or `resolve`.
pub fn command(verb: &str, run: &RunId, wait: &Wait) -> String {
    let digest: String = wait.digest().chars().take(DIGITS).collect();
    format!("rota {verb} {} --digest {digest}", run.short())
}

/// Whether `given` is the digest of `wait`, whole or as a command has it.
pub fn names(given: &str, wait: &Wait) -> bool {
    given.len() >= DIGITS && wait.digest().starts_with(given)
}

/// Writes a wait as replies show it, with its digest whatever its kind.
pub fn with_digest<S: Serializer>(wait: &Option<Wait>, serializer: S) -> Result<S::Ok, S::Error> {
    let shown = wait.as_ref().map(|wait| {
        let mut shown = json!(wait);
        shown["digest"] = wait.digest().into();
        shown
    });
    shown.serialize(serializer)
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;

    use super::*;
    use crate::run::WaitCause;

    #[test]
    fn a_digest_names_a_wait_whole_or_as_its_command_has_it() {
        let digest = "0123456789abcdef0123".to_owned();
        let cause = WaitCause::Approval { calls: Vec::new(), digest };
        let wait = Wait { cause, until: Timestamp::UNIX_EPOCH };
        let run = "7k2m7k2m7k2m7k2m".to_owned().into();
        assert_eq!(command("deny", &run, &wait), "rota deny 7k2m7k2m --digest 0123456789abcdef");
        for (given, expected) in [
            ("0123456789abcdef0123", true),
            ("0123456789abcdef", true),
            ("0123456789abcdee", false),
            ("0123", false),
            ("", false),
        ] {
            assert_eq!(names(given, &wait), expected, "{given}");
        }
    }
}
