use std::sync::Arc;

use axum::response::Response;
use jiff::ToSpan as _;
use rota_core::ports::{Channel, ChatAddress};
use serde_json::{Value, json};

use crate::rate::keeps_to;
use crate::service::*;

/// From Python's `hmac`, for the secret `hunter2` at [`now`].
const SIGN: &str = "FcWfCSp5z/KVvCSCyNtQslqdXLJE3H6/gFdek0AuMb0=";
const MARKDOWN: &str = "/card/body/elements/0/content";
const PLACE: ChatAddress<'_> = ChatAddress { chat_id: "oc_1", topic: None, mentions_owner: false };

fn error(status: u16, code: u32) -> Response {
    answer(status, json!({"code": code, "msg": "hunter2"}))
}

fn item(millis: &str, sender: &str, kind: &str, content: Value) -> Value {
    json!({
        "create_time": millis, "sender": {"id": sender}, "msg_type": kind,
        "body": {"content": content.to_string()}, "mentions": [{"key": "@_user_1", "name": "Ada"}],
    })
}

fn rules(call: &Call) -> Response {
    let sent = &call.json;
    let card: Value = serde_json::from_str(sent["content"].as_str().unwrap_or("{}")).unwrap();
    let message = json!({"message_id": "om_1", "chat_id": "oc_1"});
    let data = match call.line.replace("/open-apis", "").replace("/im/v1/messages", "/m").as_str() {
        "POST /hook" if sent["sign"] != SIGN || sent["timestamp"] != "1800000000" => {
            return error(200, 19021);
        }
        "POST /hook" if call.bytes > 20_000 => return error(200, 9499),
        "POST /hook" => json!({}),
        "POST /auth/v3/tenant_access_token/internal" if sent["app_secret"] == "hunter2" => {
            return answer(200, json!({"code": 0, "tenant_access_token": "t-1", "expire": 7200}));
        }
        "POST /auth/v3/tenant_access_token/internal" => return error(200, 10014),
        _ if call.bearer != "t-1" => return error(400, 99_991_663),
        _ if call.bytes > 30_000 => return error(400, 230_025),
        _ if sent["uuid"].as_str().is_some_and(|uuid| uuid.len() > 50) => {
            return error(400, 230_001);
        }
        "POST /m" if sent["receive_id"] == "oc_1" && call.query["receive_id_type"] == "chat_id" => {
            message
        }
        "POST /m/om_1/reply" => message,
        "POST /m/om_gone/reply" => return error(400, 230_011),
        "PATCH /m/om_1" if card["config"]["update_multi"] == true => json!({}),
        "POST /m/om_1/reactions" if sent["reaction_type"]["emoji_type"].is_string() => {
            json!({"reaction_id": "r1"})
        }
        "DELETE /m/om_1" | "DELETE /m/om_1/reactions/r1" => json!({}),
        "GET /m" if call.query["page_size"].parse::<u32>().unwrap() <= 50 => json!({"items": [
            item("1800000000500", "ou_1", "text", json!({"text": "for the next run"})),
            item("1799999999004", "cli_1", "text", json!({"text": "rota's own"})),
            item("1799999999003", "ou_2", "image", json!({"image_key": "k"})),
            item("1799999999002", "ou_2", "post", json!({"title": "T", "content": [[{"tag": "text", "text": "rich"}]]})),
            item("1799999999001", "ou_1", "text", json!({"text": "@_user_1 hello"})),
        ]}),
        _ => return error(400, 230_001),
    };
    answer(200, json!({"code": 0, "data": data}))
}

async fn feishu(secret: &str) -> (Service, Arc<dyn Channel>, Arc<dyn Channel>) {
    let service = Service::start(rules).await;
    let hook = build("feishu", json!({"url": service.url("/hook"), "secret": secret})).unwrap();
    let table = json!({
        "base_url": service.url(""), "app_id": "cli_1", "app_secret": secret,
        "owner_id": "ou_7", "chats": ["oc_1"],
    });
    let app = build("feishu", table);
    (service, hook, app.unwrap())
}

#[tokio::test]
async fn a_signed_card_holds_markdown_and_no_mention() {
    let (service, hook, _) = feishu("hunter2").await;
    tell(&*hook, &format!("{STYLED}\n\n{UNRULY}")).await.unwrap();
    let text = service.texts(MARKDOWN).concat();
    assert!(text.contains("**bold**") && text.contains("2 &#42; 3"), "{text}");
    assert!(!text.to_lowercase().contains("<at") && text.contains("&#60;at id=all>"), "{text}");
}

