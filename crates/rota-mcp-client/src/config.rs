//! How to reach a server. Any part may hold a credential, so none of it is `Debug`.

use std::collections::BTreeMap;

use reqwest::Url;
use rota_exec::Program;

use super::fault::Fault;

#[derive(Clone, PartialEq)]
pub struct ServerConfig {
    pub transport: Transport,
    /// Whether the server may ask for model calls, which the calling run pays for.
    pub sampling: bool,
}

#[derive(Clone, PartialEq)]
pub enum Transport {
    Stdio(Program),
    /// An `Authorization` header takes the place of a stored login.
    Http {
        url: String,
        headers: BTreeMap<String, String>,
    },
}

pub(super) fn parse_url(url: &str) -> Result<Url, Fault> {
    let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or_else(|| Fault::Setting("url must be a whole http:// or https:// address".into()))
}
