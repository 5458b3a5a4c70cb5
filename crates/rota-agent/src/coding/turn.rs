//! A turn, whatever its agent's dialect.

use std::collections::VecDeque;
use std::time::Duration;

use async_trait::async_trait;
use rota_core::conversation::{Tokens, ToolCall, ToolOutput};
use rota_core::ports::{AgentFault, AgentFaultKind, ProcessMatcher, Turn, TurnProgress, TurnUsage};
use serde_json::Value;

use super::wire::{Outbox, Wire};

/// How long an agent gets to stop its tools and say what it used.
const INTERRUPTION: Duration = Duration::from_secs(3);

/// What an agent is told when it had ended its turn before its subagents.
const REPORT_NOW: &str = "The work that you left running in the background has ended. Look at its \
                          results, and give your whole final report.";

/// One protocol's side of a turn.
pub(super) trait Dialect: Send + 'static {
    fn say(&mut self, text: &str, outbox: &mut Outbox);
    fn hear(&mut self, message: &Value, outbox: &mut Outbox, news: &mut News);
    fn answer(&mut self, call_id: &str, allow: bool, outbox: &mut Outbox);
    fn interrupt(&mut self, outbox: &mut Outbox);
    /// Whether the agent has dealt with all that was said.
    fn is_idle(&self) -> bool;
    /// Whether a subagent or a task is still at work, which would end with the agent's process.
    fn has_background_work(&self) -> bool {
        false
    }
    /// A JSON-RPC request to make once the turn is over, with its parameters.
    fn last_request(&self) -> Option<(&'static str, Value)> {
        None
    }
}

/// What a dialect has learnt.
#[derive(Default)]
pub(super) struct News {
    /// The agent's name, for faults.
    pub program: String,
    pub used: TurnUsage,
    progress: VecDeque<TurnProgress>,
    fault: Option<AgentFault>,
}

impl News {
    pub fn said(&mut self, text: &str) {
        if !text.trim().is_empty() {
            self.progress.push_back(TurnProgress::Said(text.into()));
        }
    }

    pub fn called(&mut self, id: &str, tool: &str, arguments: Value) {
        let call = ToolCall { id: id.into(), tool: tool.into(), arguments };
        self.progress.push_back(TurnProgress::Called(call));
    }

    pub fn returned(&mut self, text: &str, is_error: bool) {
        let output = ToolOutput { is_error, ..ToolOutput::text(text) };
        self.progress.push_back(TurnProgress::Returned(output));
    }

    pub fn asks(&mut self, id: &str, tool: &str, arguments: Value) {
        let call = ToolCall { id: id.into(), tool: tool.into(), arguments };
        self.progress.push_back(TurnProgress::Asks(call));
    }

    pub fn spent(&mut self, tokens: Tokens) {
        self.used.tokens = Some(self.used.tokens.unwrap_or_default() + tokens);
    }

    pub fn failed(&mut self, fault: AgentFault) {
        self.fault.get_or_insert(fault);
    }

    pub fn has_failed(&self) -> bool {
        self.fault.is_some()
    }

    pub fn reported(&mut self, kind: AgentFaultKind, said: &str) {
        self.failed(super::fault::reported(&self.program, kind, said));
    }
}

struct Live<D> {
    wire: Wire,
    dialect: D,
    conversation: String,
    news: News,
    /// The agent stopped while work went on in the background, so its last words are no result.
    owes_report: bool,
}

pub(super) fn live(
    wire: Wire,
    dialect: impl Dialect,
    conversation: &str,
    model: Option<&str>,
) -> Box<dyn Turn> {
    let used = TurnUsage { model: model.map(String::from), ..TurnUsage::default() };
    let news = News { program: wire.program.clone(), used, ..News::default() };
    Box::new(Live { wire, dialect, conversation: conversation.into(), news, owes_report: false })
}

impl<D: Dialect> Live<D> {
    /// Safe to cancel.
    async fn receive(&mut self) {
        match self.wire.receive().await {
            Ok(message) => self.dialect.hear(&message, &mut self.wire.outbox, &mut self.news),
            Err(fault) => self.news.failed(fault),
        }
    }
}

#[async_trait]
impl<D: Dialect> Turn for Live<D> {
    fn conversation(&self) -> &str {
        &self.conversation
    }

    fn family(&self) -> ProcessMatcher {
        self.wire.family()
    }

    fn say(&mut self, text: &str) {
        self.dialect.say(text, &mut self.wire.outbox);
    }

    fn answer(&mut self, call_id: &str, allow: bool) {
        self.dialect.answer(call_id, allow, &mut self.wire.outbox);
    }

    async fn next(&mut self) -> TurnProgress {
        loop {
            if let Some(progress) = self.news.progress.pop_front() {
                return progress;
            }
            if let Some(fault) = &self.news.fault {
                return TurnProgress::Ended(Err(fault.clone()));
            }
            if self.dialect.is_idle() {
                if self.dialect.has_background_work() {
                    self.owes_report = true;
                } else if std::mem::take(&mut self.owes_report) {
                    self.say(REPORT_NOW);
                } else {
                    return TurnProgress::Ended(Ok(()));
                }
            }
            self.receive().await;
        }
    }

    async fn close(&mut self) -> TurnUsage {
        if !self.dialect.is_idle() {
            self.dialect.interrupt(&mut self.wire.outbox);
            let settle = async {
                while !self.dialect.is_idle() && !self.news.has_failed() {
                    self.receive().await;
                }
            };
            let _ = tokio::time::timeout(INTERRUPTION, settle).await;
        }
        if let Some((method, params)) = self.dialect.last_request() {
            let refusal =
                |program: &str, _: &Value| AgentFault::new(AgentFaultKind::Failed, program);
            let reply =
                tokio::time::timeout(INTERRUPTION, self.wire.call(method, params, refusal)).await;
            if !matches!(reply, Ok(Ok(_))) {
                tracing::warn!(method, "the agent did not take the request that ends its turn");
            }
        }
        self.wire.close().await;
        self.news.used.clone()
    }

    fn notice(&self) -> Option<String> {
        let withheld = self.wire.withheld();
        (!withheld.is_empty()).then(|| {
            format!(
                "Files that git, a shell, an editor or a coding agent would run appeared while {} \
                 worked, so rota withheld them: {}. Read each before you rename it back.",
                self.wire.program,
                withheld.join("; ")
            )
        })
    }
}
