//! A frame is its length as four big-endian bytes, then that much JSON.

use std::io;

use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::io::{AsyncRead, AsyncReadExt};

use crate::{Result, other_version};

pub const MAX_REQUEST_BYTES: u32 = 2 << 20;
pub const MAX_REPLY_BYTES: u32 = 64 << 20;

const HEADER_BYTES: usize = size_of::<u32>();

/// The whole frame, so that one write sends it. `None` if it would be longer than `max_bytes`.
pub fn encode(message: &impl Serialize, max_bytes: u32) -> Option<Vec<u8>> {
    let mut frame = Vec::with_capacity(2048);
    frame.extend([0; HEADER_BYTES]);
    serde_json::to_writer(&mut frame, message).ok()?;
    let length = u32::try_from(frame.len() - HEADER_BYTES).ok().filter(|n| *n <= max_bytes)?;
    frame[..HEADER_BYTES].copy_from_slice(&length.to_be_bytes());
    Some(frame)
}

/// The next frame's JSON.
pub async fn read(from: &mut (impl AsyncRead + Unpin), max_bytes: u32) -> io::Result<Vec<u8>> {
    let length = from.read_u32().await?;
    if length > max_bytes {
        return Err(io::Error::new(io::ErrorKind::InvalidData, "the frame is too long"));
    }
    let mut json = vec![0; length as usize];
    from.read_exact(&mut json).await?;
    Ok(json)
}

pub fn decode<T: DeserializeOwned>(json: &[u8]) -> Result<T> {
    serde_json::from_slice(json).map_err(other_version)
}
