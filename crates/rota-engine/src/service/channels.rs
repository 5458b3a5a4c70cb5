//! Testing a channel, sending again, and the secrets that channels use.

use std::sync::Arc;

use rota_api::ops::{
    Redeliver, RedeliverReply, SecretReply, SecretsReply, SetSecret, TestChannel, TestReply,
};
use rota_api::{Code, Error, Result};
use rota_core::notice_body::NoticeBody;
use rota_core::ports::{ChatAddress, Outgoing, Vault};
use rota_core::random;
use rota_core::text::listed;
use rota_store::{RunRow, Tx};
use serde_json::Value;

use super::{Call, RequestContext, damage, runs, to_json};

impl Call {
    pub(super) async fn test_channel(self, op: TestChannel) -> Result<Value> {
        let Some(channel) = self.setup.channels.get(&op.channel) else {
            let known = listed(self.setup.channels.keys());
            return Err(Error::new(
                Code::NotFound,
                format!("no such channel; configured: {known}"),
            ));
        };
        let chat_targets = self.setup.settings.chat_targets.of(&op.channel);
        let room =
            chat_targets.iter().find(|room| op.chat_id.as_ref().is_none_or(|id| *id == room.id));
        if op.chat_id.is_some() && room.is_none() {
            let known = listed(chat_targets.iter().map(|room| &room.id));
            return Err(Error::invalid("chat_id", format!("unknown chat; configured: {known}")));
        }
        let (id, body) = (format!("msg_{}", random::text::<24>()), NoticeBody::sample());
        let place =
            room.map(|room| ChatAddress { chat_id: &room.id, topic: None, mentions_owner: true });
        let sent = channel.send(Outgoing { place, ..Outgoing::new(&id, &body, self.engine.now()) });
        let sent = sent.await.map_err(|fault| Error::new(Code::Unavailable, fault.message))?;
        to_json(TestReply { channel: op.channel, url: sent.url })
    }

    pub(super) async fn list_secrets(self) -> Result<Value> {
        to_json(SecretsReply { secrets: self.in_vault(|vault| vault.names()).await? })
    }

    pub(super) async fn view_secret(self, name: String) -> Result<Value> {
        let stored = self.in_vault(|vault| vault.names()).await?.contains(&name);
        to_json(SecretReply { name, stored })
    }

    pub(super) async fn set_secret(self, SetSecret { name, value }: SetSecret) -> Result<Value> {
        let reply = SecretReply { name: name.clone(), stored: true };
        self.in_vault(move |vault| vault.set(&name, &value.0)).await?;
        // The secrets are no part of the store, so this only enters the change in the audit trail.
        self.write(None, |_, _| Ok(reply)).await
    }

    pub(super) async fn delete_secret(self, name: String) -> Result<Value> {
        let reply = SecretReply { name: name.clone(), stored: false };
        self.in_vault(move |vault| vault.remove(&name)).await?;
        self.write(None, |_, _| Ok(reply)).await
    }

    async fn in_vault<T: Send + 'static>(
        &self,
        work: impl FnOnce(&dyn Vault) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let vault = Arc::clone(&self.engine.ports.vault);
        let done = tokio::task::spawn_blocking(move || work(&*vault)).await;
        done.map_err(|_| Error::new(Code::InternalError, "the secrets could not be reached"))?
    }
}

pub(super) fn redeliver(
    tx: &mut Tx<'_>,
    cx: RequestContext<'_>,
    op: Redeliver,
) -> Result<RedeliverReply> {
    let actor = cx.actor;
    let deliveries = match op.run {
        Some(given) => {
            let (row, spec) = runs::within_reach(tx, cx, &given)?;
            actor.check_change(&row.run.plan_id, &spec)?;
            tx.redeliver(Some(row.seq), cx.now)?
        }
        None if actor.has_no_ceiling() => tx.redeliver(None, cx.now)?,
        // A notice that belongs to no run is left to a caller with no ceiling.
        None => {
            let mut deliveries = 0;
            for RunRow { seq, run, .. } in tx.runs_with_unsent_deliveries()? {
                let spec = damage::unless_damaged(tx.revision(&run.plan_id, run.plan_revision))?;
                if spec.is_some_and(|spec| actor.check_change(&run.plan_id, &spec).is_ok()) {
                    deliveries += tx.redeliver(Some(seq), cx.now)?;
                }
            }
            deliveries
        }
    };
    Ok(RedeliverReply { deliveries })
}
