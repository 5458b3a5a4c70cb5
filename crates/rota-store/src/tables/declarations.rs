use rota_core::base::{PlanId, Result};
use rota_core::define::file::{Declaration, Declared};

use crate::sql::values;
use crate::{Tx, params};

impl Tx {
    /// Only a plan that a file declares has one.
    pub fn declaration(&mut self, plan: &PlanId) -> Result<Option<Declaration>> {
        self.value("SELECT declaration FROM declarations WHERE plan_id = $1", params![plan])
    }

    pub fn declarations_of(&mut self, home: &Declared) -> Result<Vec<Declaration>> {
        let sql = "SELECT declaration FROM declarations WHERE node = $1 OR $2 > CAST(0 AS BIGINT)";
        self.all(sql, params![home.node, home.is_alone])
    }

    pub fn put_declaration(&mut self, declaration: &Declaration) -> Result<()> {
        let Declaration { plan_id, node, .. } = declaration;
        self.upsert("declarations", values! { plan_id }, values! { node, declaration })
    }
}
