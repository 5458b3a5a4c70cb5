//! Empties the outbox, each channel at its own pace.
//!
//! Only one node sends, so what is being attempted is known here and needs no commit.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use rota_core::base::{Code, Result};
use rota_core::lifecycle::{self, Attempt};
use rota_core::notice::notice_body::NoticeBody;
use rota_core::ports::{FileContent, Outgoing, SendFault, Sent};
use rota_core::run::RunFile;
use rota_store::{DueDeliveries, Tx};
use tokio::sync::SemaphorePermit;
use tokio::task::{Id, JoinError, JoinSet};

use super::{try_again_soon, until_due};
use crate::engine::{Shutdown, retry};
use crate::node::{fenced, while_leading};
use crate::{Engine, Setup, chat, commands};

/// Messages on their way to one channel at once. More would flood a receiver.
const WIDTH: usize = 64;

/// One channel's attempts whose outcome is not on disk yet, and which a crash would repeat. Fewer
/// would leave a quick receiver idle during each commit.
const UNRECORDED: usize = 256;

/// The longest that a whole channel rests because a service asked one message to wait.
const LONGEST_REST: Duration = Duration::from_secs(120);

/// How long a delivery keeps its place after a bug kept its outcome from being stored.
const REST_AFTER_A_BUG: Duration = Duration::from_secs(300);

#[derive(Default)]
struct Outbox {
    tasks: JoinSet<Outcome>,
    taken: HashMap<Id, Vec<Taken>>,
    /// What has gone through since the last look at the outbox, which the next look stores together.
    sent: Vec<(Taken, (Attempt, Sent))>,
}

/// What a task did with the deliveries that it had taken.
enum Outcome {
    Stored,
    /// They are still due, and are attempted again under the same ids.
    NotStored,
    /// It went through, which is left to store with others.
    Sent(Box<(Attempt, Sent)>),
}

struct Taken {
    seq: u64,
    channel: String,
    /// The task holds a clone until the receiver has answered.
    on_its_way: Arc<()>,
}

/// One node sends for all, which keeps each channel's order and pace.
pub(crate) async fn deliver(engine: &Engine, shutdown: &Shutdown) {
    while_leading(engine, shutdown, || empty_outbox(engine, shutdown)).await;
}

async fn empty_outbox(engine: &Engine, shutdown: &Shutdown) {
    let signal = &engine.store.wake_signals().deliveries;
    let mut outbox = Outbox::default();
    signal.wake_now();
    loop {
        tokio::select! {
            biased;
            Some(ended) = outbox.tasks.join_next_with_id() => {
                outbox.note(ended, shutdown);
                signal.wake_now();
            }
            () = shutdown.begun.cancelled() => break,
            () = until_due(engine, signal) => {
                signal.clear();
                if outbox.start(engine, shutdown).await.is_err() {
                    try_again_soon(signal).await;
                }
            }
        }
    }
    // The second round is for channels that were busy. The rest is sent after the next start.
    for _ in 0..2 {
        let _ = outbox.start(engine, shutdown).await;
        while let Some(ended) = outbox.tasks.join_next_with_id().await {
            outbox.note(ended, shutdown);
            outbox.record_sent(engine, shutdown);
        }
    }
}

impl Outbox {
    async fn start(&mut self, engine: &Engine, shutdown: &Shutdown) -> Result<()> {
        self.record_sent(engine, shutdown);
        let (term, now) = (engine.store.fence().term(), engine.now());
        // Known before the read begins, so that every attempt is either here or stored in it.
        let taken: HashSet<_> = self.all_taken().map(|taken| taken.seq).collect();
        let room = self.room(engine.setup());
        let due = engine.store.read(move |tx| {
            tx.load(|tx| match tx.is_paused_by_restore()? {
                // What a backup holds as pending has most likely been sent since.
                true => Ok(DueDeliveries::default()),
                false => tx.due_deliveries(&room, &taken, now),
            })
        });
        let DueDeliveries { attempts, next_at } = due.await?;
        next_at.into_iter().for_each(|at| engine.store.wake_signals().deliveries.set(at));
        for attempt in attempts {
            let on_its_way = Arc::new(());
            let (seq, channel) = (attempt.seq, attempt.channel.clone());
            let taken = Taken { seq, channel, on_its_way: on_its_way.clone() };
            let (engine, shutdown) = (engine.clone(), shutdown.clone());
            let task = self.tasks.spawn(async move {
                // The runtime copies a task whole at its start and its end.
                let mut sending = Box::pin(send(&engine, attempt, on_its_way, &shutdown));
                fenced(&engine, term, &shutdown, sending.as_mut())
                    .await
                    .unwrap_or(Outcome::NotStored)
            });
            self.taken.insert(task.id(), vec![taken]);
        }
        Ok(())
    }

    fn all_taken(&self) -> impl Iterator<Item = &Taken> {
        self.taken.values().flatten()
    }

    /// How many more attempts each channel may begin.
    fn room(&self, setup: Arc<Setup>) -> impl Fn(&str) -> usize + use<> {
        let mut busy = HashMap::<&str, (usize, usize)>::new();
        for taken in self.all_taken() {
            let (on_their_way, unrecorded) = busy.entry(&taken.channel).or_default();
            *on_their_way += usize::from(Arc::strong_count(&taken.on_its_way) > 1);
            *unrecorded += 1;
        }
        let busy: HashMap<String, _> = busy.into_iter().map(|(it, n)| (it.into(), n)).collect();
        move |channel| {
            let (on_their_way, unrecorded) = busy.get(channel).copied().unwrap_or_default();
            let most = if pace(&setup, channel).is_some() { 1 } else { UNRECORDED };
            WIDTH.saturating_sub(on_their_way).min(most.saturating_sub(unrecorded))
        }
    }

