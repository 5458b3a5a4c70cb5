//! A channel without topics, whose service takes each message in one request.

use std::time::Duration;

use async_trait::async_trait;
use jiff::Timestamp;
use reqwest::RequestBuilder;
use rota_core::ports::{Channel, Destination, Outgoing, SendFault, Sent};

use crate::answer::Answer;
use crate::compose::Part;
use crate::post::Endpoint;

/// Adds a message to a request, at the time given.
type WriteMessage = dyn Fn(RequestBuilder, &Part, Timestamp) -> RequestBuilder + Send + Sync;

pub(crate) struct Hook {
    pub endpoint: Endpoint,
    pub pace: Duration,
    pub compose: fn(Outgoing<'_>) -> Result<Part, SendFault>,
    pub write: Box<WriteMessage>,
    /// Tells from the answer whether the service took the message.
    pub check: fn(Answer) -> Result<(), SendFault>,
}

#[async_trait]
impl Channel for Hook {
    fn destination(&self) -> Option<Destination> {
        self.endpoint.destination()
    }

    async fn send(&self, notice: Outgoing<'_>) -> Result<Sent, SendFault> {
        let part = (self.compose)(notice)?;
        let request = (self.write)(self.endpoint.post(), &part, notice.now);
        (self.check)(self.endpoint.ask(request).await?)?;
        Ok(Sent { has_more: part.has_more, ..Sent::default() })
    }

    fn pace(&self) -> Option<Duration> {
        Some(self.pace)
    }
}
