//! What a restore takes from the database that it replaces, because going back on it would reopen a
//! way in or let a cap be spent twice.

use std::path::Path;

use rota_core::base::Result;

use super::{change, open};
use crate::sql::{Database, Location, Role, Value};
use crate::{Tx, params};

struct Later {
    revoked_tokens: Vec<String>,
    /// Each plan's id and its webhook's secret.
    hook_secrets: Vec<(String, String)>,
    /// Each account, day and amount.
    spent: Vec<(Value, Value, Value)>,
}

/// Gives the `restored` database the revocations, webhook secrets and spending of the `replaced` one.
/// Returns false if there is none that can be read, which is a usual reason to restore.
pub fn carry_over(replaced: &Path, restored: &Path) -> Result<bool> {
    let Ok(Some(later)) = read(replaced) else { return Ok(false) };
    change(&mut open(restored)?, |tx| {
        for token in &later.revoked_tokens {
            tx.revoke_token(token)?;
        }
        for (plan, secret) in &later.hook_secrets {
            tx.execute("UPDATE hooks SET secret = $2 WHERE plan_id = $1", params![plan, secret])?;
        }
        let sql =
            "INSERT INTO accounts (account, day, spent, reserved, lifted) VALUES ($1, $2, $3, 0, 0)
                   ON CONFLICT (account, day) DO UPDATE SET spent = MAX(spent, $3)";
        for (account, day, spent) in &later.spent {
            tx.execute(sql, params![account, day, spent])?;
        }
        Ok(true)
    })
}

/// It reads only what every schema has, since the database may be of an older one.
fn read(path: &Path) -> Result<Option<Later>> {
    let Some(db) = Location::Sqlite(path.to_owned()).connect(Role::Reader)? else {
        return Ok(None);
    };
    let mut tx = Tx::new(db);
    // The entry for a new token ends with its id. Another home's tokens have no entry here.
    let revoked = "SELECT SUBSTR(detail, -8) AS id FROM audit WHERE action = 'create_token'
                   EXCEPT SELECT token_id FROM tokens";
    let spent = "SELECT account, day, spent FROM accounts
                 WHERE day >= DATE((SELECT MAX(day) FROM accounts), '-31 days')";
    Ok(Some(Later {
        revoked_tokens: tx.all(revoked, &[])?,
        hook_secrets: tx.all("SELECT plan_id, secret FROM hooks", &[])?,
        spent: tx.all(spent, &[])?,
    }))
}
