use std::fmt;

use serde::{Deserialize, Serialize};

use super::data;

data! {
    /// Sends a sample at once, past the outbox.
    pub struct TestChannel {
        channel: String,
        chat_id: Option<String>,
    }

    /// Tries again what has not got through: that of one run, or all.
    pub struct Redeliver {
        run: Option<String>,
    }

    pub struct ListSecrets {}

    pub struct ViewSecret {
        name: String,
    }

    pub struct SetSecret {
        name: String,
        value: SecretValue,
    }

    pub struct DeleteSecret {
        name: String,
    }

    pub struct TestReply {
        channel: String,
        url: Option<String>,
    }

    pub struct RedeliverReply {
        /// How many messages are due again.
        deliveries: u64,
    }

    pub struct SecretsReply {
        secrets: Vec<String>,
    }

    pub struct SecretReply {
        name: String,
        stored: bool,
    }
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct SecretValue(pub String);

impl fmt::Debug for SecretValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("SecretValue(..)")
    }
}
