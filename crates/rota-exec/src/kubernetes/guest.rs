//! The supervisor inside a pod. It needs no daemon while it works.

use std::io;
use std::net::Ipv4Addr;
use std::process::Stdio;
use std::time::Duration;

use rota_core::ports::{Exit, Stream};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::unix::pipe;
use tokio::net::{TcpListener, TcpStream};
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::{sleep, timeout};

use super::EXCHANGE_FOLDER;
use super::exchange::{Exchange, PodRequest};
use crate::container::guest::{add_image, move_proxy};
use crate::job::LAST_ERROR_BYTES;
use crate::output::Decoder;
use crate::protocol::Report;
use crate::proxy::relay;
use crate::supervision::{Running, StopSignals};

/// The last argument of a supervisor that is a pod's guest.
pub(crate) const ROLE: &str = "--in-pod";

const POLL: Duration = Duration::from_millis(250);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
/// A connection waits about this long for a daemon to come back, or for another to take over.
const DAEMON_TIMEOUT: Duration = Duration::from_mins(5);

pub(crate) async fn serve() -> io::Result<()> {
    let exchange = Exchange::new(EXCHANGE_FOLDER.into());
    let (mut signals, child_ended) = (StopSignals::catch()?, signal(SignalKind::child())?);
    let no_request = |error| io::Error::other(format!("the pod finds no request: {error}"));
    let PodRequest { mut spawn, stdin, proxy_port } =
        exchange.take_request().await.map_err(no_request)?;
    add_image(&mut spawn)?;
    if let Some(announced) = proxy_port {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        move_proxy(&mut spawn, announced, listener.local_addr()?.port());
        let exchange = exchange.clone();
        tokio::spawn(relay::pass_on(listener, move || connect(exchange.clone())));
    }
    let most = spawn.limits.unwrap_or_default().output_bytes;
    let ((mut input, its_input), (its_output, output), (its_errors, errors)) =
        (pipe::pipe()?, pipe::pipe()?, pipe::pipe()?);
    let streams = [
        its_input.into_blocking_fd()?,
        its_output.into_blocking_fd()?,
        its_errors.into_blocking_fd()?,
    ];
    let running = match Running::start(spawn, streams.map(Stdio::from)) {
        Ok(running) => running,
        Err(fault) => return exchange.set_report(&Report::Refused(fault)).await,
    };
    exchange.set_report(&Report::Started { group: running.group() }).await?;
    // A job need not read its input, so a failed write is no fault.
    tokio::spawn(async move { _ = input.write_all(stdin.as_bytes()).await });

    let mut is_evicted = false;
    let stop = async {
        let unwanted = async {
            while exchange.is_wanted().await {
                sleep(POLL).await;
            }
        };
        tokio::select! {
            () = signals.wait() => is_evicted = true,
            () = unwanted => {}
        }
    };
    // A job whose output cannot be kept ends without a result, and not with a part of it.
    let (mut end, (), ()) = tokio::try_join!(
        async { Ok(running.watch(child_ended, stop).await) },
        keep(&exchange, Stream::Stdout, output, Decoder::new(most, 0)),
        keep(&exchange, Stream::Stderr, errors, Decoder::new(most, LAST_ERROR_BYTES)),
    )?;
    if is_evicted {
        end.exit = Exit::Evicted;
    }
    exchange.set_report(&Report::Ended(end)).await
}

async fn keep(
    exchange: &Exchange,
    stream: Stream,
    mut pipe: pipe::Receiver,
    mut decoder: Decoder,
) -> io::Result<()> {
    let mut chunk = vec![0; 64 << 10];
    loop {
        let length = pipe.read(&mut chunk).await?;
        let text = decoder.push(&chunk[..length]);
        if !text.is_empty() {
            exchange.add_output(stream, &text).await?;
        }
        if length == 0 {
            return Ok(());
        }
    }
}

async fn connect(exchange: Exchange) -> io::Result<TcpStream> {
    let connected = async {
        loop {
            if let Some(proxy) = exchange.proxy().await
                && let Ok(Ok(stream)) =
                    timeout(CONNECT_TIMEOUT, TcpStream::connect(proxy.address)).await
            {
                return stream;
            }
            sleep(POLL).await;
        }
    };
    Ok(timeout(DAEMON_TIMEOUT, connected).await?)
}
