use clap::{Args, Subcommand};
use rota_api::Result;
use rota_api::ops::{self, ChangeThread, ListThreads};
use rota_core::run::thread::{ThreadAction, ThreadView};

use super::{runs, save};
use crate::cli::show::{Text, Times, accent, count, dim, plain, plan, table};
use crate::cli::{Paging, Report, Session, console};

/// List conversations with models, or archive, restore or delete one
#[derive(Args)]
#[command(args_conflicts_with_subcommands = true)]
#[command(after_help = "Examples:\n  rota threads\n  rota threads archive 7k2m")]
pub struct Threads {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    list: List,
}

#[derive(Subcommand)]
enum Action {
    /// List threads, the most recently used first (the default)
    #[command(after_help = "Examples:\n  rota threads list --archived --query digest")]
    List(List),
    /// Archive a thread, and suspend the plans that continue it
    #[command(after_help = "Examples:\n  rota threads archive 7k2m")]
    Archive(ThreadName),
    /// Restore an archived thread, and resume its plans from now
    #[command(after_help = "Examples:\n  rota threads restore 7k2m")]
    Restore(ThreadName),
    /// Delete a thread, and the plans that continue it
    #[command(alias = "delete", after_help = "Examples:\n  rota threads rm 7k2m")]
    Rm(ThreadName),
}

#[derive(Args)]
struct List {
    /// Only those whose id, name, project or chat contains this
    #[arg(long, value_name = "TEXT")]
    query: Option<String>,
    /// Archived ones too
    #[arg(long)]
    archived: bool,
    #[command(flatten)]
    paging: Paging,
}

#[derive(Args)]
pub struct ThreadName {
    /// The id of a thread or of one of its runs, or the start of it
    thread: String,
}

pub async fn threads(session: &Session, args: Threads) -> Result<Report> {
    let (ThreadName { thread }, action, done, plans_were) = match args.action {
        None => return list(args.list, session).await,
        Some(Action::List(args)) => return list(args, session).await,
        Some(Action::Archive(name)) => (name, ThreadAction::Archive, "Archived", "suspended"),
        Some(Action::Restore(name)) => (name, ThreadAction::Restore, "Restored", "resumed"),
        Some(Action::Rm(name)) => (name, ThreadAction::Delete, "Deleted", "deleted"),
    };
    let reply = session.ask(ChangeThread { thread, action }).await?;
    let mut text = format!("{done} thread {}", reply.thread_id.short());
    if !reply.plan_ids.is_empty() {
        let ids: Vec<_> = reply.plan_ids.iter().map(|id| id.short()).collect();
        text +=
            &format!(", and {plans_were} {}: {}", count(ids.len() as u64, "plan"), ids.join(", "));
    }
    Ok(Report::new(&reply, text))
}

async fn list(List { query, archived, paging }: List, session: &Session) -> Result<Report> {
    let page = |cursor, limit| ListThreads { query: query.clone(), archived, cursor, limit };
    let reply = session.ask_pages(paging, page, |it| (&mut it.threads, &it.next_cursor)).await?;
    let (headings, times) = (["ID", "NAME", "MODEL", "TURNS", "USED", "STATE"], session.times());
    let rows = reply.threads.iter().map(|it| row(it, &times));
    let text = table(headings, rows, console::width()).or(match query {
        Some(_) => "No thread matches.",
        None => "No threads. Each run of an agent plan opens one; `rota add` makes a plan.",
    });
    Ok(Report::new(&reply, text).paged(&reply.next_cursor))
}

fn row(thread: &ThreadView, times: &Times) -> [Text; 6] {
    let state = match &thread.active_run_id {
        _ if thread.archived => dim("archived"),
        Some(run) => accent(format_args!("in run {}", run.short())),
        None => plain("idle"),
    };
    [
        dim(thread.thread_id.short()),
        plain(&thread.name),
        plan::model(&thread.model),
        plain(thread.turns),
        plain(times.relative(thread.updated_at)),
        state,
    ]
}

pub async fn say(session: &Session, name: ThreadName, text: String, wait: bool) -> Result<Report> {
    let say = ops::Say { thread: name.thread, text: save::text("text", text)?, request_id: None };
    runs::started(session, &session.ask(say).await?, wait).await
}
