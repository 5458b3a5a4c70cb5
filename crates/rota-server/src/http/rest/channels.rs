use axum::extract::Path;
use axum::http::Uri;
use rota_api::Error;
use rota_api::ops::{
    DeleteSecret, ListSecrets, Redeliver, SecretValue, SetSecret, TestChannel, ViewSecret,
};
use serde_json::Value;

use super::call::{Answer, Call};

pub(super) async fn test(Path(channel): Path<String>, mut call: Call) -> Answer {
    let chat_id = call.fields.word("chat_id");
    call.send(TestChannel { channel, chat_id }).await
}

pub(super) async fn redeliver(Path(run): Path<String>, call: Call) -> Answer {
    call.send(Redeliver { run: Some(run) }).await
}

pub(super) async fn list_secrets(call: Call) -> Answer {
    call.send(ListSecrets {}).await
}

pub(super) async fn view_secret(Path(name): Path<String>, call: Call) -> Answer {
    call.send(ViewSecret { name }).await
}

/// A query is refused, since proxies write those to their logs.
pub(super) async fn set_secret(Path(name): Path<String>, uri: Uri, mut call: Call) -> Answer {
    let (Some(Value::String(value)), None) = (call.fields.value("value"), uri.query()) else {
        return Err(Error::invalid(
            "value",
            "must be text, not empty, in the body and with no query",
        )
        .into());
    };
    call.send(SetSecret { name, value: SecretValue(value) }).await
}

pub(super) async fn delete_secret(Path(name): Path<String>, call: Call) -> Answer {
    call.send(DeleteSecret { name }).await
}
