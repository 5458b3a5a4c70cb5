//! rmcp's OAuth client, on rota's HTTP client.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, to_bytes};
use axum::http::Response;
use reqwest::Url;
use rmcp::transport::auth::{
    AuthError, AuthorizationManager, InMemoryCredentialStore, OAuthHttpClient,
    OAuthHttpClientFuture, OAuthHttpRequest,
};

pub(super) const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_BODY_BYTES: usize = 1 << 20;

/// A client for `resource`, and the place where it keeps its tokens.
pub(super) async fn client(
    http: reqwest::Client,
    resource: &str,
) -> Result<(AuthorizationManager, InMemoryCredentialStore), AuthError> {
    let http = Arc::new(Http { http, bare_resource: !resource.ends_with('/') });
    let mut oauth_client = AuthorizationManager::new_with_oauth_http_client(resource, http).await?;
    let store = InMemoryCredentialStore::new();
    oauth_client.set_credential_store(store.clone());
    Ok((oauth_client, store))
}

/// Whether nobody on the network can read what is sent to `url`.
pub(super) fn is_secure_url(url: &Url) -> bool {
    let is_loopback = |host: &str| {
        let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
        host == "localhost" || address.is_ok_and(|address| address.is_loopback())
    };
    url.scheme() == "https" || (url.scheme() == "http" && url.host_str().is_some_and(is_loopback))
}

struct Http {
    http: reqwest::Client,
    /// rmcp writes `https://host` as `https://host/`, which is another resource to a strict server.
    bare_resource: bool,
}

fn with_bare_resource(form: &str) -> String {
    let fields = form.split('&').map(|field| match field.strip_suffix("%2F") {
        Some(bare) if field.starts_with("resource=") => bare,
        _ => field,
    });
    fields.collect::<Vec<_>>().join("&")
}

impl OAuthHttpClient for Http {
    fn execute(&self, request: OAuthHttpRequest) -> OAuthHttpClientFuture<'_> {
        Box::pin(async move {
            let request = request.request.map(|body| match str::from_utf8(&body) {
                Ok(form) if self.bare_resource && form.starts_with("grant_type=refresh_token&") => {
                    with_bare_resource(form).into_bytes()
                }
                _ => body,
            });
            let mut request = reqwest::Request::try_from(request)?;
            *request.timeout_mut() = Some(REQUEST_TIMEOUT);
            let response = self.http.execute(request).await.map_err(|it| it.without_url())?;
            let (head, body) = Response::from(response).into_parts();
            let body = to_bytes(Body::new(body), MAX_BODY_BYTES).await?;
            Ok(Response::from_parts(head, body.into()))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_https_and_loopback_may_carry_a_login() {
        for (url, private) in [
            ("https://auth.example/token", true),
            ("http://127.0.0.1:1/token", true),
            ("http://[::1]/token", true),
            ("http://localhost/token", true),
            ("http://auth.example/token", false),
            ("http://localhost.example/token", false),
            ("javascript:alert(1)", false),
        ] {
            assert_eq!(is_secure_url(&Url::parse(url).unwrap()), private, "{url}");
        }
    }
}
