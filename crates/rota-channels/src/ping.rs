//! The call that tells an outside monitor that rota is alive.

use jiff::Timestamp;
use rota_core::ports::SendFault;

use crate::post::Endpoint;

#[derive(Clone)]
pub struct Ping(Endpoint);

impl Ping {
    pub fn new(http: reqwest::Client, url: &str) -> Result<Self, String> {
        Endpoint::new(http, "ping_url", url).map(Self)
    }

    pub async fn call(&self, now: Timestamp) -> Result<(), SendFault> {
        self.0.attempt(self.0.http.get(self.0.url.clone()), now).await
    }
}
