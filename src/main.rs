//! The `rota` binary: the daemon's wiring and life cycle, and the command line.
//!
//! No rule about plans or runs lives here. A command turns its arguments into an operation, sends
//! that through [`link::Link`], and shows the reply.

mod backup;
mod cli;
mod daemon;
mod doctor;
mod link;
mod plan_files;
mod process;
mod within;

use std::process::ExitCode;

use rota_config::host::{RUN_TOOLS, SUPERVISE};

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args_os().collect();
    match arguments.get(1).and_then(|first| first.to_str()) {
        Some(SUPERVISE) => rota_exec::supervise(),
        Some(RUN_TOOLS) => within::main(within::run_tools),
        Some(within::CLAUDE_HOOK) => within::main(within::claude_hook),
        _ => cli::main(&arguments),
    }
}
