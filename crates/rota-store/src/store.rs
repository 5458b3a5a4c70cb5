use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use rota_core::error::{Code, Error, Result};
use rota_core::health::{WriteFault, WriteOutcome};
use rota_core::ports::Clock;
use rota_core::random;
use tokio::sync::{Semaphore, mpsc, oneshot};
use tokio::task::spawn_blocking;
use tokio::time::Instant;

use crate::Tx;
use crate::cluster::check_no_older_node_is_up;
use crate::cluster::{Heartbeat, NodeFence, ServerClock};
use crate::meter::{Meter, Metered};
use crate::migrate::{MIGRATIONS, migrate, version};
use crate::sql::{self, Connection, Database, Role, StoreError};
use crate::wake_signal::{WakeSignals, Wakeups};
use crate::writer::{self, Command, Job};

/// Each has a page cache of its own, and reads are short.
const READERS: usize = 4;

/// Fails once this process has lost its right to the database.
type Guard = Box<dyn Fn() -> Result<(), StoreError> + Send + Sync>;

#[derive(Clone)]
pub struct Store {
    shared: Arc<Shared>,
    /// `None` when read-only.
    writer: Option<mpsc::Sender<Box<dyn Job>>>,
}

pub(crate) struct Shared {
    pub database: Box<dyn Database>,
    pub wake_signals: WakeSignals,
    /// Tells this store's commits from those of other nodes.
    pub origin: String,
    pub standing: NodeFence,
    pub clock: OnceLock<Arc<ServerClock>>,
    idle_readers: Mutex<Vec<Box<dyn Connection>>>,
    readers: Arc<Semaphore>,
    guard: OnceLock<Guard>,
    fault: Mutex<Option<WriteFault>>,
    meter: Mutex<Meter>,
}

impl Store {
    /// Creates or migrates the database, and starts its writer.
    pub async fn open(database: impl Database + 'static) -> Result<Self, StoreError> {
        let shared = Shared::new(database);
        let connection = blocking(&shared, |shared| {
            let mut connection = writer::connect(shared)?;
            if shared.database.server().is_some() {
                check_no_older_node_is_up(&mut *connection)?;
                let _ = shared.clock.set(Arc::new(ServerClock::read(&mut *connection)?));
            }
            migrate(&mut *connection, MIGRATIONS)?;
            Ok(connection)
        });
        let connection = connection.await?;
        let (writer, queue) = mpsc::channel(writer::QUEUE);
        tokio::spawn(writer::run(shared.clone(), connection, queue));
        Ok(Self { shared, writer: Some(writer) })
    }

    /// Creates and changes nothing. A database that does not exist yet reads as an empty one.
    pub async fn open_read_only(database: impl Database + 'static) -> Result<Self, StoreError> {
        let shared = Shared::new(database);
        blocking(&shared, |shared| shared.connect_reader().map(drop)).await?;
        Ok(Self { shared, writer: None })
    }

    /// Has `guard` asked before each transaction and after each commit. While it fails, so do they.
    pub fn guard_with(&self, guard: impl Fn() -> Result<(), StoreError> + Send + Sync + 'static) {
        self.shared.guard.get_or_init(|| Box::new(guard));
    }

    /// Runs a command under the write lock, and returns once it is on disk.
    ///
    /// After `unavailable` the command may have committed all the same, so one that is sent again
    /// must be safe to repeat.
    pub async fn write<T: Send + 'static>(
        &self,
        command: impl FnOnce(&mut Tx<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let down = || Error::new(Code::Unavailable, "the daemon is not running; run `rota start`");
        let (reply, replied) = oneshot::channel();
        let job = Box::new(Command { body: Some(command), outcome: None, reply });
        self.writer.as_ref().ok_or_else(down)?.send(job).await.map_err(|_| down())?;
        replied.await.map_err(|_| down())?
    }

    /// Runs a query on a snapshot that holds every write that has returned.
    pub async fn read<T: Send + 'static>(
        &self,
        query: impl FnOnce(&mut Tx<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let permit =
            self.shared.readers.clone().acquire_owned().await.map_err(|_| writer::bug())?;
        blocking(&self.shared, move |shared| {
            let _permit = permit;
            let (mut db, is_real) = shared.begin_reading()?;
            let mut unused = Wakeups::default();
            let outcome = writer::unwinding(|| query(&mut Tx::new(&mut *db, &mut unused)));
            if is_real && db.execute("ROLLBACK", &[]).is_ok() {
                shared.keep_reader(db);
            }
            Ok(outcome)
        })
        .await?
    }

