use std::sync::Arc;

use axum::response::Response;
use jiff::ToSpan as _;
use rota_core::ports::{Channel, ChatAddress};
use serde_json::json;

use crate::rate::keeps_to;
use crate::service::*;

const PLACE: ChatAddress<'_> = ChatAddress { chat_id: "C1", topic: None, mentions_owner: false };

fn error(word: &str) -> Response {
    answer(200, json!({"ok": false, "error": word}))
}

fn rules(call: &Call) -> Response {
    let (sent, length) =
        (&call.json, call.json["text"].as_str().unwrap_or_default().chars().count());
    let is_known = sent["ts"] == "1.5" || sent["timestamp"] == "1.5";
    let reply = match call.line.as_str() {
        "POST /hook/hunter2" if (1..=4000).contains(&length) => return answer(200, json!("ok")),
        "POST /hook/hunter2" => return answer(400, json!("invalid_payload")),
        _ if call.bearer != "xoxb-hunter2" => return error("invalid_auth"),
        _ if length > 4000 => return error("msg_too_long"),
        "POST /api/auth.test" => json!({"ok": true, "bot_id": "B0"}),
        "GET /api/chat.getPermalink" => {
            json!({"ok": true, "permalink": format!("https://slack.test/p{}", call.query["message_ts"])})
        }
        "GET /api/conversations.history" => json!({"ok": true, "has_more": true, "messages": [
            {"ts": "1800000000.000000", "user": "U1", "text": "for the next run"},
            {"ts": "1799999999.000003", "bot_id": "B0", "user": "U0", "text": "rota's own"},
            {"ts": "1799999999.000002", "bot_id": "B9", "text": "disk full"},
            {"ts": "1799999999.000001", "user": "U1", "text": "a &lt; b"},
        ]}),
        _ if sent["channel"] != "C1" => return error("channel_not_found"),
        "POST /api/chat.postMessage" => json!({"ok": true, "channel": "C1", "ts": "1.5"}),
        _ if !is_known => return error("message_not_found"),
        "POST /api/chat.update" | "POST /api/chat.delete" | "POST /api/reactions.add" => {
            json!({"ok": true})
        }
        "POST /api/reactions.remove" => return error("no_reaction"),
        _ => return error("unknown_method"),
    };
    answer(200, reply)
}

async fn slack() -> (Service, Arc<dyn Channel>, Arc<dyn Channel>) {
    let service = Service::start(rules).await;
    let hook = build("slack", json!({"url": service.url("/hook/hunter2")})).unwrap();
    let table = json!({
        "base_url": service.url("/api/"), "token": "xoxb-hunter2", "owner_id": "U7", "chats": ["C1"],
    });
    let bot = build("slack", table);
    (service, hook, bot.unwrap())
}

#[tokio::test]
async fn markdown_becomes_mrkdwn_and_mentions_become_text() {
    let (service, hook, _) = slack().await;
    tell(&*hook, STYLED).await.unwrap();
    assert_eq!(
        service.texts("/text").concat(),
        "*Digest*\n*Title*\n\nSome *bold*, _slanted_ and `a&lt;b` at <https://a.test/x_y>.\n\n\
         • <https://a.test/?a=1&amp;b=2|one>\n• 2 * 3"
    );
    tell(&*hook, &format!("[x](!channel) [y](https://a.test/|%3E<!here>)\n{UNRULY}"))
        .await
        .unwrap();
    let sent = &service.calls()[0].json;
    let text = sent["text"].as_str().unwrap();
    assert!(text.split('<').skip(1).all(|rest| rest.starts_with("https://")), "{text}");
    assert_eq!((&sent["parse"], &sent["link_names"]), (&json!("none"), &json!(false)));
}

#[tokio::test]
async fn a_long_result_is_split_and_then_cut() {
    let (service, hook, _) = slack().await;
    splits_and_then_cuts(&*hook, (&service, "/text"), 200).await;
}

#[tokio::test]
async fn errors_are_told_apart_even_inside_http_200() {
    let (service, hook, bot) = slack().await;
    let limited = |body| with_header(answer(429, body), "retry-after", "30");
    let cases = [
        (limited(json!("rate_limited")), true, Some(30.0), "busy"),
        (answer(410, json!("channel_is_archived")), false, None, "archived"),
        (answer(404, json!("no_service")), false, None, "url"),
    ];
    judges(&*hook, (&service, None), cases).await;
    // The response types of Slack's Node SDK have these fields.
    let lacks_scope = json!({"ok": false, "error": "missing_scope", "needed": "chat:write", "provided": "im:read"});
    let cases = [
        (limited(json!({"ok": false, "error": "ratelimited"})), true, Some(30.0), "busy"),
        (error("internal_error"), true, None, "busy"),
        (error("not_in_channel"), false, None, "invite"),
        (error("token_revoked"), false, None, "token"),
        (answer(200, lacks_scope), false, None, "lists (\"chat:write\")"),
    ];
    judges(&*bot, (&service, Some(PLACE)), cases).await;
}

