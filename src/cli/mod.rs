//! The command line.
//!
//! [`commands`] holds each command's arguments and what it asks for. A command returns a
//! [`Report`], which is printed either as one JSON object or as the text that [`show`] made.

mod commands;
mod console;
mod flags;
mod follow;
mod help;
mod live_output;
mod report;
mod session;
mod show;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::error::ErrorKind;
use clap::{CommandFactory, FromArgMatches, Parser};
use rota_api::{Code, Error, Result, envelope};
use rota_config::host::Host;
use serde_json::json;

use self::commands::Command;
use self::report::Report;
use self::session::{Paging, Session};
use self::show::Text;

const WRONG_USAGE: u8 = 2;

/// A durable scheduler for unattended AI-agent work
#[derive(Parser)]
#[command(
    name = "rota",
    version,
    max_term_width = 100,
    after_help = "\
Examples:
  rota add now 'echo hello' --script --wait
  rota add 'every weekday at nine, summarise what changed in this repository yesterday'
  rota list
  rota inbox

`rota COMMAND --help` explains a command. rota keeps its files in ROTA_HOME, by default ~/.rota."
)]
struct CommandLine {
    /// Print exactly one JSON object
    #[arg(long, global = true, display_order = 900)]
    json: bool,
    #[command(subcommand)]
    command: Command,
}

pub fn main(words: &[OsString]) -> ExitCode {
    let (CommandLine { json, command }, name) = match parse(words) {
        Ok(parsed) => parsed,
        Err(refusal) => return usage(&refusal, words),
    };
    match run(command, json) {
        Ok(report) => report.print(json),
        Err(error) => {
            let is_wrong_usage = error == flags::lacks_an_argument();
            match json {
                true => _ = console::json(&envelope(Err(error))),
                false => console::error(&flags::in_terms_of(&name, &error)),
            }
            if is_wrong_usage { WRONG_USAGE.into() } else { ExitCode::FAILURE }
        }
    }
}

/// Also gives the command's name.
fn parse(words: &[OsString]) -> Result<(CommandLine, String), clap::Error> {
    // Every agent keeps one of these running, and the definitions of all commands would stay in its memory.
    if matches!(words, [_, only] if only == "mcp") {
        return Ok((CommandLine { json: false, command: Command::Mcp }, "mcp".into()));
    }
    let matches = help::grouped(CommandLine::command()).try_get_matches_from(words)?;
    let name = matches.subcommand_name().unwrap_or_default().to_owned();
    Ok((CommandLine::from_arg_matches(&matches)?, name))
}

fn run(command: Command, json: bool) -> Result<Report> {
    let host = Host::read()?;
    let session = Session::new(host.clone(), commands::remote_for(&command, &host)?, json);
    let mut runtime = match &command {
        Command::Serve(_) => {
            crate::daemon::reserve_descriptors();
            tokio::runtime::Builder::new_multi_thread()
        }
        _ => tokio::runtime::Builder::new_current_thread(),
    };
    let runtime = runtime.enable_all().build().map_err(|error| {
        Error::new(Code::Unavailable, format!("cannot start a thread or open a file: {error}"))
    })?;
    let report = runtime.block_on(commands::run(command, &session));
    // A thread that is blocked on standard input or a dead database must not hold the exit up.
    runtime.shutdown_background();
    report
}

/// Answers `--help`, `--version` and arguments that make no sense.
fn usage(refusal: &clap::Error, words: &[OsString]) -> ExitCode {
    let json = words.iter().take_while(|word| *word != "--").any(|word| word == "--json");
    let text = refusal.to_string();
    match refusal.kind() {
        ErrorKind::DisplayVersion if json => {
            _ = console::json(&envelope(Ok(json!({"version": env!("CARGO_PKG_VERSION")}))));
        }
        ErrorKind::DisplayHelp if json => _ = console::json(&envelope(Ok(json!({"help": text})))),
        _ if json => {
            let message = text.trim_start_matches("error: ").trim_end();
            _ = console::json(&envelope(Err(Error::new(Code::InvalidRequest, message))));
        }
        // clap quotes the offending word as it is.
        _ if words.iter().any(|word| word.to_string_lossy().contains(char::is_control)) => {
            console::eprint(&Text::from(text));
        }
        _ => _ = refusal.print(),
    }
    if refusal.use_stderr() { WRONG_USAGE.into() } else { ExitCode::SUCCESS }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn every_command(command: &clap::Command) -> Vec<&clap::Command> {
        [command].into_iter().chain(command.get_subcommands().flat_map(every_command)).collect()
    }

    /// Splits an example as a shell would, as far as the examples need.
    fn words(example: &str) -> Vec<&str> {
        let parts = example.split('\'').enumerate();
        parts
            .flat_map(
                |(i, part)| if i % 2 == 1 { vec![part] } else { part.split_whitespace().collect() },
            )
            .take_while(|word| !["#", "<", ">"].contains(word))
            .collect()
    }

    #[test]
    fn every_command_has_examples_and_they_all_parse() {
        CommandLine::command().debug_assert();
        for command in every_command(&CommandLine::command()) {
            let help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
            let examples: Vec<_> =
                help.lines().filter(|line| line.starts_with("  rota ")).collect();
            assert!(!examples.is_empty(), "{} has no example", command.get_name());
            for example in examples {
                if let Err(refusal) = CommandLine::try_parse_from(words(example)) {
                    panic!("{example}: {refusal}");
                }
            }
        }
    }
}
