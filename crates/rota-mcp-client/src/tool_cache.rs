//! A connection's list of tools: fetched page by page, and kept while it is fresh.

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use rmcp::RoleClient;
use rmcp::model::{ErrorCode, PaginatedRequestParams, Tool};
use rmcp::service::{Peer, ServiceError};
use rota_core::ports::ServerTool;
use serde_json::Value;
use tokio::sync::Mutex;
use tokio::time::{Instant, timeout};

use super::fault::Fault;

const LIST_TIMEOUT: Duration = Duration::from_secs(60);
const MAX_PAGES: usize = 200;
const MAX_TOOLS: usize = 5_000;

/// The longest that a list is kept, whatever the server says: word of a change can get lost.
const MAX_AGE: Duration = Duration::from_secs(300);

#[derive(Default)]
pub(super) struct ToolCache {
    listing: Mutex<Option<Listing>>,
    /// Whether the tools may have changed since the last fetch began.
    is_stale: AtomicBool,
}

#[derive(Clone)]
pub(super) struct Listing {
    pub tools: Vec<ServerTool>,
    pub fetched_at: Instant,
    max_age: Duration,
}

impl ToolCache {
    pub fn invalidate(&self) {
        self.is_stale.store(true, Ordering::SeqCst);
    }

    pub async fn get(&self, peer: &Peer<RoleClient>) -> Result<Listing, Fault> {
        let listed = timeout(LIST_TIMEOUT, async {
            let mut kept = self.listing.lock().await;
            let is_stale = self.is_stale.swap(false, Ordering::SeqCst);
            kept.take_if(|kept| is_stale || kept.fetched_at.elapsed() >= kept.max_age);
            Ok(match &*kept {
                Some(listing) => listing.clone(),
                None => kept.insert(fetch(peer).await?).clone(),
            })
        });
        listed.await.unwrap_or(Err(Fault::TimedOut(LIST_TIMEOUT.as_secs())))
    }
}

async fn fetch(peer: &Peer<RoleClient>) -> Result<Listing, Fault> {
    let mut listing = Listing { tools: Vec::new(), fetched_at: Instant::now(), max_age: MAX_AGE };
    let mut names = HashSet::new();
    let mut params = PaginatedRequestParams::default();
    for _ in 0..MAX_PAGES {
        let page = match peer.list_tools(Some(params.clone())).await {
            // A server may offer only prompts or resources.
            Err(ServiceError::McpError(error)) if error.code == ErrorCode::METHOD_NOT_FOUND => {
                return Ok(listing);
            }
            page => page?,
        };
        listing.max_age = listing.max_age.min(page.ttl_ms.map_or(MAX_AGE, Duration::from_millis));
        let unseen = page.tools.into_iter().filter(|tool| names.insert(tool.name.clone()));
        listing.tools.extend(unseen.map(server_tool));
        if listing.tools.len() > MAX_TOOLS {
            break;
        }
        // Some servers end with an empty cursor, and would take it to mean the first page.
        params.cursor = page.next_cursor.filter(|cursor| !cursor.is_empty());
        if params.cursor.is_none() {
            return Ok(listing);
        }
    }
    Err(Fault::TooManyTools)
}

fn server_tool(tool: Tool) -> ServerTool {
    let hints = tool.annotations.unwrap_or_default();
    ServerTool {
        name: tool.name.into_owned(),
        description: tool.description.map(Into::into).or(tool.title).unwrap_or_default(),
        input_schema: Value::Object((*tool.input_schema).clone()),
        output_schema: tool.output_schema.map(|schema| Value::Object((*schema).clone())),
        read_only_hint: hints.read_only_hint == Some(true),
        idempotent_hint: hints.idempotent_hint == Some(true),
    }
}
