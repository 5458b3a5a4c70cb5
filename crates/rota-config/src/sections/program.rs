//! The `command` and `args` of an MCP server or a coding agent.

use std::collections::BTreeMap;

use rota_api::Result;

use super::Reader;
use crate::file::{Arguments, Filled, Setting};
use crate::host::Host;

const SHELLS: &[&str] = &["bash", "dash", "fish", "sh", "zsh"];

pub fn command(host: &Host, table: &Setting, Filled(command): Filled) -> Result<String> {
    // A credential that is missing reads as empty too, and is no fault of the file's.
    let written = table.at("command");
    if written.text()?.trim().is_empty() {
        return Err(written.fault("must name a program"));
    }
    Ok(expanded(host, command))
}

/// The arguments of `command`, which is given `env`, filled in.
pub fn arguments(
    reader: &mut Reader,
    table: &Setting,
    (command, env): (&str, &BTreeMap<String, String>),
    Arguments(written): Arguments,
) -> Result<Vec<String>> {
    let is_shell = SHELLS.contains(&command.rsplit('/').next().unwrap_or(command));
    let mut args: Vec<String> = Vec::new();
    for (index, text) in written.into_iter().enumerate() {
        // A shell fills in the variables of its own text, with the right quoting.
        let is_shell_text =
            is_shell && args.last().is_some_and(|it| it.starts_with('-') && it.ends_with('c'));
        // Some programs fill in their own variables, which keeps a credential off the command line.
        let names_own = env.keys().any(|name| text.contains(&format!("${{{name}}}")));
        let text = if is_shell_text && text.contains('$') || names_own {
            text
        } else {
            reader.credentials.fill(&table.at("args").item(index), &text, false)?
        };
        args.push(expanded(reader.host, text));
    }
    Ok(args)
}

/// No shell reads a command, so `~` is expanded here.
fn expanded(host: &Host, text: String) -> String {
    host.expand(&text).map_or(text, |path| path.display().to_string())
}
