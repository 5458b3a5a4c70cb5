//! Messages as lines. rmcp's own reader drops a line that is nested too deeply, which leaves its
//! sender waiting, and does not say why it refuses one that is too long.

use std::io;

use futures_util::future::BoxFuture;
use rmcp::model::{ClientRequest, JsonRpcMessage, RequestId};
use rmcp::service::{RxJsonRpcMessage, TxJsonRpcMessage};
use rmcp::transport::Transport;
use rmcp::transport::async_rw::AsyncRwTransport;
use rmcp::{ErrorData, RoleServer};
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite, BufReader, Empty};

use super::arguments::repaired;
use crate::{MAX_MESSAGE_BYTES, json_fault};

type Incoming = RxJsonRpcMessage<RoleServer>;
type Outgoing = TxJsonRpcMessage<RoleServer>;

/// What is kept of the end of a line that is too long, where some clients put the id.
const TAIL_BYTES: usize = 256;

/// rmcp drops `receive` whenever it has something to send, so all progress is kept here.
pub struct Lines<R, W: AsyncWrite> {
    input: BufReader<R>,
    line: Vec<u8>,
    output: AsyncRwTransport<RoleServer, Empty, W>,
    refusing: Option<BoxFuture<'static, io::Result<()>>>,
}

impl<R: AsyncRead + Unpin, W: AsyncWrite + Send + Unpin + 'static> Lines<R, W> {
    pub fn new(input: R, output: W) -> Self {
        let output = AsyncRwTransport::new(tokio::io::empty(), output);
        Self { input: BufReader::new(input), line: Vec::new(), output, refusing: None }
    }

    /// `None` at the end of the input. The middle of a line that is too long is left out.
    async fn next_line(&mut self) -> Option<Vec<u8>> {
        loop {
            let bytes = self.input.fill_buf().await.ok()?;
            if bytes.is_empty() {
                return Some(std::mem::take(&mut self.line)).filter(|last| !last.is_empty());
            }
            let end = bytes.iter().position(|byte| *byte == b'\n');
            self.line.extend_from_slice(&bytes[..end.unwrap_or(bytes.len())]);
            let read = end.map_or(bytes.len(), |end| end + 1);
            self.input.consume(read);
            if self.line.len() > MAX_MESSAGE_BYTES + TAIL_BYTES {
                self.line.drain(MAX_MESSAGE_BYTES..self.line.len() - TAIL_BYTES);
            }
            if end.is_some() {
                return Some(std::mem::take(&mut self.line));
            }
        }
    }
}

impl<R, W> Transport<RoleServer> for Lines<R, W>
where
    R: AsyncRead + Send + Unpin,
    W: AsyncWrite + Send + Unpin + 'static,
{
    type Error = io::Error;

    fn send(&mut self, message: Outgoing) -> impl Future<Output = io::Result<()>> + Send + 'static {
        self.output.send(message)
    }

    async fn receive(&mut self) -> Option<Incoming> {
        loop {
            if let Some(refusing) = &mut self.refusing {
                let sent = refusing.await;
                self.refusing = None;
                sent.ok()?;
            }
            let line = self.next_line().await?;
            let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line);
            let why = match read(line) {
                Ok(message) => return Some(message),
                Err(why) => why,
            };
            let id = request_id(line);
            // An answer to what is not even JSON could be echoed back as more of the same.
            if id.is_some() || serde_json::from_slice::<Value>(line).is_ok() {
                let refusal = ErrorData::invalid_request(format!("the message {why}"), None);
                self.refusing = Some(Box::pin(self.output.send(Outgoing::error(refusal, id))));
            }
        }
    }

    async fn close(&mut self) -> io::Result<()> {
        self.output.close().await
    }
}

fn read(line: &[u8]) -> Result<Incoming, String> {
    if line.len() > MAX_MESSAGE_BYTES {
        return Err(format!("is too long; the limit is {MAX_MESSAGE_BYTES} bytes"));
    }
    let message = serde_json::from_slice(line).map_err(|error| match error.is_data() {
        true => "is not one message of JSON-RPC 2.0".to_owned(),
        false => json_fault(&error),
    })?;
    // rmcp takes a request that it cannot read for a custom one.
    let is_unread = matches!(&message, JsonRpcMessage::Request(sent)
        if matches!(sent.request, ClientRequest::CustomRequest(_)));
    let reread = || serde_json::from_value(repaired(serde_json::from_slice(line).ok()?)?).ok();
    Ok(is_unread.then(reread).flatten().unwrap_or(message))
}

/// The id of a request that cannot be read whole, from before its `params` or after them.
fn request_id(line: &[u8]) -> Option<RequestId> {
    let line = String::from_utf8_lossy(line);
    let object = |text: &str| serde_json::from_str::<Value>(text).ok();
    let id = match line.split_once(r#""params""#) {
        Some((before, after)) => {
            let early = object(&format!(r#"{before}"params":0}}"#))?;
            let late = || object(&format!(r#"{{"id"{}"#, after.rsplit_once(r#""id""#)?.1));
            early.get("id").cloned().or_else(|| late()?.get("id").cloned())
        }
        None => object(&line).filter(|it| it.get("method").is_some())?.get("id").cloned(),
    };
    serde_json::from_value(id?).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_requests_own_id_is_found() {
        for (line, id) in [
            (r#"{"id":7,"method":"m","params":{"id":8,[[["#, Some(7)),
            (r#"{"method":"m","params":{"id":8,[[[},"id" : 7,"jsonrpc":"2.0"}"#, Some(7)),
            (r#"{"id":7,"method":5}"#, Some(7)),
            (r#"{"method":"m","params":{[[[,"id":8}}"#, None),
            (r#"{"id":7,"result":{"params":[[["#, None),
            (r#"{"id":7,"error":5}"#, None),
            (r#""params""id""#, None),
        ] {
            assert_eq!(request_id(line.as_bytes()), id.map(RequestId::Number), "{line}");
        }
    }
}
