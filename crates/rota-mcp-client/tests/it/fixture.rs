//! A client with a fresh home, and short ways to use it.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use rota_core::conversation::{Reply, ToolOutput};
use rota_core::ports::{
    Answer, Answers, CallOutcome, InputRequests, ServerCall, Stop, ToolFault, Tools,
};
use rota_mcp_client::{ServerConfig, Servers, Transport};
use rota_testkit::mcp_server::{Era, McpServer};
use rota_testkit::supervisor::supervisor;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::task::JoinHandle;

use super::stdio::SUPERVISING_TEST;

pub const ERAS: [Era; 2] = [Era::Old, Era::New];

/// The name under which a test's server is configured.
pub const NAME: &str = "notes";

pub type Outcome = Result<CallOutcome, ToolFault>;

#[derive(Clone)]
pub struct Client {
    pub servers: Arc<Servers>,
    pub home: Arc<TempDir>,
}

impl Client {
    pub fn new(config: ServerConfig) -> Self {
        let home = TempDir::new().unwrap();
        let supervisor = supervisor(SUPERVISING_TEST, home.path()).unwrap();
        let logins = home.path().join("logins");
        let servers = Servers::new(supervisor, rota_testkit::http::client(), logins);
        servers.configure([(NAME.into(), config)].into());
        Self { servers: Arc::new(servers), home: Arc::new(home) }
    }

    pub fn logins_dir(&self) -> PathBuf {
        self.home.path().join("logins")
    }

    pub async fn tool_names(&self) -> Result<Vec<String>, ToolFault> {
        Ok(self.servers.list(NAME).await?.into_iter().map(|tool| tool.name).collect())
    }

    pub async fn call(&self, tool: &str) -> Outcome {
        self.call_with(tool, json!({})).await
    }

    pub async fn call_with(&self, tool: &str, arguments: Value) -> Outcome {
        self.servers
            .call(ServerCall { server: NAME, tool, arguments: &arguments, answers: None })
            .await
    }

    pub fn spawn(&self, tool: &'static str, arguments: Value) -> JoinHandle<Outcome> {
        let client = self.clone();
        tokio::spawn(async move { client.call_with(tool, arguments).await })
    }

    /// Gives `answer` to each request, after a round trip through the journal's JSON.
    pub async fn answer(&self, tool: &str, needs: &InputRequests, answer: Answer) -> Outcome {
        let InputRequests { requests, state } = serde_json::from_value(json!(needs)).unwrap();
        let answers = requests.into_keys().map(|key| (key, answer.clone())).collect();
        let answers = Some(&Answers { answers, state });
        self.servers.call(ServerCall { server: NAME, tool, arguments: &json!({}), answers }).await
    }
}

pub fn over_http(url: &str) -> ServerConfig {
    let transport =
        Transport::Http { url: url.into(), headers: BTreeMap::new(), oauth: Default::default() };
    ServerConfig { transport, sampling: false }
}

pub fn with_sampling(config: ServerConfig) -> ServerConfig {
    ServerConfig { sampling: true, ..config }
}

pub async fn pair(era: Era) -> (McpServer, Client) {
    let server = McpServer::start_in(era).await;
    let client = Client::new(over_http(&server.url()));
    (server, client)
}

pub async fn sampling_pair(era: Era) -> (McpServer, Client) {
    let server = McpServer::start_in(era).await;
    let client = Client::new(with_sampling(over_http(&server.url())));
    (server, client)
}

pub fn handshakes(server: &McpServer) -> usize {
    server.received("server/discover").len()
}

pub fn said(text: &str) -> Outcome {
    Ok(CallOutcome::Done(ToolOutput::text(text)))
}

pub fn sampled(text: &str) -> Answer {
    let reply = Reply { text: text.into(), ..Reply::default() };
    Answer::Sampled { reply, stop: Stop::Complete, model: "small".into() }
}

pub fn named(name: &str) -> Answer {
    Answer::Accepted(json!({"name": name}))
}

#[track_caller]
pub fn done(outcome: Outcome) -> ToolOutput {
    let Ok(CallOutcome::Done(output)) = outcome else { panic!("not done: {outcome:?}") };
    output
}

#[track_caller]
pub fn needs(outcome: Outcome) -> InputRequests {
    let Ok(CallOutcome::Needs(needs)) = outcome else { panic!("no needs: {outcome:?}") };
    needs
}

#[track_caller]
pub fn not_sent<T: std::fmt::Debug>(result: Result<T, ToolFault>) -> String {
    let Err(ToolFault::NotSent(why)) = result else { panic!("maybe sent: {result:?}") };
    why
}

#[track_caller]
pub fn away<T: std::fmt::Debug>(result: Result<T, ToolFault>) -> String {
    let Err(ToolFault::Away(why)) = result else { panic!("not away: {result:?}") };
    why
}

#[track_caller]
pub fn lost(outcome: Outcome) -> String {
    let Err(ToolFault::Lost(why) | ToolFault::Dropped(why)) = outcome else {
        panic!("not lost: {outcome:?}")
    };
    why
}

/// Moves the runtime's timer on at a stroke.
pub async fn pass(time: Duration) {
    tokio::time::pause();
    tokio::time::advance(time).await;
    tokio::time::resume();
}

/// Lets every other task run until it has to wait.
pub async fn settle() {
    for _ in 0..20 {
        tokio::task::yield_now().await;
    }
}
