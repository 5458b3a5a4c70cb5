use jiff::Timestamp;
use rota_core::base::{Code, Error, Result};

use serde_json::Value;

use crate::sql::Json;
use crate::{Tx, params};

/// What tells one request from another.
#[derive(Clone, Debug)]
pub struct RequestKey {
    pub principal: String,
    pub request_id: String,
    pub body_hash: String,
}

impl Tx<'_> {
    /// Carries out a request unless it has a receipt, and returns its reply either way. The receipt
    /// comes first, so a repeat is no conflict with the revision that the request itself made.
    pub fn once(
        &mut self,
        key: &RequestKey,
        now: Timestamp,
        effect: impl FnOnce(&mut Self) -> Result<Value>,
    ) -> Result<Value> {
        let receipt = self.first(
            "SELECT body_hash, reply FROM receipts WHERE principal = $1 AND request_id = $2",
            params![key.principal, key.request_id],
            |row| Ok((row.take::<String>()?, row.take_json::<Value>()?)),
        )?;
        match receipt {
            Some((hash, mut reply)) if hash == key.body_hash => {
                reply["replayed"] = true.into();
                Ok(reply)
            }
            Some(_) => Err(Error::new(
                Code::RequestConflict,
                "this request_id was used for a different request; send a new one",
            )),
            None => {
                let reply = effect(self)?;
                self.submit(
                    "INSERT INTO receipts (seq, principal, request_id, at, body_hash, reply)
                     VALUES ((SELECT COALESCE(MAX(seq), 0) + 1 FROM receipts), $1, $2, $3, $4, $5)",
                    params![key.principal, key.request_id, now, key.body_hash, Json(&reply)],
                )?;
                Ok(reply)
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
