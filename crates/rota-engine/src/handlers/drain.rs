//! Taking and ending drains.

use rota_api::ops::{DrainReply, Release, ReleaseReply, StartDrain};
use rota_api::{Code, Error, Result};
use rota_core::daemon::drain::Drain;
use rota_core::run::Status;
use rota_core::run::node::Node;

use super::{Audit, Handlers, RequestContext};

pub(super) fn register(handlers: &mut Handlers) {
    handlers.write(start);
    handlers.write(release);
}

fn start(cx: &mut RequestContext, op: StartDrain) -> Result<(DrainReply, Audit)> {
    let drain = Drain::lease(op.node.clone(), op.duration, cx.now)?;
    cx.tx.put_drain(&drain)?;
    let audit =
        Audit::new("start_drain").detail_if_any(drain.until.map(|at| format!("until {at}")));
    if let Some(name) = &op.node {
        return Ok((DrainReply { drain, running: node(cx, name)?.running }, audit));
    }
    let running =
        cx.tx.open_run_counts()?.into_iter().find(|(status, _)| *status == Status::Running);
    Ok((DrainReply { drain, running: running.map_or(0, |(_, count)| count) }, audit))
}

fn node(cx: &mut RequestContext, name: &str) -> Result<Node> {
    let node = cx.tx.nodes(cx.now)?.into_iter().find(|node| node.name == name);
    node.ok_or_else(|| Error::invalid("node", "is not among the nodes that `rota status` lists"))
}

fn release(cx: &mut RequestContext, op: Release) -> Result<(ReleaseReply, Audit)> {
    if let Some(name) = &op.node {
        node(cx, name)?;
    } else if cx.tx.is_paused_by_restore()? && !cx.actor.is_owner() {
        let message = "only the owner may end the pause after a restore, with `rota release`";
        return Err(Error::new(Code::PermissionDenied, message));
    }
    let released = cx.tx.release(op.node.as_deref(), cx.now)?;
    Ok((ReleaseReply { released }, Audit::new("release")))
}
