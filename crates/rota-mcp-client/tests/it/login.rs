//! OAuth, against an authorization server that checks what a real one would.

use std::collections::HashMap;
use std::os::unix::fs::PermissionsExt;
use std::sync::{Arc, Mutex};

use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::routing::{get, post};
use axum::{Form, Json, Router};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use reqwest::Url;
use rota_mcp_client::login;
use rota_testkit::mcp_server::{Era, McpServer};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tokio::sync::oneshot;

use super::fixture::*;

type Fields = HashMap<String, String>;

/// Gives `access-N` and `refresh-N` for its Nth grant. Only the newest refresh token is good.
#[derive(Default)]
struct Authority {
    code_challenge: String,
    grants: usize,
    first_token_expires_at_once: bool,
    revoked: bool,
}

type Shared = Arc<Mutex<Authority>>;

fn origin(headers: &HeaderMap) -> String {
    format!("http://{}", headers["host"].to_str().unwrap())
}

async fn token(
    State(authority): State<Shared>,
    headers: HeaderMap,
    Form(form): Form<Fields>,
) -> (StatusCode, Json<Value>) {
    let mut authority = authority.lock().unwrap();
    let is_good = if form["grant_type"] == "authorization_code" {
        let challenge = BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(&form["code_verifier"]));
        form["code"] == "the-code" && challenge == authority.code_challenge
    } else {
        form["refresh_token"] == format!("refresh-{}", authority.grants) && !authority.revoked
    };
    let has_secret = headers.contains_key("authorization");
    if !is_good || !has_secret || form["resource"] != origin(&headers) {
        return (StatusCode::BAD_REQUEST, Json(json!({"error": "invalid_grant"})));
    }
    authority.grants += 1;
    let n = authority.grants;
    let life = if n == 1 && authority.first_token_expires_at_once { 0 } else { 3600 };
    let grant = json!({"token_type": "Bearer", "expires_in": life,
        "access_token": format!("access-{n}"), "refresh_token": format!("refresh-{n}")});
    (StatusCode::OK, Json(grant))
}

fn routes(authority: Shared) -> Router {
    let resource = async |headers: HeaderMap| {
        Json(json!({"resource": origin(&headers), "authorization_servers": [origin(&headers)]}))
    };
    let metadata = async |headers: HeaderMap| {
        let at = |path| origin(&headers) + path;
        Json(json!({"issuer": at(""), "authorization_endpoint": at("/authorize"),
            "token_endpoint": at("/token"), "registration_endpoint": at("/register"),
            "code_challenge_methods_supported": ["S256"]}))
    };
    let register = async |Json(client): Json<Value>| {
        Json(json!({"client_id": "id", "client_secret": "secret",
            "redirect_uris": client["redirect_uris"]}))
    };
    Router::new()
        .route("/.well-known/oauth-protected-resource", get(resource))
        .route("/.well-known/oauth-authorization-server", get(metadata))
        .route("/register", post(register))
        .route("/token", post(token))
        .with_state(authority)
}

struct Scene {
    authority: Shared,
    server: McpServer,
    client: Client,
}

impl Scene {
    async fn new(era: Era) -> Self {
        let authority = Shared::default();
        let server = McpServer::start_beside(era, routes(authority.clone())).await;
        server.require_bearer("access-1");
        Self { authority, client: Client::new(over_http(&server.url())), server }
    }

    /// Plays the browser, which comes back with `verdict`, after a stray page that lacks the state.
    async fn log_in(&self, verdict: &str) -> Result<(), String> {
        let http = rota_testkit::http::client();
        let (show, shown) = oneshot::channel::<String>();
        let browser = async {
            let Ok(consent) = shown.await else { return };
            let asked: Fields = Url::parse(&consent).unwrap().query_pairs().into_owned().collect();
            self.authority.lock().unwrap().code_challenge.clone_from(&asked["code_challenge"]);
            let back = |state| format!("{}?state={state}&{verdict}", asked["redirect_uri"]);
            assert_eq!(http.get(back("other")).send().await.unwrap().status(), 400);
            assert_eq!(http.get(back(&asked["state"])).send().await.unwrap().status(), 200);
        };
        let (dir, url) = (self.client.logins_dir(), self.server.url());
        let logging_in =
            login(http.clone(), &dir, NAME, &url, |url| show.send(url.into()).unwrap());
        tokio::join!(logging_in, browser).0
    }

