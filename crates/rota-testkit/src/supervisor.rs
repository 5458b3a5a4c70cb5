//! The real supervisor, for tests that have no `rota` binary.
//!
//! The test binary stands in for it, by way of one test that calls [`supervise_if_asked`] first.

use std::path::Path;
use std::process::ExitCode;

use rota_exec::{Host, InstructionFiles, Supervisor};

const SUPERVISE: &str = "__supervise";

/// `test` is the full name of the test that calls [`supervise_if_asked`].
pub fn supervisor(test: &str, user_home: &Path) -> std::io::Result<Supervisor> {
    let args = [test, SUPERVISE, "--exact", "--quiet", "--test-threads=1"];
    Ok(Supervisor::new(Host {
        supervisor: std::env::current_exe()?,
        supervisor_args: args.map(String::from).into(),
        env: Default::default(),
        user_home: Some(user_home.into()),
        rota_home: user_home.join("rota"),
        instruction_files: InstructionFiles::default(),
        idle_supervisors: Default::default(),
    }))
}

pub fn supervise_if_asked() {
    if std::env::args().any(|arg| arg == SUPERVISE) {
        // Returning would have the test harness write its report into the server's streams.
        std::process::exit(i32::from(rota_exec::supervise() != ExitCode::SUCCESS));
    }
}
