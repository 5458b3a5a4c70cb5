use rota_core::base::{PlanId, Result};
use rota_core::define::file::{Declaration, Declared};

use crate::sql::{Json, Row};
use crate::{Tx, params};

impl Tx<'_> {
    /// Only a plan that a file declares has one.
    pub fn declaration(&mut self, plan: &PlanId) -> Result<Option<Declaration>> {
        let sql = "SELECT declaration FROM declarations WHERE plan_id = $1";
        self.first(sql, params![plan], Row::take_json)
    }

    pub fn declarations_of(&mut self, home: &Declared) -> Result<Vec<Declaration>> {
        let sql = "SELECT declaration FROM declarations WHERE node = $1 OR $2 > CAST(0 AS BIGINT)";
        self.all(sql, params![home.node, home.is_alone], Row::take_json)
    }

    pub fn put_declaration(&mut self, declaration: &Declaration) -> Result<()> {
        self.execute(
            "INSERT INTO declarations (plan_id, node, declaration) VALUES ($1, $2, $3)
             ON CONFLICT (plan_id) DO UPDATE SET node = $2, declaration = excluded.declaration",
            params![declaration.plan_id, declaration.node, Json(declaration)],
        )
        .map(drop)
    }

    pub(crate) fn drop_declaration(&mut self, plan: &PlanId) -> Result<()> {
        self.execute("DELETE FROM declarations WHERE plan_id = $1", params![plan]).map(drop)
    }
}