#[tokio::test]
async fn a_long_result_is_split_and_then_cut() {
    let (service, hook, app) = feishu("hunter2").await;
    splits_and_then_cuts(&*hook, (&service, MARKDOWN), 500).await;
    deliver(&*app, &result(&"\"".repeat(30_000)), None, Some(PLACE)).await.unwrap();
    assert_eq!(service.texts("/uuid"), ["msg_1-0", "msg_1-1", "msg_1-2"]);
}

#[tokio::test]
async fn errors_are_told_apart_even_inside_http_200() {
    let (service, hook, app) = feishu("hunter2").await;
    let cases = [
        (error(200, 11232), true, None, "too much"),
        (answer(400, json!({"code": 9499, "msg": "too many request"})), true, None, "too much"),
        (error(400, 9499), false, None, "9499"),
    ];
    judges(&*hook, (&service, None), cases).await;
    app.chat().unwrap().post(PLACE, "card", "Hi").await.unwrap();
    let cases = [
        (
            with_header(error(429, 99_991_400), "x-ogw-ratelimit-reset", "52"),
            true,
            Some(52.0),
            "too much",
        ),
        (error(400, 230_020), true, None, "too much"),
        // Users report this status and code for the quota of Feishu's notice on call limits.
        (error(429, 99_991_403), false, None, "month's quota"),
        (error(400, 230_002), false, None, "add the bot"),
    ];
    judges(&*app, (&service, Some(PLACE)), cases).await;

    let (_service, hook, app) = feishu("wrong").await;
    assert!(tell(&*hook, "Hi").await.unwrap_err().message.contains("secret"));
    let fault = app.chat().unwrap().post(PLACE, "card", "Hi").await.unwrap_err();
    assert!(fault.message.contains("app_secret"));
}

#[tokio::test]
async fn a_token_is_kept_until_it_is_refused() {
    let (service, _, app) = feishu("hunter2").await;
    let chat = app.chat().unwrap();
    chat.post(PLACE, "a", "Hi").await.unwrap();
    chat.post(PLACE, "b", "Hi").await.unwrap();
    assert_eq!(service.texts("/app_id").len(), 1);
    for code in [99_991_663, 99_991_664, 99_991_665, 99_991_666, 99_991_668] {
        service.queue(error(400, code));
        chat.post(PLACE, "c", "Hi").await.unwrap();
        assert_eq!(service.texts("/app_id").len(), 1, "{code}");
    }
}

#[tokio::test]
async fn an_app_opens_a_topic_answers_in_it_and_keeps_its_card() {
    let (service, _, app) = feishu("hunter2").await;
    let chat = app.chat().unwrap();
    let card = chat.post(PLACE, "card", "working").await.unwrap();
    let message = card.message.unwrap();
    assert!(card.url.unwrap().ends_with("openChatId=oc_1"));

    let place = ChatAddress { topic: Some(&message), mentions_owner: true, ..PLACE };
    deliver(&*app, &result("Hi"), None, Some(place)).await.unwrap();
    let reply = service.calls().pop().unwrap().json;
    assert_eq!(reply["reply_in_thread"], true);
    assert!(reply["content"].as_str().unwrap().contains("<at id=ou_7></at>"));

    chat.edit(&message, "done").await.unwrap();
    chat.unreact(&message, &chat.react(&message).await.unwrap()).await.unwrap();
    chat.withdraw(&message).await.unwrap();
}

#[tokio::test]
async fn a_result_whose_topic_was_recalled_goes_to_the_chat() {
    let (service, _, app) = feishu("hunter2").await;
    deliver(&*app, &result("Hi"), None, Some(ChatAddress { topic: Some("om_gone"), ..PLACE }))
        .await
        .unwrap();
    assert_eq!(service.texts("/receive_id"), ["oc_1"]);
}

#[tokio::test]
async fn history_has_what_others_said_within_the_time() {
    let (_service, _, app) = feishu("hunter2").await;
    let history = app.chat().unwrap().history("oc_1", now() - 1.hour()..now()).await.unwrap();
    let said: Vec<_> = history.messages.iter().map(|said| &*said.text).collect();
    assert_eq!(said, ["[image]", "T rich", "@Ada hello"]);
}

#[tokio::test]
async fn its_pace_is_within_the_rate_limit() {
    let (service, hook, _) = feishu("hunter2").await;
    keeps_to(&*hook, (&service, None), (100, 60), || error(200, 11232)).await;
    let (service, _, app) = feishu("hunter2").await;
    keeps_to(&*app, (&service, Some(PLACE)), (5, 1), || error(400, 230_020)).await;
}

#[tokio::test]
async fn a_reaction_without_an_id_is_a_fault() {
    let (service, _, app) = feishu("hunter2").await;
    app.chat().unwrap().post(PLACE, "card", "Hi").await.unwrap();
    service.queue(answer(200, json!({"code": 0, "data": {}})));
    assert!(app.chat().unwrap().react("om_1").await.unwrap_err().message.contains("reaction's id"));
}
