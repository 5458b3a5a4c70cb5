//! Keeps a record that cannot be read from hiding the others in a list.

use rota_api::{Code, Result};
use rota_core::base::PlanId;

/// `None` if the record is damaged. A fault of the database itself stays an error.
pub(super) fn unless_damaged<T>(read: Result<T>) -> Result<Option<T>> {
    match read {
        Err(error) if error.code == Code::InternalError => Ok(None),
        read => read.map(Some),
    }
}

pub(super) fn advice(plan: &PlanId) -> String {
    format!("the record of plan {plan} cannot be read; restore a backup, or run `rota rm {plan}`")
}
