//! This process's clock and working folder.

use std::path::Path;
use std::time::Duration;

use jiff::Timestamp;
use rota_api::CallerFolder;
use rota_config::host::resolved;
use rota_core::ports::Clock;

/// Where this process works. `None` if that folder is gone, or its name is not text.
pub fn folder() -> Option<CallerFolder> {
    let dir = resolved(&std::env::current_dir().ok()?);
    dir.to_str()?;
    // In a linked worktree or a submodule `.git` is a file.
    let repository = dir.ancestors().find(|dir| dir.join(".git").exists()).map(Path::to_owned);
    Some(CallerFolder { dir, repository })
}

pub struct SystemClock;

impl Clock for SystemClock {
    fn now(&self) -> Timestamp {
        #[expect(clippy::disallowed_methods, reason = "this is the home of the clock")]
        let now = Timestamp::now();
        Timestamp::from_microsecond(now.as_microsecond()).unwrap_or(now)
    }

    fn pause(&self, span: Duration) {
        std::thread::sleep(span);
    }
}
