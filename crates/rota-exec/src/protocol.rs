//! What the daemon and a supervisor say over the socket that is the supervisor's standard input.
//!
//! The daemon sends the child's three standard streams as descriptors, then a [`SpawnRequest`], then
//! nothing: the end of the stream means "stop". The supervisor answers with [`Report`]s. Each is a JSON
//! line. After the last report the daemon closes the socket, or begins again with another job.

use std::io;
use std::path::PathBuf;

use rota_core::ports::{Exit, Limits, StartFault};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, AsyncWrite, AsyncWriteExt};

use crate::Program;
use crate::confine::{self, Grants, HiddenHome, ProtectedFiles};

pub(crate) const LINE_BYTES: u64 = 16 << 20;

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct SpawnRequest {
    pub program: Program,
    pub temp: Option<TempFolder>,
    pub limits: Option<Limits>,
    pub grants: Option<Grants>,
    /// For a job without grants, the port of the proxy that is to be its only way out.
    pub proxy_port: Option<u16>,
    pub hidden_home: Option<HiddenHome>,
    pub protected_files: Option<ProtectedFiles>,
    pub container: Option<Commands>,
}

impl SpawnRequest {
    /// Whether other jobs may use the same supervisor before this one and after it. The job must be
    /// unable to change its supervisor or read its memory, and must leave no task there.
    pub fn may_share_supervisor(&self) -> bool {
        self.grants.is_some()
            && self.container.is_none()
            && self.proxy_port.is_none()
            && confine::uses_landlock()
    }
}

/// What starts and removes one container.
#[derive(Serialize, Deserialize)]
pub(crate) struct Commands {
    pub image: String,
    pub run: Program,
    pub remove: Program,
}

/// A private folder to make first and remove last.
#[derive(Serialize, Deserialize)]
pub(crate) struct TempFolder {
    pub path: PathBuf,
    /// What it holds at the start: each file's name and text.
    pub files: Vec<(String, String)>,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Report {
    /// Nothing ran.
    Refused(StartFault),
    Started {
        /// The program's process group, or that of a container's first process.
        group: i32,
    },
    /// No process is left, and the private folder is gone.
    Ended(TreeExit),
}

#[derive(Serialize, Deserialize)]
pub(crate) struct TreeExit {
    pub exit: Exit,
    /// Whether processes outlived the first one, and so were ended.
    pub left_processes: bool,
    /// What became of the protected files that had appeared.
    pub withheld: Vec<String>,
    pub written: Vec<PathBuf>,
}

impl From<Exit> for TreeExit {
    fn from(exit: Exit) -> Self {
        Self { exit, left_processes: false, withheld: Vec::new(), written: Vec::new() }
    }
}

pub(crate) async fn send(
    socket: &mut (impl AsyncWrite + Unpin),
    message: &impl Serialize,
) -> io::Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    socket.write_all(&line).await
}

pub(crate) async fn receive<T: DeserializeOwned>(
    socket: &mut (impl AsyncBufRead + Unpin),
) -> io::Result<T> {
    let mut line = Vec::new();
    socket.take(LINE_BYTES).read_until(b'\n', &mut line).await?;
    // serde's own message may quote the line, which holds secrets.
    serde_json::from_slice(&line).map_err(|_| io::ErrorKind::InvalidData.into())
}
