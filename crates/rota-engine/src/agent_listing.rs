//! The models of coding agents. Asking starts a program, so only those that matter are asked.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared, join_all};
use rota_core::plan::ModelChoice;
use rota_core::ports::{CodingAgent, ModelInfo};
use tokio::time::{Instant, timeout};

use crate::Setup;

/// How long a request waits. With the wait for model APIs, it must stay within a call's time.
const TIMEOUT: Duration = Duration::from_secs(8);

/// How long the program gets. An answer that comes late still serves the next request.
const LONGEST: Duration = Duration::from_secs(60);

const KEPT: Duration = Duration::from_secs(600);
const KEPT_AFTER_A_FAULT: Duration = Duration::from_secs(15);

type Answer = Shared<BoxFuture<'static, Option<BTreeMap<String, ModelInfo>>>>;

#[derive(Default)]
pub(crate) struct AgentListings(Mutex<HashMap<String, Asked>>);

struct Asked {
    of: Arc<dyn CodingAgent>,
    at: Instant,
    answer: Answer,
}

impl AgentListings {
    /// `setup`, with the models of the agent `only`, or of every agent. `in_use` is the model of the
    /// conversation that asks, which its agent evidently serves.
    pub async fn complete(
        &self,
        setup: Arc<Setup>,
        only: Option<&str>,
        in_use: Option<&ModelChoice>,
    ) -> Arc<Setup> {
        let is_wanted = |name: &str| {
            only.is_none_or(|only| only == name)
                && setup.settings.providers.get(name).is_some_and(|it| it.models.is_empty())
        };
        let wanted: Vec<_> = setup.agents.iter().filter(|(name, _)| is_wanted(name)).collect();
        if wanted.is_empty() {
            return setup;
        }
        let answers =
            join_all(wanted.iter().map(|(name, agent)| timeout(TIMEOUT, self.ask(name, agent))));
        let mut complete = Setup::clone(&setup);
        for ((name, _), answer) in wanted.iter().zip(answers.await) {
            if let (Ok(Some(models)), Some(provider)) =
                (answer, complete.settings.providers.get_mut(*name))
            {
                provider.models = models;
                if let Some(own) = in_use.filter(|own| own.provider == **name) {
                    provider.models.entry(own.model.clone()).or_default();
                }
            }
        }
        Arc::new(complete)
    }

    fn ask(&self, name: &str, agent: &Arc<dyn CodingAgent>) -> Answer {
        let mut all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let is_fresh = |asked: &&Asked| {
            let has_failed = asked.answer.peek().is_some_and(Option::is_none);
            Arc::ptr_eq(&asked.of, agent)
                && asked.at.elapsed() < if has_failed { KEPT_AFTER_A_FAULT } else { KEPT }
        };
        if let Some(asked) = all.get(name).filter(is_fresh) {
            return asked.answer.clone();
        }
        let of = agent.clone();
        let answer = async move { timeout(LONGEST, of.list_models()).await.ok()?.ok() };
        let answer = answer.boxed().shared();
        tokio::spawn(answer.clone());
        let asked = Asked { of: agent.clone(), at: Instant::now(), answer: answer.clone() };
        all.insert(name.into(), asked);
        answer
    }
}