    /// Moves SQLite's write-ahead log into the database, whose one file then holds everything.
    pub async fn checkpoint(&self) -> Result<(), StoreError> {
        blocking(&self.shared, |shared| {
            shared.check_guard()?;
            // A writer would create a database that somebody has moved away.
            if shared.database.server().is_some() || shared.connect_reader()?.is_none() {
                return Ok(());
            }
            writer::connect(shared)?.query("PRAGMA wal_checkpoint(TRUNCATE)", &[]).map(drop)
        })
        .await
    }

    pub fn wake_signals(&self) -> &WakeSignals {
        &self.shared.wake_signals
    }

    pub fn meter(&self) -> Meter {
        self.shared.meter.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// `None` where there can be no other node.
    pub fn heartbeat(&self) -> Option<Heartbeat> {
        let url = self.shared.database.server()?.to_owned();
        Some(Heartbeat { shared: self.shared.clone(), url, session: None })
    }

    pub fn standing(&self) -> &NodeFence {
        &self.shared.standing
    }

    /// The clock that all nodes go by, if there can be others. Beats keep it right.
    pub fn clock(&self) -> Option<Arc<dyn Clock>> {
        Some(self.shared.clock.get()?.clone())
    }

    /// Why the store refuses writes, or why this node has no place in its cluster.
    pub fn fault(&self) -> Option<String> {
        self.shared.write_fault().or_else(|| self.shared.standing.fault().map(str::to_owned))
    }
}

async fn blocking<T: Send + 'static>(
    shared: &Arc<Shared>,
    work: impl FnOnce(&Shared) -> Result<T, StoreError> + Send + 'static,
) -> Result<T, StoreError> {
    let shared = shared.clone();
    let stopped = |_| StoreError("rota is stopping".into());
    spawn_blocking(move || work(&shared)).await.map_err(stopped)?
}

impl Shared {
    fn new(database: impl Database + 'static) -> Arc<Self> {
        Arc::new(Self {
            origin: random::text::<12>(),
            standing: NodeFence::new(database.server().is_none()),
            clock: OnceLock::new(),
            database: Box::new(database),
            wake_signals: WakeSignals::default(),
            idle_readers: Mutex::default(),
            readers: Arc::new(Semaphore::new(READERS)),
            guard: OnceLock::new(),
            fault: Mutex::default(),
            meter: Mutex::default(),
        })
    }

    pub fn count(&self, committed: Vec<Metered>) {
        let mut meter = self.meter.lock().unwrap_or_else(PoisonError::into_inner);
        committed.into_iter().for_each(|metered| meter.add(metered));
    }

    pub fn check_guard(&self) -> Result<(), StoreError> {
        self.guard.get().map_or(Ok(()), |guard| guard())
    }

    pub fn write_fault(&self) -> Option<String> {
        let fault = self.fault.lock().unwrap_or_else(PoisonError::into_inner);
        fault.as_ref().map(|fault| fault.message.clone())
    }

    /// Logs a fault once, and its end once.
    pub fn report(&self, outcome: WriteOutcome, now: Instant) {
        let mut fault = self.fault.lock().unwrap_or_else(PoisonError::into_inner);
        let next = WriteFault::after(fault.clone(), outcome, now.into_std());
        match (&*fault, &next) {
            (None, Some(new)) => tracing::error!(error = new.message, "the store refuses writes"),
            (Some(_), None) => tracing::info!("the store takes writes again"),
            _ => {}
        }
        *fault = next;
    }

    /// Also says whether it is the database itself. A stand-in for one that does not exist yet must
    /// not be kept, or it would hide the one that a daemon makes later.
    fn begin_reading(&self) -> Result<(Box<dyn Connection>, bool), StoreError> {
        self.check_guard()?;
        let idle = self.idle_readers.lock().unwrap_or_else(PoisonError::into_inner).pop();
        if let Some(db) = idle.and_then(|mut db| db.begin().is_ok().then_some(db)) {
            return Ok((db, true));
        }
        if let Some(mut db) = self.connect_reader()? {
            db.begin()?;
            return Ok((db, true));
        }
        let mut empty = sql::in_memory()?;
        migrate(&mut *empty, MIGRATIONS)?;
        Ok((empty, false))
    }

    fn keep_reader(&self, db: Box<dyn Connection>) {
        self.idle_readers.lock().unwrap_or_else(PoisonError::into_inner).push(db);
    }

    fn connect_reader(&self) -> Result<Option<Box<dyn Connection>>, StoreError> {
        if let Some(mut db) = self.database.connect(Role::Reader)? {
            match version(&mut *db, MIGRATIONS)? {
                0 => {}
                current if current == MIGRATIONS.len() => return Ok(Some(db)),
                _ => {
                    let advice = "the database is from an older rota; `rota start` upgrades it";
                    return Err(StoreError(advice.into()));
                }
            }
        }
        Ok(None)
    }
}
