//! An open connection, on which no wait is endless.

use std::future::poll_fn;
use std::time::Duration;

use tokio::task::JoinHandle;
use tokio::time::timeout;
use tokio_postgres::config::SslMode;
use tokio_postgres::{AsyncMessage, Client};

use super::address::{Address, Encryption};
use crate::StoreError;

/// Every commit is synced, whatever the server's default, and the server drops a client that has
/// vanished or has stopped reading.
const SETTINGS: &str = "SET tcp_keepalives_idle = 15; SET tcp_user_timeout = '30s';
    SELECT set_config('synchronous_commit', 'on', false)
    WHERE current_setting('synchronous_commit') = 'off'";

/// Other programs use `public`, and some hosts serve it over HTTP, so the schema `rota` comes before
/// it. Tables that rota has made already stay where they are, as does a path that somebody chose.
const SEARCH_PATH: &str = "
    SELECT set_config(name, 'rota, ' || setting, false) FROM pg_settings
    WHERE name = 'search_path' AND source <> 'client'
      AND COALESCE(current_schema(), 'public') = 'public' AND to_regclass('rota_schema') IS NULL";

/// Applying the settings takes one short trip to the server.
const SETUP_TIMEOUT: Duration = Duration::from_secs(6);

pub(crate) struct Session {
    pub client: Client,
    connection_task: JoinHandle<()>,
}

impl Session {
    /// `on_notification` is given the text of each notification.
    pub async fn open(
        url: &str,
        on_notification: impl Fn(&str) + Send + 'static,
    ) -> Result<Self, StoreError> {
        let Address { mut config, encryption, tls } = Address::parse(url)?;
        let (connector, hosts) = (tls.connector()?, config.get_hosts().len().max(1) as u32);
        // The driver's own time-out ends with the TCP handshake.
        let each = config.get_connect_timeout().copied().unwrap_or_default();
        let time_limit = each.saturating_mul(hosts + 1);
        let (first, second) = match encryption {
            Encryption::Never => (SslMode::Disable, None),
            Encryption::IfMust => (SslMode::Disable, Some(SslMode::Require)),
            Encryption::IfPossible => (SslMode::Prefer, Some(SslMode::Disable)),
            Encryption::Always => (SslMode::Require, None),
        };
        let connect = async {
            let connected = config.ssl_mode(first).connect(connector.clone()).await;
            match (connected, second) {
                (Err(error), Some(mode)) => {
                    config.ssl_mode(mode).connect(connector).await.map_err(|_| error)
                }
                (connected, _) => connected,
            }
        };
        let (client, mut connection) = within(time_limit, connect).await?;
        let connection_task = tokio::spawn(async move {
            while let Some(Ok(message)) = poll_fn(|cx| connection.poll_message(cx)).await {
                if let AsyncMessage::Notification(notification) = message {
                    on_notification(notification.payload());
                }
            }
        });
        Ok(Self { client, connection_task })
    }

    /// Applies the settings that last as long as the connection.
    pub async fn configure(&self) -> Result<(), StoreError> {
        within(SETUP_TIMEOUT, self.client.batch_execute(&format!("{SETTINGS}; {SEARCH_PATH}")))
            .await
    }

    /// Makes whatever is asked from now on fail at once.
    pub fn close(&self) {
        self.connection_task.abort();
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.close();
    }
}

/// A proxy or a firewall can swallow a request and leave the connection open.
pub(crate) async fn within<T>(
    time_limit: Duration,
    asked: impl Future<Output = Result<T, tokio_postgres::Error>>,
) -> Result<T, StoreError> {
    timeout(time_limit, asked).await.map_err(|_| timed_out())?.map_err(|error| explain(&error))
}

pub(super) fn timed_out() -> StoreError {
    out_of_reach("it does not answer")
}

/// A server's detail line can quote a row, so only its main message is kept.
pub(super) fn explain(error: &tokio_postgres::Error) -> StoreError {
    match (error.as_db_error(), std::error::Error::source(error)) {
        (Some(refusal), _) => StoreError(format!("PostgreSQL says: {}", refusal.message())),
        (None, Some(cause)) => out_of_reach(&format!("{error}: {cause}")),
        (None, None) => out_of_reach(&error.to_string()),
    }
}

fn out_of_reach(why: &str) -> StoreError {
    StoreError(format!(
        "PostgreSQL cannot be reached ({why}), so rota takes no new work; check the server and \
         `database` in config.toml"
    ))
}
