use rota_core::base::{PlanId, Result};
use rota_core::trigger::event::hook::new_secret;

use crate::sql::values;
use crate::{Tx, params};

impl Tx {
    /// Only a `webhook` plan has one.
    pub fn hook_secret(&mut self, plan: &PlanId) -> Result<Option<String>> {
        self.value("SELECT secret FROM hooks WHERE plan_id = $1", params![plan])
    }

    pub fn renew_hook_secret(&mut self, plan: &PlanId) -> Result<()> {
        self.upsert("hooks", values! { plan_id = plan }, values! { secret = new_secret() })
    }
}
