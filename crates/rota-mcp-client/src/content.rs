//! MCP's content blocks as rota's.
//!
//! The tool has run by the time that its result is read, so nothing here fails: a block that no
//! model could be shown becomes a note that says so.

use rota_core::conversation::{Content, ToolOutput};
use serde_json::Value;

/// Reads a call's result, or a `tool_result` block, which has the same fields.
pub(super) fn output(result: &Value) -> ToolOutput {
    ToolOutput {
        content: blocks(&result["content"]).iter().map(part).collect(),
        structured: result.get("structuredContent").filter(|value| !value.is_null()).cloned(),
        is_error: result["isError"] == true,
    }
}

/// A `content` field holds one block or a list of them.
pub(super) fn blocks(content: &Value) -> &[Value] {
    match content {
        Value::Null => &[],
        Value::Array(blocks) => blocks,
        block => std::slice::from_ref(block),
    }
}

pub(super) fn part(block: &Value) -> Content {
    match text(block, "type") {
        "text" => Content::text(text(block, "text")),
        "image" | "audio" => binary(text(block, "mimeType"), text(block, "data"), ""),
        "resource" => resource(&block["resource"]),
        "resource_link" => {
            let about = ["uri", "name", "description"].map(|field| text(block, field));
            let about: Vec<&str> = about.into_iter().filter(|it| !it.is_empty()).collect();
            Content::text(format!("[resource link: {}]", about.join(", ")))
        }
        _ => Content::text("[content of an unknown kind, not shown]"),
    }
}

fn resource(resource: &Value) -> Content {
    let uri = text(resource, "uri");
    match resource["text"].as_str() {
        Some(body) => Content::text(format!("[resource: {uri}]\n{body}")),
        None => binary(text(resource, "mimeType"), text(resource, "blob"), uri),
    }
}

fn binary(media_type: &str, data: &str, uri: &str) -> Content {
    // Model APIs refuse a whole request over one image of any other type.
    const SHOWN: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];
    if SHOWN.contains(&media_type) && !data.is_empty() {
        return Content::Image { media_type: media_type.into(), data: data.into() };
    }
    let kind = if media_type.is_empty() { "binary" } else { media_type };
    let place = if uri.is_empty() { String::new() } else { format!(" at {uri}") };
    Content::text(format!("[{kind} content{place}, not shown]"))
}

fn text<'a>(object: &'a Value, field: &str) -> &'a str {
    object[field].as_str().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_block_is_shown_or_noted() {
        let png = Content::Image { media_type: "image/png".into(), data: "AA==".into() };
        let embedded = |resource| json!({"type": "resource", "resource": resource});
        let cases = [
            (json!({"type": "text", "text": "hi"}), Content::text("hi")),
            (json!({"type": "image", "mimeType": "image/png", "data": "AA=="}), png.clone()),
            (embedded(json!({"uri": "a:b", "mimeType": "image/png", "blob": "AA=="})), png),
            (embedded(json!({"uri": "a:b", "text": "hi"})), Content::text("[resource: a:b]\nhi")),
            (
                embedded(json!({"uri": "a:b", "blob": "AA=="})),
                Content::text("[binary content at a:b, not shown]"),
            ),
            (
                json!({"type": "image", "mimeType": "image/svg+xml", "data": "AA=="}),
                Content::text("[image/svg+xml content, not shown]"),
            ),
            (
                json!({"type": "resource_link", "uri": "a:b", "name": "B"}),
                Content::text("[resource link: a:b, B]"),
            ),
            (json!(7), Content::text("[content of an unknown kind, not shown]")),
        ];
        for (block, expected) in cases {
            assert_eq!(part(&block), expected, "{block}");
        }
    }
}
