//! JSON lines to and from an agent's process.

use std::time::Duration;

use futures_util::StreamExt;
use rota_core::base::text::tail;
use rota_core::ports::{AgentFault, AgentFaultKind};
use rota_exec::{Server, ServerGuard};
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;
use tokio::net::unix::pipe;
use tokio::time::timeout;
use tokio_util::codec::{FramedRead, LinesCodec};

use super::fault;

/// One message may hold images, or a whole conversation.
const MAX_LINE_BYTES: usize = 64 << 20;

/// How long an agent gets to save its conversation and exit. Some never exit by themselves.
const EXIT_TIMEOUT: Duration = Duration::from_secs(3);

/// Queues messages, which [`AgentProcess::receive`] sends.
#[derive(Default)]
pub(super) struct Writer {
    unsent: Vec<u8>,
    last_id: u64,
}

impl Writer {
    pub fn send(&mut self, message: &Value) {
        self.unsent.extend(message.to_string().bytes().chain([b'\n']));
    }

    /// Sends a JSON-RPC request, and returns its id.
    pub fn request(&mut self, method: &str, params: Value) -> u64 {
        self.last_id += 1;
        let id = self.last_id;
        self.send(&json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}));
        id
    }

    pub fn notify(&mut self, method: &str, params: Value) {
        self.send(&json!({"jsonrpc": "2.0", "method": method, "params": params}));
    }

    /// An agent would wait for ever on a request that got no answer.
    pub fn refuse(&mut self, id: &Value) {
        let error = json!({"code": -32601, "message": "nobody is there to answer this"});
        self.send(&json!({"jsonrpc": "2.0", "id": id, "error": error}));
    }
}

/// The JSON-RPC message that answers the request `id`.
pub(super) fn reply(id: &Value, result: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "result": result})
}

/// A JSON-RPC message from an agent.
pub(super) enum Rpc<'a> {
    Reply { id: Option<u64>, outcome: Result<&'a Value, &'a Value> },
    Request { id: &'a Value, method: &'a str, params: &'a Value },
    Notification { method: &'a str, params: &'a Value },
}

impl<'a> Rpc<'a> {
    pub fn of(message: &'a Value) -> Self {
        let (id, params, error) = (&message["id"], &message["params"], &message["error"]);
        match message["method"].as_str() {
            Some(method) if id.is_null() => Self::Notification { method, params },
            Some(method) => Self::Request { id, method, params },
            None if error.is_null() => {
                Self::Reply { id: id.as_u64(), outcome: Ok(&message["result"]) }
            }
            None => Self::Reply { id: id.as_u64(), outcome: Err(error) },
        }
    }
}

pub(super) struct AgentProcess {
    pub program: String,
    pub writer: Writer,
    stdin: Option<pipe::Sender>,
    lines: FramedRead<pipe::Receiver, LinesCodec>,
    pub guard: ServerGuard,
}

impl AgentProcess {
    pub fn new(program: &str, Server { stdin, stdout, guard }: Server) -> Self {
        let lines = FramedRead::new(stdout, LinesCodec::new_with_max_length(MAX_LINE_BYTES));
        Self {
            program: program.into(),
            writer: Writer::default(),
            stdin: Some(stdin),
            lines,
            guard,
        }
    }

    /// The next message. It sends what is queued meanwhile, so that neither side can block the other.
    /// Safe to cancel.
    pub async fn receive(&mut self) -> Result<Value, AgentFault> {
        loop {
            let unsent = &mut self.writer.unsent;
            let write = async {
                match self.stdin.as_mut().filter(|_| !unsent.is_empty()) {
                    Some(stdin) => stdin.write(unsent).await,
                    None => std::future::pending().await,
                }
            };
            tokio::select! {
                biased;
                // What an agent said before it closed its input may explain why.
                written = write => drop(unsent.drain(..written.unwrap_or(unsent.len()))),
                line = self.lines.next() => match line {
                    // Wrappers and extensions print banners among the messages.
                    Some(Ok(line)) => if let Ok(message @ Value::Object(_)) = serde_json::from_str(&line) {
                        return Ok(message);
                    },
                    Some(Err(error)) => {
                        let message = format!("The output of {} cannot be read: {error}", self.program);
                        return Err(AgentFault::new(AgentFaultKind::Lost, message));
                    }
                    None => {
                        self.guard.stop().await;
                        return Err(self.fault(AgentFaultKind::Lost, tail(&self.guard.stderr_tail(), 500)));
                    }
                },
            }
        }
    }

    /// One JSON-RPC call before a turn begins. Notifications, such as replayed history, are dropped.
    pub async fn call(
        &mut self,
        method: &str,
        params: Value,
        read_error: fn(&str, &Value) -> AgentFault,
    ) -> Result<Value, AgentFault> {
        let sent = self.writer.request(method, params);
        loop {
            match Rpc::of(&self.receive().await?) {
                Rpc::Reply { id, outcome } if id == Some(sent) => {
                    return outcome.cloned().map_err(|error| read_error(&self.program, error));
                }
                Rpc::Request { id, .. } => self.writer.refuse(id),
                Rpc::Reply { .. } | Rpc::Notification { .. } => {}
            }
        }
    }

    pub fn fault(&self, kind: AgentFaultKind, said: &str) -> AgentFault {
        fault::reported(&self.program, kind, said)
    }

    pub fn unsupported(&self, why: &str) -> AgentFault {
        AgentFault::new(AgentFaultKind::Unsupported, format!("{} {why}.", self.program))
    }

    pub async fn close(&mut self) {
        self.stdin = None;
        let _ = timeout(EXIT_TIMEOUT, async { while self.receive().await.is_ok() {} }).await;
        self.guard.stop().await;
    }
}
