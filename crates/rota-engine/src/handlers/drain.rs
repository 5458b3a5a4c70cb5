//! Taking and ending drains.

use rota_api::ops::{DrainReply, Release, ReleaseReply, StartDrain};
use rota_api::{Code, Error, Result};
use rota_core::daemon::drain::Drain;
use rota_core::run::Status;
use rota_core::run::node::Node;
use rota_store::Tx;

use super::{Audit, Handlers, RequestContext};

pub(super) fn register(handlers: &mut Handlers) {
    handlers.write(start);
    handlers.write(release);
}

fn start(tx: &mut Tx<'_>, cx: RequestContext<'_>, op: StartDrain) -> Result<(DrainReply, Audit)> {
    let drain = Drain::lease(op.node.clone(), op.duration, cx.now)?;
    tx.put_drain(&drain)?;
    let audit =
        Audit::new("start_drain").detail_if_any(drain.until.map(|at| format!("until {at}")));
    if let Some(name) = &op.node {
        return Ok((DrainReply { drain, running: node(tx, cx, name)?.running }, audit));
    }
    let running = tx.open_run_counts()?.into_iter().find(|(status, _)| *status == Status::Running);
    Ok((DrainReply { drain, running: running.map_or(0, |(_, count)| count) }, audit))
}

fn node(tx: &mut Tx<'_>, cx: RequestContext<'_>, name: &str) -> Result<Node> {
    let node = tx.nodes(cx.now)?.into_iter().find(|node| node.name == name);
    node.ok_or_else(|| Error::invalid("node", "is not among the nodes that `rota status` lists"))
}

fn release(tx: &mut Tx<'_>, cx: RequestContext<'_>, op: Release) -> Result<(ReleaseReply, Audit)> {
    if let Some(name) = &op.node {
        node(tx, cx, name)?;
    } else if tx.is_paused_by_restore()? && !cx.actor.is_owner() {
        let message = "only the owner may end the pause after a restore, with `rota release`";
        return Err(Error::new(Code::PermissionDenied, message));
    }
    let released = tx.release(op.node.as_deref(), cx.now)?;
    Ok((ReleaseReply { released }, Audit::new("release")))
}
