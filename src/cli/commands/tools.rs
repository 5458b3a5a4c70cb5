use rota_api::Result;
use rota_api::ops::ListTools;

use crate::cli::show::{caution, dim, plain, table};
use crate::cli::{Report, Session, console};

pub async fn tools(session: &Session, plan: Option<String>) -> Result<Report> {
    let reply = session.ask(ListTools { plan }).await?;
    let rows = reply.tools.iter().map(|tool| {
        let approval = caution(if tool.needs_approval { "asks first" } else { "" });
        let purpose = tool.description.trim().lines().next().unwrap_or_default();
        [plain(&tool.name), plain(tool.class), approval, dim(purpose)]
    });
    let text = table(["TOOL", "CLASS", "APPROVAL", "DESCRIPTION"], rows, console::width())
        .or("No tools. Only agent plans have any; `rota edit PLAN --tools` chooses them.");
    let missing = reply.missing_servers.iter();
    let missing: Vec<_> =
        missing.map(|it| format!("no tools from {}: {}", it.server, it.error)).collect();
    Ok(Report::new(&reply, text).warnings(&missing))
}
