//! rota's own tools.

use rota_api::Identity;
use rota_api::tool::{self, Tool};
use rota_core::access::tool_set::ToolRules;
use rota_core::conversation::builtin::{Builtin, MAX_MESSAGES, read_only_hint};
use rota_core::conversation::{ToolCall, ToolOutput};
use rota_core::ports::{Exit, FilePart, SandboxFault, StartFault, ToolFault};
use rota_core::run::journal::Event;
use rota_core::run::step;
use serde::Deserialize;

use super::shell::Followed;
use super::{Driver, Interruption};

/// What one call gives a model at most: much more would crowd out its conversation.
const READ_BYTES: usize = 64 << 10;
const LISTED_NAMES: usize = 1000;

const MISFIT: &str = "Not run: the arguments do not fit the tool's schema.";

/// Each tool's schema says which of these it takes and requires.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Arguments {
    notes: String,
    message: String,
    command: String,
    path: Option<String>,
    content: String,
    /// JSON Schema takes `5.0` for an integer.
    offset: f64,
}

impl Driver {
    /// Adds to `events` any that must be journalled with the result.
    pub(super) async fn call_builtin(
        &mut self,
        builtin: Builtin,
        (call, tool_rules): (&ToolCall, &ToolRules),
        events: &mut Vec<Event>,
    ) -> Result<Result<ToolOutput, ToolFault>, Interruption> {
        let arguments = match builtin {
            Builtin::CronManage => Ok(Arguments::default()),
            _ => Arguments::deserialize(&call.arguments),
        };
        let Ok(arguments) = arguments else { return Ok(Ok(ToolOutput::error(MISFIT))) };
        let output = match builtin {
            Builtin::Finish => ToolOutput::text("Noted."),
            Builtin::Remember => {
                events.push(Event::Remembered { notes: self.masked(arguments.notes) });
                ToolOutput::text("Remembered.")
            }
            Builtin::Notify if arguments.message.trim().is_empty() => {
                ToolOutput::error("Not sent: the message is empty.")
            }
            Builtin::Notify if self.state.messages >= MAX_MESSAGES => {
                ToolOutput::error(format!("Not sent: a run may send {MAX_MESSAGES} messages."))
            }
            Builtin::Notify => {
                events.push(Event::Notified { message: self.masked(arguments.message) });
                ToolOutput::text("Sent.")
            }
            Builtin::CronManage => {
                let caller = Identity::Run(self.lease.run_id.clone()).into();
                let Some(arguments) = call.arguments.as_object().cloned() else {
                    return Ok(Ok(ToolOutput::error(MISFIT)));
                };
                let reply =
                    self.bounded(tool::call(&self.engine, caller, Tool::Manage, arguments)).await?;
                ToolOutput { is_error: reply["ok"] != true, ..ToolOutput::text(reply.to_string()) }
            }
            Builtin::RunCommand => {
                return match self.run_command(&arguments.command, call, tool_rules).await {
                    // rota has ended all of its processes, so nothing is left to find out.
                    Err(Interruption::OutOfTime) => Ok(Ok(ToolOutput::error(
                        "The command was ended at the run's deadline, and may have done a part of \
                         its work.",
                    ))),
                    outcome => outcome,
                };
            }
            Builtin::ReadFile | Builtin::ListFiles | Builtin::WriteFile => {
                let done = self.use_files(builtin, arguments).await?;
                done.map_or_else(|fault| ToolOutput::error(fault.0), ToolOutput::text)
            }
        };
        Ok(Ok(output))
    }

    async fn use_files(
        &mut self,
        builtin: Builtin,
        Arguments { path, content, offset, .. }: Arguments,
    ) -> Result<Result<String, SandboxFault>, Interruption> {
        let (dir, confinement) = (self.workspace().await?.dir, self.confinement(false).await?);
        let (sandbox, path) = (&self.engine.ports.sandbox, path.as_deref().unwrap_or("."));
        let work = async {
            Ok(match builtin {
                Builtin::WriteFile => {
                    sandbox.write_file(&dir, path, &content, confinement.as_ref()).await?;
                    format!("Wrote {} bytes.", content.len())
                }
                Builtin::ListFiles => {
                    let mut names = sandbox.list_files(&dir, path, LISTED_NAMES + 1).await?;
                    if let Some(last) = names.get_mut(LISTED_NAMES) {
                        *last = "[more are not shown]".into();
                    }
                    if names.is_empty() { "The folder is empty.".into() } else { names.join("\n") }
                }
                _ => match sandbox.read_file(&dir, path, offset as u64, READ_BYTES).await? {
                    FilePart { text, next_offset: None } => text,
                    FilePart { text, next_offset: Some(next) } => {
                        format!("{text}\n[cut: read on with offset {next}]")
                    }
                },
            })
        };
        self.bounded(work).await
    }

    async fn run_command(
        &mut self,
        command: &str,
        call: &ToolCall,
        tool_rules: &ToolRules,
    ) -> Result<Result<ToolOutput, ToolFault>, Interruption> {
        let only_reads = tool_rules.only_reads(call);
        let mut job = self.job_that(only_reads, command, String::new()).await?;
        job.limits.output_bytes = job.limits.output_bytes.min(READ_BYTES);
        let process = loop {
            match self.engine.ports.sandbox.start(job.clone()).await {
                Ok(process) => break process,
                Err(StartFault::Shortage(error)) => self.wait_for_resources(error).await?,
                Err(fault) => return Ok(Ok(ToolOutput::error(format!("Not run: {fault}")))),
            }
        };
        let Followed { exit, output: [stdout, stderr], .. } = self.follow(process, false).await?;
        if exit == Exit::Lost {
            return Ok(Err(ToolFault::Lost("the command lost its supervisor".into())));
        }
        let mut text = step::command_result(exit, [&stdout, &stderr], &self.lease.spec);
        // A list of commands can end well after one of them was denied.
        if let Some(hint) =
            read_only_hint(tool_rules.needs_approval, &stderr).filter(|_| only_reads)
        {
            text = format!("{text}\n{hint}");
        }
        Ok(Ok(ToolOutput { is_error: exit != Exit::Code(0), ..ToolOutput::text(text) }))
    }
}
