use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::rest::Verb::{Delete, Get, Post, Put};
use crate::rest::{Arguments, Route};
use crate::{Access, Descriptor, Info, Operation, declare};

pub(super) const OPERATIONS: &[Descriptor] = &[
    declare::<TestChannel>(),
    declare::<Redeliver>(),
    declare::<ListSecrets>(),
    declare::<ViewSecret>(),
    declare::<SetSecret>(),
    declare::<DeleteSecret>(),
];

/// Sends a sample at once, past the outbox.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TestChannel {
    pub channel: String,
    pub chat_id: Option<String>,
}

impl Operation for TestChannel {
    type Reply = TestReply;
    const INFO: Info = Info::write("TestChannel", Access::WRITE_SETTINGS).without_receipt();
    const ROUTES: &[Route<Self>] =
        &[Route::new(Post, "/v1/channels/{name}/test", "test_channel", |given| Self {
            channel: given.id(),
            chat_id: given.word("chat_id", "One of its chats"),
        })
        .about("Send a sample to a channel at once")];
}

/// Tries again what has not got through: that of one run, or all.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Redeliver {
    pub run: Option<String>,
}

impl Operation for Redeliver {
    type Reply = RedeliverReply;
    const INFO: Info = Info::write("Redeliver", Access::WRITE);
    const ROUTES: &[Route<Self>] = &[
        Route::new(Post, "/v1/runs/{id}/redeliver", "redeliver_run", |given| Self {
            run: Some(given.id()),
        })
        .about("Send again those of a run's messages that have not got through"),
        Route::new(Post, "/v1/redeliver", "redeliver_all", |_| Self { run: None })
            .about("Send again every message that has not got through"),
    ];
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ListSecrets {}

impl Operation for ListSecrets {
    type Reply = SecretsReply;
    const INFO: Info = Info::read("ListSecrets", Access::READ_SETTINGS);
    const ROUTES: &[Route<Self>] = &[Route::new(Get, "/v1/secrets", "list_secrets", |_| Self {})
        .about("List the names of stored secrets")];
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ViewSecret {
    pub name: String,
}

impl Operation for ViewSecret {
    type Reply = SecretReply;
    const INFO: Info = Info::read("ViewSecret", Access::READ_SETTINGS);
    const ROUTES: &[Route<Self>] =
        &[Route::new(Get, "/v1/secrets/{name}", "view_secret", |given| Self { name: given.id() })
            .about("Say whether a secret is stored. Its value is never shown")];
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SetSecret {
    pub name: String,
    pub value: SecretValue,
}

impl Operation for SetSecret {
    type Reply = SecretReply;
    const INFO: Info = Info::write("SetSecret", Access::WRITE_SETTINGS).without_receipt();
    const ROUTES: &[Route<Self>] =
        &[Route::new(Put, "/v1/secrets/{name}", "set_secret", set_secret).about("Store a secret")];
}

/// A query is refused, since proxies write those to their logs.
fn set_secret(given: &mut Arguments) -> SetSecret {
    given.note_with::<String>("value", "In the body only", || json!({"minLength": 1}));
    let value = given.required("value", |it, name| match it.fields.value(name) {
        Some(Value::String(value)) if !it.has_query => Some(value),
        _ => {
            it.fields.refuse(name, "must be text, not empty, in the body and with no query");
            None
        }
    });
    SetSecret { name: given.id(), value: SecretValue(value.unwrap_or_default()) }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DeleteSecret {
    pub name: String,
}

impl Operation for DeleteSecret {
    type Reply = SecretReply;
    const INFO: Info = Info::write("DeleteSecret", Access::WRITE_SETTINGS).without_receipt();
    const ROUTES: &[Route<Self>] =
        &[Route::new(Delete, "/v1/secrets/{name}", "delete_secret", |given| Self {
            name: given.id(),
        })
        .about("Remove a secret")];
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TestReply {
    pub channel: String,
    pub url: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RedeliverReply {
    /// How many messages are due again.
    pub deliveries: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SecretsReply {
    pub secrets: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SecretReply {
    pub name: String,
    pub stored: bool,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct SecretValue(pub String);

impl fmt::Debug for SecretValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("SecretValue(..)")
    }
}
