//! The `rota` binary: configuration, the daemon's wiring and life cycle, and the command line.
//!
//! No rule about plans or runs lives here. A command turns its arguments into an operation, sends
//! that through [`link::Link`], and shows the reply.

mod backup;
mod cli;
mod config;
mod daemon;
mod doctor;
mod home;
mod host;
mod http;
mod link;
mod plan_files;

use std::process::ExitCode;

/// The hidden first argument that makes this binary a job's supervisor.
const SUPERVISE: &str = "__supervise";

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args_os().collect();
    if arguments.get(1).is_some_and(|first| first == SUPERVISE) {
        return rota_sandbox::supervise();
    }
    cli::main(&arguments)
}
