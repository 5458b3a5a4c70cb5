//! `secret`. It works on the file itself, and a running daemon sees the change.

use std::io::{self, IsTerminal};

use clap::{Args, Subcommand};
use rota_api::{Error, Result};
use rota_config::secrets;
use rota_core::ports::Vault as _;
use serde_json::json;

use crate::cli::session::Session;
use crate::cli::show::{lines, plain};
use crate::cli::{Report, console};

/// Keep credentials for the configuration to name as secret:NAME
#[derive(Args)]
#[command(after_help = "Examples:\n  rota secret set team-hook\n  rota secret list")]
pub struct Secret {
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    /// Store a value from a hidden prompt, or from standard input
    #[command(
        after_help = "Examples:\n  rota secret set github\n  rota secret set github < token.txt"
    )]
    Set {
        /// Letters, digits, `-`, `_` and `.`
        name: String,
        // Taken only to be refused, since clap's own refusal would repeat it.
        #[arg(hide = true)]
        value: Option<String>,
    },
    /// List the names, never the values
    #[command(alias = "ls", after_help = "Examples:\n  rota secret list")]
    List,
    /// Delete one
    #[command(after_help = "Examples:\n  rota secret rm github")]
    Rm {
        /// Its name
        name: String,
    },
}

impl Secret {
    pub async fn run(self, session: &Session) -> Result<Report> {
        let home = &session.host.home;
        match self.action {
            Action::Set { value: Some(_), .. } => Err(Error::invalid(
                "value",
                "others can read a command line; leave it out, and type or pipe it in",
            )),
            Action::Set { name, .. } => {
                secrets::check_name(&name)?;
                home.set(&name, &read_value(&name)?)?;
                let text = format!("Stored. In config.toml, write it as \"secret:{name}\".");
                Ok(Report::new(&json!({"name": name}), text))
            }
            Action::List => {
                let names = home.names()?;
                let text = match names.as_slice() {
                    [] => plain("No secrets. Store one with: rota secret set NAME"),
                    names => lines(names.iter().map(plain)),
                };
                Ok(Report::new(&json!({"secrets": names}), text))
            }
            Action::Rm { name } => {
                home.remove(&name)?;
                Ok(Report::new(&json!({"name": name, "deleted": true}), format!("Deleted {name}.")))
            }
        }
    }
}

fn read_value(name: &str) -> Result<String> {
    let value = if io::stdin().is_terminal() {
        rpassword::prompt_password(format!("Value of {name} (hidden): "))
    } else {
        console::input(secrets::MAX_BYTES)
    };
    value.map_err(|error| Error::invalid("value", format!("cannot be read: {error}")))
}