    async fn logged_in(era: Era) -> Self {
        let scene = Self::new(era).await;
        scene.log_in("code=the-code").await.unwrap();
        scene
    }

    fn grants(&self) -> usize {
        self.authority.lock().unwrap().grants
    }
}

const WANTS_LOGIN: &str = "MCP server notes wants a login; run `rota login notes`";

#[tokio::test]
async fn server_that_wants_a_login_names_the_command() {
    for era in ERAS {
        assert_eq!(not_sent(Scene::new(era).await.client.call("write").await), WANTS_LOGIN);
    }
}

#[tokio::test]
async fn login_is_used_and_kept_from_other_users() {
    for era in ERAS {
        let Scene { client, server: _server, .. } = Scene::logged_in(era).await;
        assert_eq!(client.call("read").await, said("read"));
        let mode = |path| std::fs::metadata(path).unwrap().permissions().mode() & 0o777;
        assert_eq!(mode(client.logins_dir()), 0o700);
        assert_eq!(mode(client.logins_dir().join("notes.json")), 0o600);
    }
}

#[tokio::test]
async fn refused_consent_stores_nothing() {
    let scene = Scene::new(Era::New).await;
    let why = scene.log_in("error=access_denied").await.unwrap_err();
    assert_eq!(why, "cannot log in to MCP server notes: access was not granted");
    assert!(!scene.client.logins_dir().exists());
}

#[tokio::test]
async fn server_without_oauth_is_told_apart() {
    let (server, client) = pair(Era::New).await;
    let http = rota_testkit::http::client();
    let why = login(http, &client.logins_dir(), NAME, &server.url(), |_| panic!("shown")).await;
    assert!(why.unwrap_err().ends_with("configure an Authorization header instead"));
}

#[tokio::test]
async fn token_never_goes_to_another_url() {
    let scene = Scene::logged_in(Era::New).await;
    let other = McpServer::start().await;
    scene.client.servers.configure([(NAME.into(), over_http(&other.url()))].into());
    assert_eq!(scene.client.call("read").await, said("read"));
    assert_eq!(other.received("tools/call")[0].headers.get("authorization"), None);
}

#[tokio::test]
async fn expired_token_is_renewed_once_for_all_callers() {
    let scene = Scene::new(Era::Old).await;
    scene.authority.lock().unwrap().first_token_expires_at_once = true;
    scene.log_in("code=the-code").await.unwrap();
    scene.server.require_bearer("access-2");
    for call in [(); 5].map(|()| scene.client.spawn("read", json!({}))) {
        assert_eq!(call.await.unwrap(), said("read"));
    }
    assert_eq!(scene.grants(), 2);
}

#[tokio::test]
async fn refused_token_is_renewed_without_sending_the_call_again() {
    let scene = Scene::logged_in(Era::New).await;
    scene.server.require_bearer("access-2");
    assert_eq!(scene.client.call("read").await, said("read"));
    scene.server.require_bearer("access-3");
    away(scene.client.call("write").await);
    assert_eq!(scene.server.received("tools/call").len(), 2);
    assert_eq!(scene.client.call("write").await, said("wrote"));
    assert_eq!(scene.grants(), 3);
}

#[tokio::test]
async fn revoked_login_is_asked_for_again_and_the_new_one_counts_at_once() {
    let scene = Scene::logged_in(Era::New).await;
    assert_eq!(scene.client.call("read").await, said("read"));
    scene.authority.lock().unwrap().revoked = true;
    scene.server.require_bearer("access-2");
    assert_eq!(not_sent(scene.client.call("write").await), WANTS_LOGIN);
    scene.log_in("code=the-code").await.unwrap();
    assert_eq!(scene.client.call("write").await, said("wrote"));
}
