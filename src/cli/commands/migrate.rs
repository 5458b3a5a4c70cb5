use std::collections::BTreeMap;

use rota_api::{Code, Error, Result};
use rota_config::host::{Host, resolved};
use rota_config::{Config, home, read_text, secrets};
use rota_core::ports::Vault;
use rota_store::{Location, Store};
use serde_json::json;
use toml_edit::DocumentMut;

use crate::cli::show::count;
use crate::cli::{Report, Session};
use crate::daemon::launch::Launcher;
use crate::daemon::node;
use crate::process::blocking;

/// Where a URL that was written out is kept, since it may hold a password.
const SECRET: &str = "database";

pub async fn migrate(session: &Session, to: &str) -> Result<Report> {
    let host = &session.host;
    let launcher = Launcher::take(host).await?;
    if Config::load(host)?.fixed.database.is_some() {
        let message = "config.toml names a `database` already; only SQLite's data can be moved";
        return Err(Error::new(Code::InvalidRequest, message));
    }
    let url = resolve_url(to, host)?;
    // A mistyped URL is found before the daemon is stopped for it.
    Store::open_read_only(Location::Postgres(url.clone())).await?;
    let node = node::name(&host.home)?;
    let was_running = launcher.stop().await?;
    let moved = move_data(host, to, url, node.clone()).await;
    // After a failure it comes back on SQLite.
    let started = if was_running { launcher.start().await } else { Ok(false) };
    let (tables, _) = (moved?, started?);
    let rows = |table: &str| tables.get(table).copied().unwrap_or(0);
    let text = format!(
        "Moved {} and {} to PostgreSQL, and set `database` in config.toml.\nThis home is the \
             node {node}. {} is no longer used, and was left as it is.",
        count(rows("plans"), "plan"),
        count(rows("runs"), "run"),
        host.home.database().display()
    );
    Ok(Report::new(&json!({"node": node, "tables": tables, "restarted": was_running}), text))
}

fn resolve_url(to: &str, host: &Host) -> Result<String> {
    let url = match to.split_once(':') {
        Some(("env", name)) => host.variable(name).map(str::to_owned),
        Some(("secret", name)) => secrets::read(&host.home)?.remove(name),
        _ => Some(to.to_owned()),
    };
    let url = url.ok_or_else(|| Error::invalid("to", "names something that is not set"))?;
    match url.split_once("://") {
        Some(("postgres" | "postgresql", _)) => Ok(url),
        _ => Err(Error::invalid("to", "must start with postgres://")),
    }
}

/// Whatever can fail is done before the copy, but for the one rename that ends it.
async fn move_data(
    host: &Host,
    to: &str,
    url: String,
    node: String,
) -> Result<BTreeMap<String, u64>> {
    // The file may be a link into somebody's dotfiles.
    let path = resolved(&host.home.config());
    let mut config: DocumentMut = read_text(&path)?.parse().map_err(|_| {
        Error::new(Code::InvalidRequest, "config.toml has just been changed; try again")
    })?;
    let setting = if to == url { keep(host, &url)? } else { to.to_owned() };
    config["database"] = toml_edit::value(setting);
    let draft = path.with_extension("migrated");
    home::replace(&draft, &config.to_string())?;

    let from = host.home.database();
    let copy = blocking(move || rota_store::transfer(&from, &url, Some(&node)));
    let tables = copy.await.inspect_err(|_| _ = home::remove(&draft))?;
    std::fs::rename(&draft, &path).map_err(home::cannot("put the new `database` in", &path))?;
    Ok(tables)
}

/// Stores a URL as a secret, under a name that no other has, and returns the setting for it.
fn keep(host: &Host, url: &str) -> Result<String> {
    let name = match secrets::read(&host.home)?.get(SECRET) {
        Some(other) if other != url => format!("{SECRET}-{}", rota_core::base::random::text::<4>()),
        _ => SECRET.to_owned(),
    };
    host.home.set(&name, url).map(|()| format!("secret:{name}"))
}
