//! This process's clock and working folder, and the programs that it runs.

use std::path::Path;
use std::time::Duration;

use jiff::Timestamp;
use rota_api::{CallerFolder, Code, Error, Result};
use rota_config::host::Host;
use rota_core::base::text::tail;
use rota_core::ports::Clock;
use rota_exec::{Program, run_program};

/// Long enough for a service manager to wait while its daemon drains.
const PROGRAM_TIMEOUT: Duration = Duration::from_secs(60);

/// Where this process works. `None` if that folder is gone, or its name is not text.
pub fn folder() -> Option<CallerFolder> {
    CallerFolder::of(Path::new(".")).ok()
}

/// One of the user's programs, with this process's variables.
pub fn program(host: &Host, command: &str, args: &[&str]) -> Program {
    let args = args.iter().map(ToString::to_string).collect();
    Program { command: command.into(), args, env: host.env.clone(), dir: None }
}

/// Runs a program to its end. If it fails, the error ends with what it printed.
pub async fn run(host: &Host, command: &str, args: &[&str]) -> Result<()> {
    let output = match run_program(&program(host, command, args), PROGRAM_TIMEOUT).await {
        Ok(finished) if finished.code == Some(0) => return Ok(()),
        Ok(finished) => finished.stdout + &finished.stderr,
        Err(fault) => fault.0,
    };
    let message = format!("`{command} {}` failed: {}", args.join(" "), tail(output.trim(), 2000));
    Err(Error::new(Code::Unavailable, message))
}

pub async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    let outcome = tokio::task::spawn_blocking(work).await;
    outcome.map_err(|_| Error::new(Code::InternalError, "rota hit a bug, and stopped"))?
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
