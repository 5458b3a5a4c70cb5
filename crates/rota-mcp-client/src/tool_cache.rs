//! A connection's list of tools: fetched page by page, and kept while it is fresh.

use std::collections::HashSet;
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
pub(super) struct ToolCache(Mutex<Option<Listing>>);

struct Listing {
    tools: Vec<ServerTool>,
    tools_version: u64,
    fetched_at: Instant,
    keeps: Duration,
}

impl ToolCache {
    /// The tools, and when they were fetched. `tools_version` changes whenever they may have.
    pub async fn tools(
        &self,
        peer: &Peer<RoleClient>,
        tools_version: impl Fn() -> u64,
    ) -> Result<(Vec<ServerTool>, Instant), Fault> {
        let listed = timeout(LIST_TIMEOUT, async {
            let mut kept = self.0.lock().await;
            let tools_version = tools_version();
            kept.take_if(|kept| {
                kept.tools_version != tools_version || kept.fetched_at.elapsed() >= kept.keeps
            });
            let listing = match &mut *kept {
                Some(listing) => listing,
                None => kept.insert(fetch(peer, tools_version).await?),
            };
            Ok((listing.tools.clone(), listing.fetched_at))
        });
        listed.await.unwrap_or(Err(Fault::Silent(LIST_TIMEOUT.as_secs())))
    }
}

async fn fetch(peer: &Peer<RoleClient>, tools_version: u64) -> Result<Listing, Fault> {
    let mut listing =
        Listing { tools: Vec::new(), tools_version, fetched_at: Instant::now(), keeps: MAX_AGE };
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
        listing.keeps = listing.keeps.min(page.ttl_ms.map_or(MAX_AGE, Duration::from_millis));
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
