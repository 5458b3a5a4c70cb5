//! `secret`. It works on the file itself, and a running daemon sees the change.

use std::io::{self, IsTerminal};

use clap::Subcommand;
use rota_api::{Error, Result};
use rota_config::secrets;
use rota_core::ports::Vault as _;
use serde_json::json;

use crate::cli::show::{lines, plain};
use crate::cli::{Report, Session, console};

/// Store credentials that the configuration refers to as secret:NAME
#[derive(Subcommand)]
#[command(after_help = "Examples:\n  rota secret set team-hook\n  rota secret list")]
pub enum Secret {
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

pub fn secret(session: &Session, args: Secret) -> Result<Report> {
    let home = &session.host.home;
    match args {
        Secret::Set { value: Some(_), .. } => Err(Error::invalid(
            "value",
            "others can read a command line; leave it out, and type or pipe it in",
        )),
        Secret::Set { name, .. } => {
            secrets::check_name(&name)?;
            home.set(&name, &read_value(&name)?)?;
            let text = format!("Stored. In config.toml, write it as \"secret:{name}\".");
            Ok(Report::new(&json!({"name": name}), text))
        }
        Secret::List => {
            let names = home.names()?;
            let text = lines(names.iter().map(plain))
                .or("No secrets. Store one with: rota secret set NAME");
            Ok(Report::new(&json!({"secrets": names}), text))
        }
        Secret::Rm { name } => {
            home.remove(&name)?;
            Ok(Report::new(&json!({"name": name, "deleted": true}), format!("Deleted {name}.")))
        }
    }
}

fn read_value(name: &str) -> Result<String> {
    let value = if io::stdin().is_terminal() {
        rpassword::prompt_password(format!("Value of {name} (hidden): "))
    } else {
        console::input()
    };
    value.map_err(|error| Error::invalid("value", format!("cannot be read: {error}")))
}
