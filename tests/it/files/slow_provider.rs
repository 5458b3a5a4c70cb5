//! Saving a file while its provider takes its time to list its models.

use axum::routing::get;
use axum::{Json, Router};
use rota_testkit::http::Loopback;
use serde_json::json;
use tokio::sync::watch;

use super::*;

#[tokio::test]
async fn a_silent_provider_holds_up_only_the_files_whose_model_it_must_confirm() {
    let (may_answer, answers) = watch::channel(true);
    let list = async move || {
        _ = answers.clone().wait_for(|may| *may).await;
        Json(json!({"data": [{"id": "small"}, {"id": "large"}]}))
    };
    let provider = Loopback::serve(Router::new().route("/models", get(list))).await;
    let config = format!(
        "{LISTEN}[providers.slow]\nkind = 'openai-chat'\nbase_url = '{}'\n",
        provider.origin()
    );
    let agent = |model: &str, permission: &str| {
        let when = "when = '2090-01-01 09:00'\ninstructions = 'Work'";
        format!("{when}\nmodel = 'slow/{model}'\npermission = '{permission}'")
    };
    let home = crate::home();
    home.configure(&config);
    declare(&home, "lowered", &agent("small", "auto"));
    declare(&home, "mistyped", &agent("small", "auto"));
    home.start().await;
    assert_eq!(show(&home, "lowered").await["permission"], "auto");

    // A new configuration forgets the provider's list.
    may_answer.send_replace(false);
    home.configure(config + "\n");
    declare(&home, "lowered", &agent("small", "read-only"));
    declare(&home, "mistyped", &agent("smal", "auto"));
    declare(&home, "new", &agent("large", "auto"));
    declare(&home, "note", NOTE);
    let plans = all(&home, &["list"], "plans").await;
    let mut seen =
        Vec::from_iter(plans.iter().map(|it| [&it["name"], &it["permission"]].map(text)));
    seen.sort();
    assert_eq!(seen, [["lowered", "read-only"], ["mistyped", "auto"], ["note", "ask"]]);

    may_answer.send_replace(true);
    assert_eq!(show(&home, "new").await["model"], "large");
    assert_eq!(show(&home, "mistyped").await["model"], "small");
    assert_eq!(reports(&home).await.len(), 1);
}
