//! rota's own tools. Their arguments have been checked against their schemas.

use rota_api::Identity;
use rota_api::tool::{self, Tool};
use rota_core::builtin::Builtin;
use rota_core::conversation::ToolOutput;
use rota_core::journal::Event;
use rota_core::ports::{Exit, FilePart, SandboxFault};
use rota_core::step;
use serde_json::Value;

use super::{Driver, Halt};

/// What one call gives a model at most: much more would crowd out its conversation.
const READ_BYTES: usize = 64 << 10;
const LISTED_NAMES: usize = 1000;

impl Driver {
    /// The result, and any events that go with it.
    pub(super) async fn call_builtin(
        &mut self,
        builtin: Builtin,
        arguments: &Value,
    ) -> Result<(ToolOutput, Vec<Event>), Halt> {
        let text = |name: &str| arguments[name].as_str().unwrap_or_default();
        let output = match builtin {
            Builtin::Finish => ToolOutput::text("Noted."),
            Builtin::Remember => {
                let mut notes = text("notes").to_owned();
                self.setup.catalog.secrets.mask(&mut notes);
                return Ok((ToolOutput::text("Remembered."), vec![Event::Remembered { notes }]));
            }
            Builtin::CronManage => {
                let caller = Identity::Run(self.lease.run_id.clone()).into();
                let arguments = arguments.as_object().cloned().unwrap_or_default();
                let reply =
                    self.bounded(tool::call(&self.engine, caller, Tool::Manage, arguments)).await?;
                ToolOutput { is_error: reply["ok"] != true, ..ToolOutput::text(reply.to_string()) }
            }
            Builtin::RunCommand => self.run_command(text("command")).await?,
            Builtin::ReadFile | Builtin::ListFiles | Builtin::WriteFile => {
                match self.use_files(builtin, arguments).await? {
                    Ok(said) => ToolOutput::text(said),
                    Err(fault) => ToolOutput::error(fault.0),
                }
            }
        };
        Ok((output, Vec::new()))
    }

    async fn use_files(
        &mut self,
        builtin: Builtin,
        arguments: &Value,
    ) -> Result<Result<String, SandboxFault>, Halt> {
        let dir = self.workspace().await?.dir;
        let (sandbox, path) =
            (&self.engine.ports.sandbox, arguments["path"].as_str().unwrap_or("."));
        let work = async {
            Ok(match builtin {
                Builtin::WriteFile => {
                    let content = arguments["content"].as_str().unwrap_or_default();
                    sandbox.write_file(&dir, path, content).await?;
                    format!("Wrote {} bytes.", content.len())
                }
                Builtin::ListFiles => {
                    let mut names = sandbox.list_files(&dir, path, LISTED_NAMES + 1).await?;
                    if let Some(last) = names.get_mut(LISTED_NAMES) {
                        *last = "[more are not shown]".into();
                    }
                    if names.is_empty() { "The folder is empty.".into() } else { names.join("\n") }
                }
                _ => {
                    let offset = arguments["offset"].as_f64().unwrap_or(0.0) as u64;
                    match sandbox.read_file(&dir, path, offset, READ_BYTES).await? {
                        FilePart { text, next_offset: None } => text,
                        FilePart { text, next_offset: Some(next) } => {
                            format!("{text}\n[cut: read on with offset {next}]")
                        }
                    }
                }
            })
        };
        self.bounded(work).await
    }

    async fn run_command(&mut self, command: &str) -> Result<ToolOutput, Halt> {
        let mut job = self.job(command, String::new()).await?;
        job.limits.output_bytes = job.limits.output_bytes.min(READ_BYTES);
        let process = match self.engine.ports.sandbox.start(job).await {
            Ok(process) => process,
            Err(fault) => return Ok(ToolOutput::error(format!("Not run: {fault}"))),
        };
        let (exit, [stdout, stderr]) = self.follow(process, false).await?;
        let how = step::explain("The command", exit, &stderr, &self.lease.spec);
        let text = if stdout.is_empty() { how } else { format!("{}\n{how}", stdout.trim_end()) };
        Ok(ToolOutput { is_error: exit != Exit::Code(0), ..ToolOutput::text(text) })
    }
}
