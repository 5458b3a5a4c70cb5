//! The models of providers that have none configured, asked of the providers themselves.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared, join_all};
use rota_core::ports::{CodingAgent, ListedModel, Model, ModelInfo};
use tokio::time::{Instant, timeout};

use crate::Setup;

/// How long a request waits for a model API, and for a coding agent. Together they must stay within
/// a call's time.
const API_TIMEOUT: Duration = Duration::from_secs(5);
const AGENT_TIMEOUT: Duration = Duration::from_secs(8);

/// How long an agent's program gets. An answer that comes late still serves the next request.
const LONGEST: Duration = Duration::from_secs(60);

const KEPT: Duration = Duration::from_secs(300);
const KEPT_AFTER_A_FAULT: Duration = Duration::from_secs(15);

type Answer = Shared<BoxFuture<'static, Option<BTreeMap<String, ModelInfo>>>>;

#[derive(Clone)]
enum Client {
    Api(Arc<dyn Model>),
    Agent(Arc<dyn CodingAgent>),
}

/// The last question to each provider.
#[derive(Default)]
pub(crate) struct Listings(Mutex<HashMap<String, (Client, Instant, Answer)>>);

impl Listings {
    /// `setup`, with the models of its model APIs.
    pub async fn of_apis(&self, setup: Arc<Setup>) -> Arc<Setup> {
        let clients = setup.models.iter().map(|(name, api)| (name, Client::Api(api.clone())));
        self.complete(&setup, clients.collect()).await
    }

    /// `setup`, with the models of the coding agent `only`, or of every one. Asking starts a program.
    pub async fn of_agents(&self, setup: Arc<Setup>, only: Option<&str>) -> Arc<Setup> {
        let wanted = setup.agents.iter().filter(|(name, _)| only.is_none_or(|only| only == *name));
        let clients = wanted.map(|(name, agent)| (name, Client::Agent(agent.clone())));
        self.complete(&setup, clients.collect()).await
    }

    async fn complete(
        &self,
        setup: &Arc<Setup>,
        mut clients: Vec<(&String, Client)>,
    ) -> Arc<Setup> {
        let (providers, mut complete) = (&setup.settings.providers, setup.clone());
        clients.retain(|(name, _)| providers.get(*name).is_some_and(|it| it.models.is_empty()));
        let answers = clients.iter().map(|(name, it)| timeout(AGENT_TIMEOUT, self.ask(name, it)));
        for ((name, _), answer) in clients.iter().zip(join_all(Vec::from_iter(answers)).await) {
            if let Ok(Some(models)) = answer
                && let Some(provider) =
                    Arc::make_mut(&mut complete).settings.providers.get_mut(*name)
            {
                provider.set_listed(models);
            }
        }
        complete
    }

    fn ask(&self, name: &str, client: &Client) -> Answer {
        let mut all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, asked_at, answer)) = all.get(name).filter(|(asked, ..)| asked.is(client)) {
            let has_failed = answer.peek().is_some_and(Option::is_none);
            if asked_at.elapsed() < if has_failed { KEPT_AFTER_A_FAULT } else { KEPT } {
                return answer.clone();
            }
        }
        let answer = client.clone().list().boxed().shared();
        tokio::spawn(answer.clone());
        all.insert(name.into(), (client.clone(), Instant::now(), answer.clone()));
        answer
    }
}

impl Client {
    /// Each new configuration has new clients.
    fn is(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Api(one), Self::Api(other)) => Arc::ptr_eq(one, other),
            (Self::Agent(one), Self::Agent(other)) => Arc::ptr_eq(one, other),
            _ => false,
        }
    }

    async fn list(self) -> Option<BTreeMap<String, ModelInfo>> {
        match self {
            Self::Agent(agent) => timeout(LONGEST, agent.list_models()).await.ok()?.ok(),
            Self::Api(api) => {
                let models = timeout(API_TIMEOUT, api.list_models()).await.ok()?.ok()?;
                Some(models.into_iter().map(info).collect())
            }
        }
    }
}

fn info(model: ListedModel) -> (String, ModelInfo) {
    let ListedModel { name, efforts, context_tokens, max_output_tokens: output_limit } = model;
    (name, ModelInfo { efforts, context_tokens, output_limit, ..ModelInfo::default() })
}
