//! The call that tells an outside monitor that rota is alive.

use jiff::Timestamp;
use reqwest::{Client, Url};
use rota_core::ports::SendFault;

use crate::{check, post};

#[derive(Clone)]
pub struct Ping {
    http: Client,
    url: Url,
}

impl Ping {
    pub fn new(http: Client, url: &str) -> Result<Self, String> {
        Ok(Self { http, url: check::http_url("ping_url", url)? })
    }

    pub async fn call(&self, now: Timestamp) -> Result<(), SendFault> {
        post::attempt(self.http.get(self.url.clone()), now).await.map(drop)
    }
}
