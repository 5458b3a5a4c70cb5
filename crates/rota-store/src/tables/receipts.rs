use jiff::Timestamp;
use rota_core::base::{Code, Error, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::sql::json;
use crate::{Tx, params};

/// What tells one request from another.
#[derive(Clone, Debug)]
pub struct RequestKey {
    pub principal: String,
    pub request_id: String,
    pub body_hash: String,
}

/// The reply to a change that is stored.
pub struct Committed<T> {
    pub reply: T,
    /// An earlier request with the same id made the change.
    pub replayed: bool,
}

impl Tx {
    /// Carries out a request unless it has a receipt, and returns its reply either way. The receipt
    /// comes first, so a repeat is no conflict with the revision that the request itself made.
    pub fn once<T: Serialize + DeserializeOwned>(
        &mut self,
        RequestKey { principal, request_id, body_hash }: &RequestKey,
        now: Timestamp,
        effect: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<Committed<T>> {
        let sql = "SELECT body_hash, reply FROM receipts WHERE principal = $1 AND request_id = $2";
        match self.first::<(String, Value)>(sql, params![principal, request_id])? {
            Some((hash, _)) if hash != *body_hash => {
                let message = "this request_id was used for a different request; send a new one";
                Err(Error::new(Code::RequestConflict, message))
            }
            Some((_, mut stored)) => {
                stored.as_object_mut().map(|fields| fields.insert("replayed".into(), true.into()));
                let message = "this request was carried out before, but its reply cannot be read";
                let reply =
                    T::deserialize(stored).map_err(|_| Error::new(Code::InternalError, message))?;
                Ok(Committed { reply, replayed: true })
            }
            None => {
                let reply = effect(self)?;
                self.submit(
                    "INSERT INTO receipts (seq, principal, request_id, at, body_hash, reply)
                     VALUES ((SELECT COALESCE(MAX(seq), 0) + 1 FROM receipts), $1, $2, $3, $4, $5)",
                    params![principal, request_id, now, body_hash, json(&reply)],
                )?;
                Ok(Committed { reply, replayed: false })
            }
        }
    }

    /// Removes those of the first `limit` receipts that are older than `horizon`, and counts them.
    pub fn prune_receipts(&mut self, horizon: Timestamp, limit: u64) -> Result<u64> {
        let sql = "DELETE FROM receipts
                   WHERE seq IN (SELECT seq FROM receipts WHERE seq > 0 ORDER BY seq LIMIT $2) AND at < $1";
        self.execute(sql, params![horizon, limit])
    }
}
