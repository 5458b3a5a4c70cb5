//! Testing a channel, sending again, and the secrets that channels use.

use std::sync::Arc;

use rota_api::ops::{
    DeleteSecret, ListSecrets, Redeliver, RedeliverReply, SecretReply, SecretsReply, SetSecret,
    TestChannel, TestReply, ViewSecret,
};
use rota_api::{Code, Error, Result};
use rota_core::base::random;
use rota_core::base::text::listed;
use rota_core::notice::notice_body::NoticeBody;
use rota_core::ports::{ChatAddress, Outgoing, Vault};

use super::{ActiveRequest, Audit, Committed, Handlers, RequestContext, damage, runs};

pub(super) fn register(handlers: &mut Handlers) {
    handlers.async_read(test_channel);
    handlers.write(redeliver);
    handlers.async_read(list_secrets);
    handlers.async_read(view_secret);
    handlers.async_write(set_secret);
    handlers.async_write(delete_secret);
}

async fn test_channel(request: ActiveRequest, op: TestChannel) -> Result<TestReply> {
    let Some(channel) = request.setup.channels.get(&op.channel) else {
        let known = listed(request.setup.channels.keys());
        return Err(Error::new(Code::NotFound, format!("no such channel; configured: {known}")));
    };
    let chat_targets = request.setup.settings.chat_targets.of(&op.channel);
    let chat = chat_targets.iter().find(|chat| op.chat_id.as_ref().is_none_or(|id| *id == chat.id));
    if op.chat_id.is_some() && chat.is_none() {
        let known = listed(chat_targets.iter().map(|chat| &chat.id));
        return Err(Error::invalid("chat_id", format!("unknown chat; configured: {known}")));
    }
    let (id, body) = (format!("msg_{}", random::text::<24>()), NoticeBody::sample());
    let place =
        chat.map(|chat| ChatAddress { chat_id: &chat.id, topic: None, mentions_owner: true });
    let sent = channel.send(Outgoing { place, ..Outgoing::new(&id, &body, request.engine.now()) });
    let sent = sent.await.map_err(|fault| Error::new(Code::Unavailable, fault.message))?;
    Ok(TestReply { channel: op.channel, url: sent.url })
}

async fn list_secrets(request: ActiveRequest, _: ListSecrets) -> Result<SecretsReply> {
    Ok(SecretsReply { secrets: in_vault(&request, |vault| vault.names()).await? })
}

async fn view_secret(request: ActiveRequest, op: ViewSecret) -> Result<SecretReply> {
    let stored = in_vault(&request, |vault| vault.names()).await?.contains(&op.name);
    Ok(SecretReply { name: op.name, stored })
}

async fn set_secret(request: ActiveRequest, op: SetSecret) -> Result<Committed<SecretReply>> {
    let (name, audit) = (op.name.clone(), Audit::new("set_secret").detail(&op.name));
    in_vault(&request, move |vault| vault.set(&op.name, &op.value.0)).await?;
    // The secrets are no part of the store, so this only enters the change in the audit trail.
    request.write(|_| Ok((SecretReply { name, stored: true }, audit))).await
}

async fn delete_secret(request: ActiveRequest, op: DeleteSecret) -> Result<Committed<SecretReply>> {
    let (name, audit) = (op.name.clone(), Audit::new("delete_secret").detail(&op.name));
    in_vault(&request, move |vault| vault.remove(&op.name)).await?;
    request.write(|_| Ok((SecretReply { name, stored: false }, audit))).await
}

async fn in_vault<T: Send + 'static>(
    request: &ActiveRequest,
    work: impl FnOnce(&dyn Vault) -> Result<T> + Send + 'static,
) -> Result<T> {
    let vault = Arc::clone(&request.engine.ports.vault);
    let done = tokio::task::spawn_blocking(move || work(&*vault)).await;
    done.map_err(|_| Error::new(Code::InternalError, "the secrets could not be reached"))?
}

fn redeliver(cx: &mut RequestContext, op: Redeliver) -> Result<(RedeliverReply, Audit)> {
    let actor = cx.actor;
    let deliveries = match op.run {
        Some(given) => {
            let (run, spec) = runs::visible_run(cx, &given)?;
            actor.check_change(&run.plan_id, &spec)?;
            cx.tx.redeliver(Some(run.seq), cx.now)?
        }
        None if actor.has_no_ceiling() => cx.tx.redeliver(None, cx.now)?,
        // A notice that belongs to no run is left to a caller with every right.
        None => {
            let mut deliveries = 0;
            for run in cx.tx.runs_with_unsent_deliveries()? {
                let spec = damage::unless_damaged(cx.tx.spec_of_run(&run))?;
                if spec.is_some_and(|spec| actor.check_change(&run.plan_id, &spec).is_ok()) {
                    deliveries += cx.tx.redeliver(Some(run.seq), cx.now)?;
                }
            }
            deliveries
        }
    };
    Ok((RedeliverReply { deliveries }, Audit::new("redeliver")))
}
