use rota_api::ops::{
    DeleteSecret, ListSecrets, Redeliver, SecretValue, SetSecret, TestChannel, ViewSecret,
};
use serde_json::{Value, json};

use super::arguments::Arguments;
use crate::http::route::Route;
use crate::http::route::Verb::{Delete, Get, Post, Put};

pub(super) fn routes() -> Vec<Route> {
    vec![
        Route::new(Post, "/v1/runs/{id}/redeliver", "redeliver_run", |it| Redeliver {
            run: Some(it.id()),
        })
        .about("Send again those of a run's messages that have not got through"),
        Route::new(Post, "/v1/redeliver", "redeliver_all", |_| Redeliver { run: None })
            .about("Send again every message that has not got through"),
        Route::new(Post, "/v1/channels/{name}/test", "test_channel", |it| TestChannel {
            channel: it.id(),
            chat_id: it.word("chat_id", "One of its chats"),
        })
        .about("Send a sample to a channel at once"),
        Route::new(Get, "/v1/secrets", "list_secrets", |_| ListSecrets {})
            .about("List the names of stored secrets"),
        Route::new(Get, "/v1/secrets/{name}", "view_secret", |it| ViewSecret { name: it.id() })
            .about("Say whether a secret is stored. Its value is never shown"),
        Route::new(Put, "/v1/secrets/{name}", "set_secret", set_secret).about("Store a secret"),
        Route::new(Delete, "/v1/secrets/{name}", "delete_secret", |it| DeleteSecret {
            name: it.id(),
        })
        .about("Remove a secret"),
    ]
}

/// A query is refused, since proxies write those to their logs.
fn set_secret(given: &mut Arguments) -> SetSecret {
    given.note("value", "In the body only", || json!({"type": "string", "minLength": 1}));
    let value = given.required("value", |it, name| match it.fields.value(name) {
        Some(Value::String(value)) if !it.has_query => Some(value),
        _ => {
            it.fields.refuse(name, "must be text, not empty, in the body and with no query");
            None
        }
    });
    SetSecret { name: given.id(), value: SecretValue(value.unwrap_or_default()) }
}
