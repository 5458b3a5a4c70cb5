//! `threads` and `say`.

use clap::{Args, Subcommand};
use rota_api::Result;
use rota_api::ops::{self, ChangeThread, ListThreads, ThreadsReply};
use rota_core::run::thread::{ThreadAction, ThreadView};

use super::{Paging, more, runs, save};
use crate::cli::session::{Session, collect_pages};
use crate::cli::show::{Text, Times, accent, count, dim, plain, plan, table};
use crate::cli::{Report, console};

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
    /// Put a thread away, and suspend the plans that continue it
    #[command(after_help = "Examples:\n  rota threads archive 7k2m")]
    Archive(ThreadName),
    /// Bring a thread back, and resume its plans from now
    #[command(after_help = "Examples:\n  rota threads restore 7k2m")]
    Restore(ThreadName),
    /// Delete a thread, and the plans that continue it
    #[command(alias = "delete", after_help = "Examples:\n  rota threads rm 7k2m")]
    Rm(ThreadName),
}

#[derive(Args)]
struct List {
    /// Only those whose id, name, project or chat holds this
    #[arg(long, value_name = "TEXT")]
    query: Option<String>,
    /// Archived ones too
    #[arg(long)]
    archived: bool,
    #[command(flatten)]
    paging: Paging,
}

#[derive(Args)]
struct ThreadName {
    /// The id of a thread or of one of its runs, or the start of it
    thread: String,
}

impl Threads {
    pub async fn run(self, session: &Session) -> Result<Report> {
        let (ThreadName { thread }, action, done, plans_were) = match self.action {
            None => return self.list.run(session).await,
            Some(Action::List(list)) => return list.run(session).await,
            Some(Action::Archive(name)) => (name, ThreadAction::Archive, "Archived", "suspended"),
            Some(Action::Restore(name)) => (name, ThreadAction::Restore, "Restored", "resumed"),
            Some(Action::Rm(name)) => (name, ThreadAction::Delete, "Deleted", "deleted"),
        };
        let reply = session.ask(ChangeThread { thread, action }).await?;
        let mut text = format!("{done} thread {}", reply.thread_id.short());
        if !reply.plan_ids.is_empty() {
            let ids: Vec<_> = reply.plan_ids.iter().map(|id| id.short()).collect();
            text += &format!(
                ", and {plans_were} {}: {}",
                count(ids.len() as u64, "plan"),
                ids.join(", ")
            );
        }
        Ok(Report::new(&reply, text))
    }
}

impl List {
    async fn run(self, session: &Session) -> Result<Report> {
        let Self { query, archived, paging: Paging { limit, cursor } } = self;
        let (threads, next_cursor) = collect_pages(limit, cursor, async |cursor, limit| {
            let page =
                session.ask(ListThreads { query: query.clone(), archived, cursor, limit }).await?;
            Ok((page.threads, page.next_cursor))
        })
        .await?;
        let (headings, times) =
            (["ID", "NAME", "MODEL", "TURNS", "USED", "STATE"], session.times());
        let text = match threads.as_slice() {
            [] if query.is_some() => plain("No thread matches."),
            [] => {
                plain("No threads. Each run of an agent plan opens one; `rota add` makes a plan.")
            }
            threads => table(headings, threads.iter().map(|it| row(it, &times)), console::width()),
        };
        let more = more(next_cursor.as_ref());
        Ok(Report::new(&ThreadsReply { threads, next_cursor }, text).footer(more))
    }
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

/// Continue a run's conversation, or steer it while it runs
#[derive(Args)]
#[command(after_help = "Examples:\n  rota say 7k2m 'Which of those is the most urgent?' --wait")]
pub struct Say {
    #[command(flatten)]
    thread: ThreadName,
    /// Your message; - reads standard input
    text: String,
    /// Wait for the answer and print it
    #[arg(long)]
    wait: bool,
}

impl Say {
    pub async fn run(self, session: &Session) -> Result<Report> {
        let say = ops::Say {
            thread: self.thread.thread,
            text: save::text("text", self.text)?,
            request_id: None,
        };
        runs::started(session, &session.ask(say).await?, self.wait).await
    }
}
