//! Telling the reader of a failed, confined job which setting would have allowed what it tried.

use rota_core::ports::Exit;
use rota_core::text;

use crate::protocol::Ending;

/// How programs report a refused path. The kernel does not tell the supervisor.
const DENIALS: [&str; 4] =
    ["permission denied", "operation not permitted", "eacces", "read-only file system"];
const LONGEST_DENIAL: usize = 32;

const NETWORK: &str = "[sandbox: the network is off; `policy.network` turns it on, at permission \
                       `auto`]\n";
const PATHS: &str = "[sandbox: paths outside the workspace are closed; the project's `read_paths` \
                     and `write_paths` open them, and permission `full` drops the sandbox]\n";
const READ_ONLY: &str = "[sandbox: the workspace is read-only; permission `ask` lets a run write \
                         there]\n";

/// Watches a confined job's output for signs that it was refused something.
pub(crate) struct Hints {
    writable: bool,
    denied: bool,
    /// The end of the output so far, since a phrase may span two chunks.
    recent: String,
}

impl Hints {
    pub fn new(writable: bool) -> Self {
        Self { writable, denied: false, recent: String::new() }
    }

    pub fn observe(&mut self, output: &str) {
        self.recent += &output.to_ascii_lowercase();
        self.denied |= DENIALS.iter().any(|denial| self.recent.contains(denial));
        self.recent = text::tail(&self.recent, LONGEST_DENIAL).to_owned();
    }

    /// The lines to add to the job's errors, if any.
    pub fn advise(self, ending: Ending) -> Option<String> {
        let hints = [
            (ending.wanted_network, NETWORK),
            (self.denied, PATHS),
            (self.denied && !self.writable, READ_ONLY),
        ];
        let advice: String = hints.iter().filter(|hint| hint.0).map(|hint| hint.1).collect();
        let failed = matches!(ending.exit, Exit::Code(1..));
        (failed && !advice.is_empty()).then(|| format!("\n{advice}"))
    }
}
