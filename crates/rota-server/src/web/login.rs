//! Signing in with the link from `rota web`, and the cookie that follows from it.

use axum::extract::State;
use axum::http::header::{COOKIE, HOST, SET_COOKIE};
use axum::http::{HeaderMap, Uri};
use axum::response::{IntoResponse, Redirect};
use rota_api::ops::{CloseSession, Glance, OpenSession};
use rota_api::{BearerText, Identity, ask};

use super::Site;
use super::problem::Page;
use super::visit::{Submission, Values};

pub async fn sign_in(State(site): State<Site>, headers: HeaderMap, uri: Uri) -> Page {
    let code = BearerText(Values::of_query(&uri).text("code"));
    let pass = ask(&site.service, Identity::Stranger.into(), OpenSession { code }).await?;
    let browser = Identity::Browser(pass.secret.clone());
    let now = ask(&site.service, browser.into(), Glance {}).await?.now;
    let cookie =
        set_cookie(&headers, &pass.secret.0, now.duration_until(pass.expires_at).as_secs());
    Ok(([(SET_COOKIE, cookie)], Redirect::to("/")).into_response())
}

pub async fn sign_out(headers: HeaderMap, Submission { visit, .. }: Submission) -> Page {
    visit.ask(CloseSession {}).await?;
    Ok(([(SET_COOKIE, set_cookie(&headers, "", 0))], Redirect::to("/")).into_response())
}

/// `Lax` rather than `Strict`, so that a link in a chat opens its run.
fn set_cookie(headers: &HeaderMap, value: &str, seconds: i64) -> String {
    let is_behind_tls = headers.get("x-forwarded-proto").is_some_and(|scheme| scheme == "https");
    let (name, secure) = (cookie_name(headers), if is_behind_tls { "; Secure" } else { "" });
    format!("{name}={value}; Path=/; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}")
}

/// Ports share a host's cookies, and two homes' daemons must not sign each other out.
fn cookie_name(headers: &HeaderMap) -> String {
    let port = |host: &str| host.rsplit_once(':')?.1.parse::<u16>().ok();
    let port = headers.get(HOST).and_then(|host| port(host.to_str().ok()?));
    port.map_or("rota".into(), |port| format!("rota_{port}"))
}

pub fn session_in(headers: &HeaderMap) -> Option<BearerText> {
    let name = cookie_name(headers);
    // Another program's cookie for this host need not be text.
    let cookies = headers.get_all(COOKIE).iter().flat_map(|it| it.as_bytes().split(|b| *b == b';'));
    let mut pairs = cookies.filter_map(|it| str::from_utf8(it).ok()?.trim().split_once('='));
    pairs.find(|pair| pair.0 == name).map(|pair| BearerText(pair.1.to_owned()))
}
