//! Checks of the settings that several channels share.

use reqwest::Url;
use rota_core::ports::Destination;

pub(crate) fn http_url(key: &str, url: &str) -> Result<Url, String> {
    let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or_else(|| format!("{key}: not an HTTP address; write one that starts with https://"))
}

pub(crate) fn server_of(url: &Url) -> Option<Destination> {
    let host = url.host_str()?.trim_matches(['[', ']']);
    Some(Destination::Server(host.into(), url.port_or_known_default()?))
}

/// `base` with more segments of a path, each escaped.
pub(crate) fn below(base: &Url, segments: &[&str]) -> Url {
    let mut url = base.clone();
    if let Ok(mut path) = url.path_segments_mut() {
        path.pop_if_empty().extend(segments);
    }
    url
}

/// A credential that can stand in a header or a path.
pub(crate) fn token(key: &str, token: &str) -> Result<String, String> {
    match !token.is_empty() && token.bytes().all(|byte| byte.is_ascii_graphic()) {
        true => Ok(token.into()),
        false => Err(format!("{key}: it is empty or holds a space; copy it again, whole")),
    }
}

/// An id that can stand inside a service's markup.
pub(crate) fn id(key: &str, id: &str) -> Result<String, String> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_".contains(c);
    match (1..=64).contains(&id.len()) && id.chars().all(is_plain) {
        true => Ok(id.into()),
        false => Err(format!("{key}: takes up to 64 letters, digits, `-` and `_`")),
    }
}