#[tokio::test]
async fn a_bot_opens_a_topic_answers_in_it_and_keeps_its_card() {
    let (service, _, bot) = slack().await;
    let chat = bot.chat().unwrap();
    let card = chat.post(PLACE, "card", "**Digest**: working").await.unwrap();
    let message = card.message.unwrap();
    assert_eq!(card.url.as_deref(), Some("https://slack.test/p1.5"));
    assert_eq!(service.calls()[0].json.get("thread_ts"), None);

    let place = ChatAddress { topic: Some(&message), mentions_owner: true, ..PLACE };
    deliver(&*bot, &result("Hi"), None, Some(place)).await.unwrap();
    let reply = &service.calls()[0].json;
    assert_eq!(
        (&reply["thread_ts"], &reply["text"]),
        (&json!("1.5"), &json!("<@U7> *Digest*\nHi"))
    );

    chat.edit(&message, "**Digest**: done").await.unwrap();
    chat.unreact(&message, &chat.react(&message).await.unwrap()).await.unwrap();
    chat.withdraw(&message).await.unwrap();
    assert_eq!(service.texts("/text"), ["*Digest*: done"]);
}

#[tokio::test]
async fn a_message_whose_link_cannot_be_had_still_counts_as_sent() {
    let (service, _, bot) = slack().await;
    service.queue(answer(200, json!({"ok": true, "channel": "C1", "ts": "1.5"})));
    service.queue(answer(500, json!("")));
    assert_eq!(deliver(&*bot, &result("Hi"), None, Some(PLACE)).await.unwrap().url, None);
}

#[tokio::test]
async fn history_has_what_others_said_within_the_time() {
    let (service, _, bot) = slack().await;
    let history = bot.chat().unwrap().history("C1", now() - 1.hour()..now()).await.unwrap();
    let said: Vec<_> = history.messages.iter().map(|it| (&*it.sender, &*it.text)).collect();
    assert_eq!((said, history.has_more), (vec![("B9", "disk full"), ("U1", "a < b")], true));
    assert_eq!(service.calls()[1].query["oldest"], "1799996400.000000");
}

/// The fields are those of `ConversationsHistoryResponse` in Slack's Node SDK.
#[tokio::test]
async fn history_has_the_words_of_attachments_blocks_and_files() {
    let (service, _, bot) = slack().await;
    let section = json!({"type": "section", "text": {"type": "mrkdwn", "text": "Build 7 failed"}});
    let button = json!({"type": "button", "text": {"text": "Retry"}, "value": "job-7"});
    let buttons = json!({"type": "actions", "elements": [button]});
    let typed = json!({"type": "rich_text_section", "elements": [{"type": "text", "text": "see"}]});
    let typed = json!({"type": "rich_text", "elements": [typed]});
    let alert = json!({
        "fallback": "[FIRING:1]", "title": "Disk", "text": "97% &gt; 90%", "color": "a30200",
        "fields": [{"title": "Host", "value": "db1", "short": true}],
    });
    for (mut message, said) in [
        (json!({"text": "", "attachments": [alert]}), Some("Disk\n97% > 90%\nHost\ndb1")),
        (json!({"text": "", "attachments": [{"fallback": "Up again"}]}), Some("Up again")),
        (json!({"attachments": [{"fallback": "-", "blocks": [section]}]}), Some("Build 7 failed")),
        (json!({"text": "CI", "blocks": [section, buttons]}), Some("CI\nBuild 7 failed")),
        (json!({"text": "*see*", "blocks": [typed]}), Some("*see*")),
        (json!({"text": "", "blocks": [typed]}), Some("see")),
        (json!({"text": "", "files": [{"name": "trace.log"}]}), Some("[file trace.log]")),
        (json!({"text": ""}), None),
    ] {
        (message["ts"], message["bot_id"]) = ("1799999999.000001".into(), "B9".into());
        service.queue(answer(200, json!({"ok": true, "bot_id": "B0"})));
        service.queue(answer(200, json!({"ok": true, "messages": [message]})));
        let history = bot.chat().unwrap().history("C1", now() - 1.hour()..now()).await.unwrap();
        assert_eq!(history.messages.first().map(|it| &*it.text), said);
    }
}

#[tokio::test]
async fn its_pace_is_within_the_rate_limit() {
    let (service, hook, _) = slack().await;
    keeps_to(&*hook, (&service, None), (1, 1), || answer(429, json!("rate_limited"))).await;
    let (service, _, bot) = slack().await;
    keeps_to(&*bot, (&service, Some(PLACE)), (1, 1), || error("ratelimited")).await;
}

#[tokio::test]
async fn a_scripts_output_keeps_every_character() {
    let (service, hook, _) = slack().await;
    keeps_plain_text(&*hook, (&service, "/text"), ["```\n", "\n```"]).await;
}

#[tokio::test]
async fn a_message_id_of_another_service_is_never_sent() {
    let (service, _, bot) = slack().await;
    assert!(!bot.chat().unwrap().edit("om_1", "done").await.unwrap_err().passes);
    assert!(service.calls().is_empty());

    let place = ChatAddress { topic: Some("om_1"), ..PLACE };
    deliver(&*bot, &result("Hi"), None, Some(place)).await.unwrap();
    assert_eq!(service.calls()[0].json.get("thread_ts"), None);
}
