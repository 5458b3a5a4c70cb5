use rota_core::file::PlanFile;
use rota_core::id::PlanId;
use rota_core::string_enum;
use serde_json::Value;

use super::data;

string_enum! {
    pub enum ApplyAction {
        Create = "create",
        Update = "update",
        Unchanged = "unchanged",
    }
}

data! {
    /// Makes ordinary plans what these files say: all of them, or none.
    pub struct ApplyPlans {
        files: Vec<PlanFile>,
    }

    /// What [`ApplyPlans`] would do.
    pub struct DiffPlans {
        files: Vec<PlanFile>,
    }

    pub struct ApplyReply {
        dry_run: bool,
        warnings: Vec<String>,
        plans: Vec<Applied>,
    }

    pub struct Applied {
        /// Null for a plan that a dry run would create.
        plan_id: Option<PlanId>,
        name: String,
        file: String,
        action: ApplyAction,
        schedule_text: String,
        changes: Vec<FieldChange>,
    }

    pub struct FieldChange {
        field: String,
        old: Value,
        new: Value,
    }
}
