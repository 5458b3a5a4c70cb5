//! The configured servers, as the engine sees them.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use rota_core::ports::{CallOutcome, ServerCall, ServerTool, ToolFault, Tools};
use rota_exec::Supervisor;
use tokio::sync::Semaphore;

use super::fault::Fault;
use super::handshake::Connector;
use super::login::Tokens;
use super::open_call::{OpenCall, Step};
use super::parked::Parked;
use super::rounds::{self, Next};
use super::server_slot::ServerSlot;
use super::{ServerConfig, lock};

/// How many servers start side by side. Many at once starve each other of the processor.
const MAX_PARALLEL_STARTS: usize = 8;

/// One client for all servers, shared by all runs. Nothing connects until it is used.
pub struct Servers {
    supervisor: Supervisor,
    http: reqwest::Client,
    logins_dir: PathBuf,
    start_permits: Arc<Semaphore>,
    slots: Mutex<BTreeMap<String, Arc<ServerSlot>>>,
    parked: Parked,
}

impl Servers {
    /// `http` must not follow redirects, which would send a call again and its headers elsewhere,
    /// and must leave the time that a whole request may take to the engine.
    pub fn new(supervisor: Supervisor, http: reqwest::Client, logins_dir: PathBuf) -> Self {
        let start_permits = Arc::new(Semaphore::new(MAX_PARALLEL_STARTS));
        let (slots, parked) = Default::default();
        Self { supervisor, http, logins_dir, start_permits, slots, parked }
    }

    /// Unchanged servers keep their connection. Removed or changed ones take no more calls, and
    /// close once those in flight have finished.
    pub fn configure(&self, servers: BTreeMap<String, ServerConfig>) {
        let mut slots = lock(&self.slots);
        let outdated =
            slots.extract_if(.., |name, it| servers.get(name) != Some(&it.connector.config));
        outdated.for_each(|(_, slot)| slot.remove());
        for (name, config) in servers {
            slots.entry(name.clone()).or_insert_with(|| {
                Arc::new(ServerSlot::new(Connector {
                    tokens: Tokens::new(self.http.clone(), &self.logins_dir, &name),
                    name,
                    config,
                    http: self.http.clone(),
                    supervisor: self.supervisor.clone(),
                    start_permits: self.start_permits.clone(),
                }))
            });
        }
    }

    fn slot(&self, server: &str) -> Result<Arc<ServerSlot>, Fault> {
        lock(&self.slots).get(server).cloned().ok_or(Fault::Unknown)
    }

    /// Waits until the server answers, or asks for something.
    async fn follow(&self, server: &str, mut call: OpenCall) -> Result<CallOutcome, Fault> {
        loop {
            match call.next().await? {
                Step::Ended(outcome) => return Ok(outcome),
                Step::Asked(pending) => match self.parked.park(server, call, pending) {
                    Ok(needs) => return Ok(CallOutcome::Needs(needs)),
                    Err(no_room) => call = *no_room,
                },
            }
        }
    }
}

#[async_trait]
impl Tools for Servers {
    async fn wait_for_start(&self, server: &str) {
        if let Ok(slot) = self.slot(server) {
            slot.wait_for_start().await;
        }
    }

    async fn list(&self, server: &str) -> Result<Vec<ServerTool>, ToolFault> {
        let tools = async { self.slot(server)?.tools().await };
        tools.await.map_err(|fault| fault.not_sent(server))
    }

    async fn call(&self, call: ServerCall<'_>) -> Result<CallOutcome, ToolFault> {
        let server = call.server;
        let of_call = |fault: Fault| fault.of_call(server);
        let open = match rounds::next(call).map_err(of_call)? {
            Next::End(output) => return Ok(CallOutcome::Done(output)),
            Next::Unpark { handle, answer } => {
                self.parked.resume(server, &handle, answer).map_err(of_call)?
            }
            Next::Send(params) => {
                let permit = async { self.slot(server)?.permit().await };
                let permit = permit.await.map_err(|fault| fault.not_sent(server))?;
                // An old server would ignore the answers and start the tool afresh.
                if call.answers.is_some() && permit.connection.is_legacy {
                    return Err(of_call(Fault::CallExpired));
                }
                OpenCall::send(permit, *params).await.map_err(of_call)?
            }
        };
        self.follow(server, open).await.map_err(of_call)
    }
}
