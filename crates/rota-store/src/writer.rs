//! The one writer. It takes every command that is queued, runs each under a savepoint, commits
//! once, and only then replies.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use rota_core::error::{Code, Error, Result};
use tokio::sync::{mpsc, oneshot};

use crate::Tx;
use crate::alarm::Wakeups;
use crate::cluster::news::News;
use crate::sql::{Connection, Role, StoreError};
use crate::store::Shared;

/// Callers wait when this many commands are queued.
pub(crate) const QUEUE: usize = 1024;

/// A longer batch saves little more, and keeps its first command waiting.
const BATCH: usize = 256;

pub(crate) trait Job: Send {
    /// An error means that the transaction is lost.
    fn run(&mut self, tx: &mut Tx<'_>) -> Result<()>;

    fn reply(self: Box<Self>, committed: &Result<()>);
}

pub(crate) struct Command<F, T> {
    pub body: Option<F>,
    pub outcome: Option<Result<T>>,
    pub reply: oneshot::Sender<Result<T>>,
}

impl<F: FnOnce(&mut Tx<'_>) -> Result<T> + Send, T: Send> Job for Command<F, T> {
    fn run(&mut self, tx: &mut Tx<'_>) -> Result<()> {
        if let Some(body) = self.body.take() {
            self.outcome = Some(tx.attempt(|tx| unwinding(|| body(tx)))?);
        }
        Ok(())
    }

    fn reply(self: Box<Self>, committed: &Result<()>) {
        // A refusal may rest on what an earlier command of the batch wrote, so it falls with them.
        let Self { outcome, reply, .. } = *self;
        let _ = reply.send(committed.clone().and(outcome.unwrap_or_else(|| Err(bug()))));
    }
}

/// One command's bug must not take the store, and so every plan, down with it.
pub(crate) fn unwinding<T>(body: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(|_| Err(bug()))
}

pub(crate) fn bug() -> Error {
    Error::new(Code::InternalError, "rota hit a bug and changed nothing; see the daemon's log")
}

pub(crate) async fn run(
    shared: Arc<Shared>,
    connection: Box<dyn Connection>,
    mut queue: mpsc::Receiver<Box<dyn Job>>,
) {
    let mut connection = Some(connection);
    let mut batch = Vec::new();
    while queue.recv_many(&mut batch, BATCH).await > 0 {
        let (shared, jobs) = (shared.clone(), std::mem::take(&mut batch));
        // A thread of its own would let paused time run on while a commit is under way.
        let written = tokio::task::spawn_blocking(move || write(&shared, connection, jobs));
        connection = written.await.unwrap_or(None);
    }
}

/// Returns the connection if it is still good.
fn write(
    shared: &Shared,
    mut connection: Option<Box<dyn Connection>>,
    mut jobs: Vec<Box<dyn Job>>,
) -> Option<Box<dyn Connection>> {
    let mut wakeups = Wakeups::default();
    let committed = begin(shared, &mut connection).and_then(|db| {
        let mut tx = Tx::new(db, &mut wakeups);
        jobs.iter_mut().try_for_each(|job| job.run(&mut tx))?;
        let news = News { origin: &shared.origin, wakeups: tx.wakeups };
        let committed =
            if news.is_empty() { tx.db.commit() } else { tx.db.commit_and_announce(&news) };
        Ok(committed?)
    });
    shared.report(committed.as_ref().err());
    if committed.is_ok() {
        shared.count(std::mem::take(&mut wakeups.metered));
    }
    // Even a commit that reported an error may have happened.
    wakeups.apply(&shared.alarms);
    // Closing is the one sure way to roll back, and the next batch connects again.
    let connection = connection.filter(|_| committed.is_ok());
    jobs.into_iter().for_each(|job| job.reply(&committed));
    connection
}

/// A connection that broke while idle is replaced without anybody being told.
fn begin<'a>(
    shared: &Shared,
    connection: &'a mut Option<Box<dyn Connection>>,
) -> Result<&'a mut dyn Connection> {
    let begun = connection.take().and_then(|mut db| db.begin().is_ok().then_some(db));
    let db = match begun {
        Some(db) => db,
        None => {
            let mut db = connect(shared)?;
            db.begin()?;
            db
        }
    };
    Ok(&mut **connection.insert(db))
}

pub(crate) fn connect(shared: &Shared) -> Result<Box<dyn Connection>, StoreError> {
    let missing = || StoreError("the database could not be created".into());
    shared.database.connect(Role::Writer)?.ok_or_else(missing)
}
