//! Finding out which tools a run is offered. `rota tools` and a run ask in the same way.

use std::time::Duration;

use futures_util::future::join_all;
use rota_core::access::tool_set::{ToolRights, ToolSet};
use rota_core::plan::{TOOL_SEPARATOR, ToolFilter, glob_matches};
use rota_core::ports::{ServerTool, ToolFault, Tools};
use rota_core::run::journal::MissingServer;
use rota_core::settings::Settings;
use tokio::time::timeout;

/// How long a run waits for the tools of servers that have started.
pub(crate) const SERVER_TIMEOUT: Duration = Duration::from_secs(20);

#[derive(Default)]
pub(crate) struct ToolDiscovery {
    pub tool_set: ToolSet,
    pub missing: Vec<MissingServer>,
    /// Those of them that should come back by themselves.
    pub away: Vec<MissingServer>,
    /// Why a server that the plan names outright gives it nothing.
    pub lacking: Option<String>,
    /// The places of the globs that name a server and match none of its tools.
    pub idle_globs: Vec<usize>,
}

impl ToolDiscovery {
    pub async fn gather(
        tools: &dyn Tools,
        settings: &Settings,
        rights: ToolRights<'_>,
        time_limit: Duration,
    ) -> Self {
        let tool_set = ToolSet::of_builtins(rights, rota_api::tool::manage_spec);
        let mut discovery = Self { tool_set, ..Self::default() };
        let wanted: Vec<_> =
            settings.servers.iter().filter(|(server, _)| rights.filter.reaches(server)).collect();
        let lists =
            join_all(wanted.iter().map(|(server, _)| timeout(time_limit, tools.list(server))));
        for ((server, rules), list) in wanted.into_iter().zip(lists.await) {
            let is_away = matches!(list, Err(_) | Ok(Err(ToolFault::Away(_))));
            let listed = match list {
                Ok(list) => list.map_err(|fault| fault.to_string()),
                Err(_) => Err(format!("no answer within {} s", time_limit.as_secs())),
            };
            if let Ok(all) = &listed {
                discovery.idle_globs.extend(idle_globs(rights.filter, server, all));
            }
            let lack = match listed
                .map(|all| discovery.tool_set.add_server(rights, (server, rules), all))
            {
                Ok(0) => "it has no tool that the plan's tools and permission allow".into(),
                Ok(_) => continue,
                Err(mut error) => {
                    settings.secrets.mask(&mut error);
                    let missing = MissingServer { server: server.clone(), error: error.clone() };
                    discovery.away.extend(is_away.then(|| missing.clone()));
                    discovery.missing.push(missing);
                    error
                }
            };
            if rights.filter.required().any(|required| required == server) {
                discovery.lack(server, &lack);
            }
        }
        for server in rights.filter.required().filter(|name| !settings.servers.contains_key(*name))
        {
            discovery.lack(server, "it is no longer configured");
        }
        discovery
    }

    fn lack(&mut self, server: &str, why: &str) {
        let error =
            format!("The plan needs the MCP server {server}: {why}. Check with `rota tools`.");
        self.lacking.get_or_insert(error);
    }
}

fn idle_globs(filter: &ToolFilter, server: &str, tools: &[ServerTool]) -> Vec<usize> {
    let prefix = format!("{server}{TOOL_SEPARATOR}");
    let is_idle = |glob: &str| {
        let own = glob.trim_start_matches('!').strip_prefix(&prefix);
        own.is_some_and(|own| !tools.iter().any(|tool| glob_matches(own, &tool.name)))
    };
    let globs = filter.globs().iter().enumerate();
    globs.filter(|(_, glob)| is_idle(glob)).map(|(place, _)| place).collect()
}
