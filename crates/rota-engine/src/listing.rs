//! The models of providers that have none configured, asked of the providers themselves.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use rota_core::ports::{ListedModel, ModelInfo};
use rota_core::settings::{Settings, ample_output};
use tokio::sync::Mutex;
use tokio::time::{Instant, timeout};

use crate::Setup;

/// Saving a plan waits for the answer, and must end well within a call's time.
const TIMEOUT: Duration = Duration::from_secs(5);
const KEPT: Duration = Duration::from_secs(300);
const KEPT_AFTER_A_FAULT: Duration = Duration::from_secs(15);

#[derive(Default)]
pub(crate) struct Listings(Mutex<Option<Listed>>);

struct Listed {
    of: Arc<Setup>,
    until: Instant,
    setup: Arc<Setup>,
}

impl Listings {
    /// `setup`, with every model that its providers will name.
    pub async fn complete(&self, setup: Arc<Setup>) -> Arc<Setup> {
        let is_unlisted = |settings: &Settings, name: &str| {
            settings.providers.get(name).is_some_and(|provider| provider.models.is_empty())
        };
        let unlisted: Vec<_> =
            setup.models.iter().filter(|(name, _)| is_unlisted(&setup.settings, name)).collect();
        if unlisted.is_empty() {
            return setup;
        }
        let mut cached = self.0.lock().await;
        let is_fresh =
            |listed: &&Listed| Arc::ptr_eq(&listed.of, &setup) && Instant::now() < listed.until;
        if let Some(listed) = cached.as_ref().filter(is_fresh) {
            return listed.setup.clone();
        }

        let answers = join_all(unlisted.iter().map(|(_, api)| timeout(TIMEOUT, api.list_models())));
        let (mut settings, mut kept) = (setup.settings.clone(), KEPT);
        for ((name, _), answer) in unlisted.iter().zip(answers.await) {
            match (answer, settings.providers.get_mut(*name)) {
                (Ok(Ok(models)), Some(provider)) => {
                    provider
                        .models
                        .extend(models.into_iter().map(|model| (model.name.clone(), info(model))));
                }
                _ => kept = KEPT_AFTER_A_FAULT,
            }
        }
        let complete = Arc::new(Setup { settings, ..Setup::clone(&setup) });
        *cached = Some(Listed { of: setup, until: Instant::now() + kept, setup: complete.clone() });
        complete
    }
}

fn info(ListedModel { efforts, context_tokens, max_output_tokens, .. }: ListedModel) -> ModelInfo {
    let max_output_tokens = max_output_tokens.map(|most| ample_output(most, context_tokens));
    ModelInfo { efforts, context_tokens, max_output_tokens, ..ModelInfo::default() }
}