    fn note(&mut self, ended: Result<(Id, Outcome), JoinError>, shutdown: &Shutdown) {
        let (task, outcome) = ended.unwrap_or_else(|error| (error.id(), Outcome::NotStored));
        let taken = self.taken.remove(&task).unwrap_or_default();
        match outcome {
            Outcome::Stored => {}
            Outcome::Sent(sent) => self.sent.extend(taken.into_iter().zip([*sent])),
            // Otherwise they would be sent again and again without a pause.
            Outcome::NotStored => {
                let stop = shutdown.begun.clone();
                let rest = self.tasks.spawn(async move {
                    stop.run_until_cancelled(tokio::time::sleep(REST_AFTER_A_BUG)).await;
                    Outcome::Stored
                });
                self.taken.insert(rest.id(), taken);
            }
        }
    }

    /// That a delivery went through is true whichever node leads by now, so this needs no fence.
    fn record_sent(&mut self, engine: &Engine, shutdown: &Shutdown) {
        if self.sent.is_empty() {
            return;
        }
        let (taken, sent): (_, Vec<_>) = self.sent.drain(..).unzip();
        let (engine, shutdown, sent) = (engine.clone(), shutdown.clone(), Arc::new(sent));
        let task = self.tasks.spawn(async move {
            let write = move |tx: &mut Tx, now| {
                sent.iter().try_for_each(|(attempt, sent)| {
                    commands::commit(tx, lifecycle::delivery_sent(attempt, sent.clone(), now))
                })
            };
            let record = retry(&shutdown.forced, || engine.write_concurrently(write.clone()));
            record.await.map_or(Outcome::NotStored, |()| Outcome::Stored)
        });
        self.taken.insert(task.id(), taken);
    }
}

async fn send(
    engine: &Engine,
    mut attempt: Attempt,
    on_its_way: Arc<()>,
    shutdown: &Shutdown,
) -> Outcome {
    let (setup, body) = (engine.setup(), std::mem::take(&mut attempt.body));
    let sending = send_to_channel(engine, &setup, &attempt, &body);
    let Some(outcome) = shutdown.forced.run_until_cancelled(sending).await else {
        return Outcome::NotStored;
    };
    drop((body, on_its_way));
    let pace = pace(&setup, &attempt.channel);
    let outcome = match outcome {
        Ok(sent) if pace.is_none() => return Outcome::Sent(Box::new((attempt, sent))),
        outcome => outcome,
    };
    engine.store.wake_signals().deliveries.wake_now();
    if let Err(fault) = &outcome {
        let (channel, attempts) = (attempt.channel.as_str(), attempt.attempts);
        tracing::warn!(channel, attempts, error = %fault, "a delivery did not go through");
    }
    let asked = outcome.as_ref().err().and_then(|fault| fault.retry_after).unwrap_or_default();
    let settle = engine.write_with_retries(shutdown, move |tx, now| {
        let changes = match outcome {
            Ok(sent) => lifecycle::delivery_sent(&attempt, sent, now),
            Err(fault) => {
                lifecycle::delivery_failed(&attempt, fault, tx.body_of_pending(&attempt)?, now)
            }
        };
        commands::commit(tx, changes)
    });
    let stored = settle.await.map_or(Outcome::NotStored, |()| Outcome::Stored);
    // This task holds the channel's one place for as long as it rests.
    if let Some(pace) = pace {
        let rest = tokio::time::sleep(pace.max(asked.min(LONGEST_REST)));
        shutdown.begun.run_until_cancelled(rest).await;
    }
    stored
}

fn pace(setup: &Setup, channel: &str) -> Option<Duration> {
    setup.channels.get(channel)?.pace()
}

async fn send_to_channel(
    engine: &Engine,
    setup: &Setup,
    attempt: &Attempt,
    body: &str,
) -> Result<Sent, SendFault> {
    let (name, settings) = (attempt.channel.as_str(), &setup.settings);
    let gone = || SendFault::passing("the channel is no longer configured");
    let channel = &**setup.channels.get(name).ok_or_else(gone)?;
    // A webhook is sent the bytes as they are, so nothing else would notice that they are damaged.
    let about = NoticeBody::read(body)?;
    let (files, _place) = files_of(engine, &about).await?;
    let notice = Outgoing {
        files: &files,
        part: attempt.part,
        public_url: settings.public_url.as_deref(),
        ..Outgoing::new(&attempt.id, body, engine.now())
    };
    match settings.chat_targets.of(name) {
        [] => chat::send_and_note(engine, (name, channel), notice, about).await,
        // In a box it adds nothing to the size of a webhook's attempt.
        _ => {
            Box::pin(chat::send(engine, (name, channel), &settings.chat_targets, notice, about))
                .await
        }
    }
}

/// The files that go with a notice, and its place among the few attempts that may hold any.
async fn files_of<'a>(
    engine: &'a Engine,
    about: &NoticeBody,
) -> Result<(Vec<FileContent>, Option<SemaphorePermit<'a>>), SendFault> {
    let files = about.files().to_vec();
    let run = about.run.as_ref().filter(|_| !files.is_empty()).map(|run| run.run_id.clone());
    let Some(run) = run else { return Ok(Default::default()) };
    let place = engine.attempts_with_files.acquire().await.ok();
    let read = engine.store.read(move |tx| {
        let content = |file: &RunFile| match tx.file(&run, file) {
            Err(error) if error.code != Code::Unavailable => Ok(FileContent::of_lost(&file.name)),
            read => read,
        };
        files.iter().map(content).collect()
    });
    Ok((read.await.map_err(chat::store_fault)?, place))
}
