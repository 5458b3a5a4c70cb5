//! What lets a request in: a fixed key, or one that a command prints.

use std::sync::Arc;
use std::time::Duration;

use reqwest::Url;
use reqwest::header::HeaderMap;
use rota_core::settings::mask::Secrets;
use rota_exec::{Program, run_program};
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::endpoint::Endpoint;
use super::fault::TransportFailure;

const COMMAND_TIME_LIMIT: Duration = Duration::from_secs(30);

/// A command may print a token from its own cache, with only minutes left.
const KEY_LIFETIME: Duration = Duration::from_secs(60);

pub(super) struct Credentials {
    pub(super) headers: HeaderMap,
    pub(super) secrets: Secrets,
}

pub(super) struct CredentialSource {
    endpoint: Endpoint,
    root: Url,
    fixed: Arc<Credentials>,
    /// Calls that come together wait for one run of the command.
    printed: Mutex<Option<(Instant, Arc<Credentials>)>>,
}

impl CredentialSource {
    pub(super) fn new(endpoint: &Endpoint, root: &Url) -> Result<Self, String> {
        if endpoint.api_key.is_some() && endpoint.key_command.is_some() {
            return Err("api_key_command: takes the place of api_key, so give only one".into());
        }
        let fixed = Credentials::of(endpoint, root)?;
        Ok(Self {
            endpoint: endpoint.clone(),
            root: root.clone(),
            fixed,
            printed: Mutex::default(),
        })
    }

    pub(super) async fn get(&self) -> Result<Arc<Credentials>, TransportFailure> {
        let Some(command) = &self.endpoint.key_command else { return Ok(self.fixed.clone()) };
        let mut printed = self.printed.lock().await;
        if let Some((_, kept)) = printed.as_ref().filter(|(at, _)| at.elapsed() < KEY_LIFETIME) {
            return Ok(kept.clone());
        }
        let fresh = self.run(command).await.ok_or(TransportFailure::NoKey)?;
        *printed = Some((Instant::now(), fresh.clone()));
        Ok(fresh)
    }

    async fn run(&self, command: &Program) -> Option<Arc<Credentials>> {
        let finished = run_program(command, COMMAND_TIME_LIMIT).await.ok()?;
        let has_key = finished.code == Some(0) && !finished.stdout.trim().is_empty();
        let api_key = Some(has_key.then_some(finished.stdout)?);
        Credentials::of(&Endpoint { api_key, ..self.endpoint.clone() }, &self.root).ok()
    }
}

impl Credentials {
    fn of(endpoint: &Endpoint, root: &Url) -> Result<Arc<Self>, String> {
        Ok(Arc::new(Self { headers: endpoint.header_map()?, secrets: endpoint.secrets(root) }))
    }
}
