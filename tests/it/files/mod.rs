//! Plans in files.

mod apply;
mod as_saved;
mod declared;
mod faults;
mod nodes;
mod plugins;
mod schemas;
mod slow_provider;

use std::path::PathBuf;

use rota_testkit::home::Home;
use serde_json::Value;

use crate::workbench::{put, text};

const LISTEN: &str = "listen = '127.0.0.1:0'\n";

/// Not due for years.
const NOTE: &str = "run_as = 'notify'\nwhen = '2090-01-01 09:00'\ninstructions = 'one'\n";
const SCRIPT: &str = "run_as = 'script'\nwhen = '2090-01-01 09:00'\ninstructions = 'echo one'\n";

async fn started() -> Home {
    let home = crate::home();
    home.configure(LISTEN);
    home.start().await;
    home
}

/// Writes `plans/NAME.toml`.
fn declare(home: &Home, name: &str, toml: &str) -> PathBuf {
    put(home.dir().join(format!("plans/{name}.toml")), toml)
}

async fn show(home: &Home, plan: &str) -> Value {
    home.ok(&["show", plan]).await["plan"].take()
}

async fn all(home: &Home, command: &[&str], key: &str) -> Vec<Value> {
    home.ok(command).await[key].as_array().unwrap().clone()
}

/// The message of a command that must fail.
async fn refusal(home: &Home, command: &[&str]) -> String {
    let reply = home.json(command).await;
    assert_eq!(reply["ok"], false, "{reply:#}");
    text(&reply["error"]["message"]).to_owned()
}

/// What the inbox says of broken files, the newest first.
async fn reports(home: &Home) -> Vec<String> {
    let items = all(home, &["inbox"], "items").await;
    let broken = items.iter().filter(|item| item["type"] == "plan.file_broken");
    broken.map(|item| text(&item["text"]).to_owned()).collect()
}

#[track_caller]
fn assert_says(message: &str, part: &str) {
    assert!(message.contains(part), "{part:?} is not in:\n{message}");
}
