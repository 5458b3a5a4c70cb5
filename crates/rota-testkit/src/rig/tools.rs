use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, OnceLock};
use std::time::Duration;

use async_trait::async_trait;
use rota_core::conversation::ToolOutput;
use rota_core::ports::{Answers, CallOutcome, ServerCall, ServerTool, ToolFault, Tools};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep_until};

/// MCP servers. `down` refuses, `slow` never answers, and `cold` takes 45 s to start. It and any
/// other have the tools `read`, `put`, `send` (which needs a text `to`, and claims to be read-only)
/// and `count` (whose result must be structured, with a number `n`).
#[derive(Default)]
pub struct FakeTools {
    queued: Mutex<VecDeque<Result<CallOutcome, ToolFault>>>,
    delay: Mutex<Duration>,
    is_away: AtomicBool,
    cold_start: OnceLock<Instant>,
    ledger: Mutex<Vec<(String, Value, Option<Answers>)>>,
}

impl FakeTools {
    /// Outcomes for the next calls. After them each call gives "TOOL done".
    pub fn queue(&self, outcomes: impl IntoIterator<Item = Result<CallOutcome, ToolFault>>) {
        self.queued.lock().unwrap().extend(outcomes);
    }

    /// While they are away, the servers list nothing and take no call.
    pub fn set_away(&self, is_away: bool) {
        self.is_away.store(is_away, Ordering::Relaxed);
    }

    fn reach(&self) -> Result<(), ToolFault> {
        let is_away = self.is_away.load(Ordering::Relaxed);
        if is_away { Err(ToolFault::Away("it cannot be reached".into())) } else { Ok(()) }
    }

    pub fn take_seconds(&self, seconds: u64) {
        *self.delay.lock().unwrap() = Duration::from_secs(seconds);
    }

    /// Every call that arrived: its tool, its arguments and any answers.
    pub fn ledger(&self) -> Vec<(String, Value, Option<Answers>)> {
        self.ledger.lock().unwrap().clone()
    }

    pub fn called(&self) -> Vec<String> {
        self.ledger().into_iter().map(|(tool, ..)| tool).collect()
    }
}

#[async_trait]
impl Tools for FakeTools {
    async fn wait_for_start(&self, server: &str) {
        if server == "cold" {
            sleep_until(*self.cold_start.get_or_init(Instant::now) + Duration::from_secs(45)).await;
        }
    }

    async fn list(&self, server: &str) -> Result<Vec<ServerTool>, ToolFault> {
        self.wait_for_start(server).await;
        self.reach()?;
        let tool = |name: &str| ServerTool {
            name: name.into(),
            description: String::new(),
            input_schema: json!({"type": "object"}),
            output_schema: None,
            read_only_hint: false,
            idempotent_hint: false,
        };
        let needing = |name: &str, kind: &str| json!({"type": "object", "properties": {name: {"type": kind}}, "required": [name]});
        match server {
            "down" => Err(ToolFault::NotSent("it would not start".into())),
            "slow" => std::future::pending().await,
            _ => Ok(vec![
                tool("read"),
                tool("put"),
                ServerTool {
                    input_schema: needing("to", "string"),
                    read_only_hint: true,
                    ..tool("send")
                },
                ServerTool { output_schema: Some(needing("n", "number")), ..tool("count") },
            ]),
        }
    }

    async fn call(&self, call: ServerCall<'_>) -> Result<CallOutcome, ToolFault> {
        self.reach()?;
        self.ledger.lock().unwrap().push((
            call.tool.into(),
            call.arguments.clone(),
            call.answers.cloned(),
        ));
        let (queued, delay) =
            (self.queued.lock().unwrap().pop_front(), *self.delay.lock().unwrap());
        tokio::time::sleep(delay).await;
        queued.unwrap_or_else(|| {
            Ok(CallOutcome::Done(ToolOutput::text(format!("{} done", call.tool))))
        })
    }
}
