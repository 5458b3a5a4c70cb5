//! Reading the words out of a chat's messages.

use jiff::Timestamp;
use rota_core::ports::ChatMessage;
use serde_json::Value;

/// `None` for a message that was recalled, or that is the system's own.
pub(super) fn chat_message(item: &Value) -> Option<ChatMessage> {
    let kind = item["msg_type"].as_str().filter(|k| *k != "system" && item["deleted"] != true)?;
    let at = Timestamp::from_millisecond(item["create_time"].as_str()?.parse().ok()?).ok()?;
    let sender = ["sender_name", "id"].iter().find_map(|key| item["sender"][key].as_str())?;
    // A message that has no words in JSON is shown by its kind.
    let content = serde_json::from_str(item["body"]["content"].as_str()?);
    let mut text = content.iter().flat_map(texts).collect::<Vec<_>>().join(" ");
    // From the last, since `@_user_1` is also the start of `@_user_10`.
    for mention in item["mentions"].as_array().into_iter().flatten().rev() {
        if let (Some(key), Some(name)) = (mention["key"].as_str(), mention["name"].as_str()) {
            text = text.replace(key, &format!("@{name}"));
        }
    }
    if text.is_empty() {
        text = format!("[{kind}]");
    }
    Some(ChatMessage { at, sender: sender.into(), text })
}

/// Plain messages, rich text and cards all keep their words under these two keys.
fn texts(content: &Value) -> Vec<&str> {
    match content {
        Value::Array(items) => items.iter().flat_map(texts).collect(),
        Value::Object(fields) => (fields.iter())
            .flat_map(|(key, value)| match (key.as_str(), value.as_str()) {
                ("title" | "text", Some(text)) if !text.is_empty() => vec![text],
                _ => texts(value),
            })
            .collect(),
        _ => Vec::new(),
    }
}
